"""The scripts and styles in prsgd_ui/frontend/, which the app, the report and the static site share."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from prsgd_ui.bundler import bundle_modules
from prsgd_ui.plotting.palette import BLUE, VERMILION

# The favicon: the (α, β) plane, divided at the threshold.
ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">'
    f'<path d="M0 0h16v16H0z" fill="{BLUE}"/><path d="M0 12L16 4v12H0z" fill="{VERMILION}"/></svg>'
)
PLOTLY_SCRIPT = files("plotly") / "package_data" / "plotly.min.js"
FRONTEND_DIRECTORY = Path(__file__).parent / "frontend"


def read_asset(relative_path: str) -> str:
    """Return the text of a file in FRONTEND_DIRECTORY."""
    return (FRONTEND_DIRECTORY / relative_path).read_text(encoding="utf-8")


@cache
def bundle_script(entry_name: str) -> str:
    """Return a JavaScript expression whose value holds the exports of the module `entry_name`."""
    return bundle_modules(FRONTEND_DIRECTORY, entry_name)


def bundle_component(entry_name: str) -> str:
    """Return a module for `st.components.v2`, whose default export is the entry's `renderComponent`."""
    return f"export default {bundle_script(entry_name)}.renderComponent;"
