"""Every page, in menu order. Each but the home page has a Streamlit script in the top-level pages/."""

from typing import Any

from prsgd_ui.page_model.page import Page
from prsgd_ui.pages.clt.page import CltPage
from prsgd_ui.pages.explorer.page import ExplorerPage
from prsgd_ui.pages.intervals.page import IntervalsPage
from prsgd_ui.pages.optimisers.page import OptimisersPage
from prsgd_ui.pages.paper.page import PaperPage
from prsgd_ui.pages.preconditioners.page import PreconditionersPage
from prsgd_ui.pages.proposition.page import PropositionPage
from prsgd_ui.pages.start_here.page import StartHerePage
from prsgd_ui.pages.threshold_map.page import ThresholdMapPage
from prsgd_ui.pages.your_data.page import YourDataPage

HOME_PAGE = ExplorerPage()
MENU: dict[str, list[Page[Any]]] = {
    "": [StartHerePage(), HOME_PAGE, PaperPage()],
    "Theory": [ThresholdMapPage(), PropositionPage(), PreconditionersPage(), CltPage()],
    "Practice": [IntervalsPage(), OptimisersPage(), YourDataPage()],
}
PAGES = {page.path: page for pages in MENU.values() for page in pages}
