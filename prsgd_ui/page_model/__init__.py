"""The model of a page, independent of Streamlit: settings, links, simulation requests and content."""
