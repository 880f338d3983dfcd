"""The Intervals page: which intervals hold under a constant gain, feedback, and a badly chosen step size."""

from prsgd_ui.page_model.checkpoints import thin_checkpoints
from prsgd_ui.page_model.content import Headline, PageContent
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.requests import SimulationOutputs, SimulationRequest
from prsgd_ui.pages.intervals.case_sections import build_case_sections
from prsgd_ui.pages.intervals.headline import PENDING_HEADLINE, build_case_headline
from prsgd_ui.pages.intervals.notes import NOTES
from prsgd_ui.pages.intervals.settings import IntervalsSettings, ResolvedIntervalsSettings
from prsgd_ui.pages.intervals.step_sizes import (
    SweepSummary,
    build_sweep_section,
    format_sweep_lead,
    format_sweep_sentence,
    summarise_sweep,
)
from prsgd_ui.pages.shared.interval_outcomes import ComparisonSummary, summarise_with_comparison
from prsgd_ui.plotting.captions import format_problem
from prsgd_ui.plotting.formatting import format_count, format_step_settings

CASES_REQUEST = "intervals"
SWEEP_REQUEST = "step sizes"


def _build_headline(
    settings: ResolvedIntervalsSettings, run: ComparisonSummary | None, sweep: SweepSummary | None
) -> Headline:
    """Join the findings against n and against η₀, each with the settings that it was measured at."""
    if run is None or run.comparison is None:
        return PENDING_HEADLINE
    scope = f"least squares, n = {format_count(settings.n)}"
    sweep_sentence = f" {format_sweep_sentence(settings, sweep)}" if sweep else ""
    if settings.build_sweep_problem().population.loss.has_hessian:
        arms = settings.build_case_arms()
        phrases_by_arm = {arms[case].name: phrase for case, phrase in settings.case_phrases.items()}
        headline = build_case_headline(run.comparison, phrases_by_arm)
        return Headline(f"{headline.lead} ({scope})", headline.rest + sweep_sentence)
    # The interval recommended for least squares may not exist for the selected loss.
    if sweep is None:
        return PENDING_HEADLINE
    return Headline(
        format_sweep_lead(settings, sweep),
        f". This loss has no sample Hessian, so it has no plug-in and no corrected interval.{sweep_sentence} "
        f"The charts against n are of another problem ({scope}).",
    )


class IntervalsPage(Page[ResolvedIntervalsSettings]):
    """All the intervals side by side, against n and against η₀."""

    path = "intervals"
    title = "Intervals"
    question = "Which intervals work without an oracle?"
    settings_type = IntervalsSettings

    def build_requests(self, settings: ResolvedIntervalsSettings) -> dict[str, SimulationRequest]:
        cases_request = SimulationRequest(settings.build_case_experiment(), summarise_with_comparison)
        return {
            CASES_REQUEST: thin_checkpoints(cases_request),
            SWEEP_REQUEST: SimulationRequest(
                settings.build_sweep_experiment(), summarise_sweep, partial=False
            ),
        }

    def build_content(self, settings: ResolvedIntervalsSettings, outputs: SimulationOutputs) -> PageContent:
        requests = self.build_requests(settings)
        experiment = requests[CASES_REQUEST].experiment
        run: ComparisonSummary | None = outputs[CASES_REQUEST].data
        sweep: SweepSummary | None = outputs[SWEEP_REQUEST].data
        sections = [
            *build_case_sections(settings, experiment, run),
            build_sweep_section(settings, requests[SWEEP_REQUEST].experiment, sweep),
        ]
        details = (
            f"Against n: {format_problem(settings.problem)}, d = {settings.d}, "
            f"{format_step_settings(experiment.arms[0])} · {settings.size_label}"
        )
        return PageContent(_build_headline(settings, run, sweep), sections, details)

    def build_notes(self, settings: ResolvedIntervalsSettings) -> list[str]:
        return NOTES
