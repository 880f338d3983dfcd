"""A page's content at other values of its slider, built from arms that have already run."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from prsgd_core import Arm
from prsgd_ui.page_model.content import PageContent
from prsgd_ui.page_model.page import Page, PinnedRun
from prsgd_ui.page_model.requests import SimulationOutput, SimulationOutputs, SimulationRequest
from prsgd_ui.page_model.settings import PageSettings
from prsgd_ui.page_model.summaries import ArmSummary, RunSummary, summarise_result


def remove_label(arm: Arm) -> Arm:
    """Return the arm without its label, which does not affect its results."""
    return arm.model_copy(update={"label": None})


class ArmOutputIndex:
    """Finished outputs, from which the output of any request for the same arms and draws is assembled."""

    def __init__(self, finished: Iterable[tuple[SimulationRequest, SimulationOutput[Any]]]) -> None:
        self._outputs: dict[str, SimulationOutput[Any]] = {}
        self._arm_summaries: dict[tuple[str, Arm], ArmSummary] = {}
        for request, output in finished:
            self._outputs[request.key] = output
            if request.reduce is summarise_result and output.data:
                for arm, arm_summary in zip(request.experiment.arms, output.data.arms, strict=True):
                    self._arm_summaries[request.draws_key, remove_label(arm)] = arm_summary

    def get_output(self, request: SimulationRequest) -> SimulationOutput[Any]:
        """Return the output of `request`. Raises KeyError if one of its arms has not run."""
        if request.key not in self._outputs:
            arms = tuple(
                replace(self._arm_summaries[request.draws_key, remove_label(arm)], name=name)
                for name, arm in zip(request.experiment.names, request.experiment.arms, strict=True)
            )
            self._outputs[request.key] = SimulationOutput(RunSummary(arms))
        return self._outputs[request.key]

    def build_content[Resolved: PageSettings](
        self, page: Page[Resolved], settings: Resolved, pinned: PinnedRun[Resolved] | None = None
    ) -> PageContent:
        """Build the page's content for `settings` from the indexed arms."""
        outputs = {name: self.get_output(request) for name, request in page.build_requests(settings).items()}
        return page.build_content_with_pin(settings, outputs, pinned)


def build_previews[Resolved: PageSettings](
    page: Page[Resolved],
    settings: Resolved,
    outputs: SimulationOutputs,
    pinned: PinnedRun[Resolved] | None = None,
) -> dict[float, PageContent]:
    """Return the content at each stop of the page's slider, from the finished `outputs` of `settings`."""
    slider, requests = page.build_slider(settings), page.build_requests(settings)
    if not slider:
        return {}
    index = ArmOutputIndex((requests[name], output) for name, output in outputs.items())
    return {
        stop: index.build_content(page, settings.replace(**{slider.key: stop}), pinned)
        for stop in slider.stops
    }
