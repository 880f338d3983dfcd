"""The page for an opened experiment file that no settings of the Explorer reproduce."""

from prsgd_core import Experiment, SettingsError
from prsgd_ui.page_model.content import Headline, PageContent, Section
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.requests import SimulationOutputs, SimulationRequest
from prsgd_ui.page_model.settings import PageSettings
from prsgd_ui.page_model.summaries import RunSummary
from prsgd_ui.plotting.captions import CORRECTION_WARNING, format_caption
from prsgd_ui.plotting.curves import build_curves, build_standard_charts
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.overlays import build_corrected_charts

MAX_ARMS = 24
MAX_CHECKPOINTS = 500
_REQUEST_NAME = "experiment"
_HEADLINE = Headline(
    "This is your file as it stands", "; the controls cannot express it, so the link does not hold it."
)


class OpenedFilePage(Page[PageSettings]):
    """The standard charts of one experiment, with no controls."""

    path = "experiment"
    title = "Your experiment"
    question = "Your experiment"
    settings_type = PageSettings

    def __init__(self, experiment: Experiment) -> None:
        """Raise SettingsError if `experiment` exceeds `MAX_ARMS` or `MAX_CHECKPOINTS`."""
        arm_count, checkpoint_count = len(experiment.arms), len(experiment.steps)
        if arm_count > MAX_ARMS or checkpoint_count > MAX_CHECKPOINTS:
            raise SettingsError(
                f"A page draws at most {MAX_ARMS} arms and {MAX_CHECKPOINTS} checkpoints; got "
                f"{arm_count:,} and {checkpoint_count:,}. Run this file with `prsgd run`."
            )
        super().__init__()
        self._experiment = experiment

    def build_requests(self, settings: PageSettings) -> dict[str, SimulationRequest]:
        return {_REQUEST_NAME: SimulationRequest(self._experiment)}

    def build_content(self, settings: PageSettings, outputs: SimulationOutputs) -> PageContent:
        experiment = self._experiment
        run: RunSummary | None = outputs[_REQUEST_NAME].data
        curves = list(build_curves(experiment, run.build_summary_table() if run else None))
        caption = ""
        if run:
            resolved_arms = [arm_summary.arm for arm_summary in run.arms]
            caption = format_caption(experiment, resolved_arms, diagnoses=run.diagnoses)
        sections = [Section("", list(build_standard_charts(experiment.steps, curves)), caption=caption)]
        if "corrected" in experiment.intervals:
            charts = list(build_corrected_charts(experiment.steps, curves))
            sections.append(
                Section("With the remainder subtracted", charts, CORRECTION_WARNING, caption=caption)
            )
        details = (
            f"n = {format_count(experiment.steps[-1])}, "
            f"{experiment.replications:,} replications, seed {experiment.seed}"
        )
        return PageContent(_HEADLINE, sections, details)
