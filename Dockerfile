FROM python:3.15-slim
COPY . /src
RUN pip install --no-cache-dir /src && rm -r /src && useradd --uid 10001 visitor

USER 10001
# Only /tmp is written to, so the rest may be mounted read-only.
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba STREAMLIT_SERVER_HEADLESS=true STREAMLIT_SERVER_BASE_URL_PATH=""
EXPOSE 8501
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import os, posixpath, urllib.request; urllib.request.urlopen(posixpath.join('http://127.0.0.1:8501', os.environ['STREAMLIT_SERVER_BASE_URL_PATH'].strip('/'), '_stcore/health'), timeout=5)"]
CMD ["prsgd", "app", "--address", "0.0.0.0", "--port", "8501"]
