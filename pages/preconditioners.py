from prsgd_ui.streamlit_app.router import render_app

render_app()
