"""The base class of a page: pure functions from resolved settings to simulation requests and content."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd

from prsgd_core import Experiment
from prsgd_ui.page_model.content import PageContent, PreviewSlider
from prsgd_ui.page_model.exports import build_download_table, to_python
from prsgd_ui.page_model.requests import SimulationOutput, SimulationOutputs, SimulationRequest
from prsgd_ui.page_model.settings import PageSettings


class PageLink(NamedTuple):
    """A link to another page."""

    path: str
    label: str


class PinnedRun[Resolved: PageSettings](NamedTuple):
    """Earlier settings that the user keeps for comparison, and the output of their first request."""

    settings: Resolved
    output: SimulationOutput[Any]


class Page[Resolved: PageSettings](ABC):
    """One page of the app, the static site or a report.

    Attributes:
        path: The page's URL path, and its key in `PAGES`.
        title: Its entry in the menu.
        question: Its heading.
        lead: A line of introduction under the heading.
        lead_link: A link that precedes `lead`.
        settings_type: The type of its requested settings, whose `resolve` returns a `Resolved`.
        has_tools: Whether it offers further settings, a new seed, links and downloads.
        supports_pin: Whether `build_content_with_pin` draws the pinned run.
        presets: Field values by the label of the button that applies them.
    """

    path: str
    title: str
    question: str
    lead = ""
    lead_link: PageLink | None = None
    settings_type: type[PageSettings]
    has_tools = True
    supports_pin = False
    presets: tuple[tuple[str, Mapping[str, Any]], ...] = ()

    def __init__(self) -> None:
        # Cached on the instance, so that a session's uploaded data is freed with its page.
        self.build_requests = lru_cache(maxsize=64)(self.build_requests)  # type: ignore[method-assign]

    @abstractmethod
    def build_requests(self, settings: Resolved) -> dict[str, SimulationRequest]:
        """Return the simulations to run, by name, in order of priority."""

    @abstractmethod
    def build_content(self, settings: Resolved, outputs: SimulationOutputs) -> PageContent:
        """Build the headline and charts from `outputs`, which may be incomplete."""

    def build_content_with_pin(
        self, settings: Resolved, outputs: SimulationOutputs, pinned: PinnedRun[Resolved] | None
    ) -> PageContent:
        """Build the content with the pinned run drawn beside the current one."""
        return self.build_content(settings, outputs)

    def build_slider(self, settings: Resolved) -> PreviewSlider | None:
        """Return the slider that the content follows during a drag, if the page has one."""
        return None

    def build_notes(self, settings: Resolved) -> list[str]:
        """Return the columns of Markdown under the charts."""
        return []

    def get_fixed_query(self) -> dict[str, str]:
        """Return the query parameters that this instance imposes, whatever a link or a preset gives."""
        return {}

    def get_level(self, settings: Resolved) -> float:
        """Return the confidence level of the page's intervals."""
        return 0.95

    def build_experiments(self, settings: Resolved) -> dict[str, Experiment]:
        """Return the experiments to download, by name. Requests that differ only in their arms are merged."""
        names_by_draws: dict[str, str] = {}
        experiments: dict[str, Experiment] = {}
        for request_name, request in self.build_requests(settings).items():
            name = names_by_draws.setdefault(request.draws_key, request_name)
            earlier_arms = experiments[name].arms if name in experiments else ()
            experiments[name] = request.experiment.replace(arms=earlier_arms + request.experiment.arms)
        return experiments

    def build_script(
        self, settings: Resolved, extra_experiments: Mapping[str, Experiment] | None = None
    ) -> str:
        """Return a Python script that reproduces the page's numbers, and those of `extra_experiments`."""
        experiments = {**self.build_experiments(settings), **(extra_experiments or {})}
        return to_python(experiments, self.get_level(settings))

    def build_table(self, settings: Resolved, outputs: SimulationOutputs) -> pd.DataFrame:
        """Return the table to download: a row per request, arm and checkpoint.

        The `data` of each output must be a `RunSummary`.
        """
        requests, level = self.build_requests(settings), self.get_level(settings)
        tables = [
            build_download_table(name, requests[name].experiment, output.data, level)
            for name, output in outputs.items()
            if output.data
        ]
        return pd.concat(tables, ignore_index=True)
