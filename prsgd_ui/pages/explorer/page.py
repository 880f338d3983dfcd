"""The Explorer page: one arm against its baseline, and a sweep over β."""

from collections.abc import Mapping

import pandas as pd

from prsgd_core.facade.analysis import compute_threshold
from prsgd_core.facade.diagnosis import Diagnosis, DiagnosisWarning, format_warning
from prsgd_ui.page_model.content import PageContent, PreviewSlider, Section, TrackLabels
from prsgd_ui.page_model.exports import build_plateau_table
from prsgd_ui.page_model.glossary import DEFINITIONS_BY_SPELLING
from prsgd_ui.page_model.page import Page, PageLink, PinnedRun
from prsgd_ui.page_model.requests import SimulationOutputs, SimulationRequest
from prsgd_ui.page_model.summaries import ArmSummary
from prsgd_ui.pages.explorer.arms import (
    FinalArms,
    MainArms,
    format_chosen_label,
    predict_plateau,
    select_sweep_arms,
)
from prsgd_ui.pages.explorer.charts_against_beta import build_charts_against_beta
from prsgd_ui.pages.explorer.charts_against_n import build_charts_against_n
from prsgd_ui.pages.explorer.correction import build_correction_section
from prsgd_ui.pages.explorer.headline import build_headline
from prsgd_ui.pages.explorer.notes import format_notes, format_settings
from prsgd_ui.pages.shared.explorer_settings import (
    ARMS_PER_REQUEST,
    ExplorerSettings,
    ResolvedExplorerSettings,
)
from prsgd_ui.plotting.captions import format_caption

_MAIN_REQUEST = "explorer"


def _label_diagnoses(
    settings: ResolvedExplorerSettings, final_arms: FinalArms | None, sweep_arms: Mapping[float, ArmSummary]
) -> dict[str, Diagnosis]:
    """Return the diagnoses of the finished arms by their labels in a caption, the chosen arm's first."""
    diagnoses = {}
    if final_arms:
        diagnoses[format_chosen_label(settings)] = final_arms.chosen.diagnosis
        diagnoses["The baseline"] = final_arms.baseline.diagnosis
    return diagnoses | {f"β = {beta:g}": arm.diagnosis for beta, arm in sweep_arms.items() if arm.diagnosis}


def _format_sweep_warning(settings: ResolvedExplorerSettings, final_arms: FinalArms | None) -> str:
    """Format the chosen arm's slope warning, which until the run finishes comes from the transient alone."""
    warning: DiagnosisWarning | None
    if final_arms:
        warning = final_arms.chosen.diagnosis.slope_warning
    else:
        warning = settings.assess_transient().find_unmet_precondition(slope=True)
    if not warning:
        return ""
    return f"These need not show the threshold: for the chosen arm, {format_warning(warning)}."


class ExplorerPage(Page[ResolvedExplorerSettings]):
    """The app's home page."""

    path = "explorer"
    title = "Explorer"
    question = "How quickly must a preconditioner stabilize?"
    lead = (
        "Confidence intervals for SGD's Polyak–Ruppert average can fail if the rescaling of its steps "
        "stabilizes too slowly."
    )
    lead_link = PageLink("start_here", "New to this? Start here")
    settings_type = ExplorerSettings
    supports_pin = True

    def build_requests(self, settings: ResolvedExplorerSettings) -> dict[str, SimulationRequest]:
        requests = {_MAIN_REQUEST: SimulationRequest(settings.build_main_experiment())}
        sweep_arms = settings.build_sweep_arms()
        for start_index in range(0, len(sweep_arms), ARMS_PER_REQUEST):
            experiment = settings.build_experiment(sweep_arms[start_index : start_index + ARMS_PER_REQUEST])
            requests[f"sweep {start_index}"] = SimulationRequest(experiment, partial=False)
        return requests

    def build_content(self, settings: ResolvedExplorerSettings, outputs: SimulationOutputs) -> PageContent:
        return self.build_content_with_pin(settings, outputs, None)

    def build_content_with_pin(
        self,
        settings: ResolvedExplorerSettings,
        outputs: SimulationOutputs,
        pinned: PinnedRun[ResolvedExplorerSettings] | None,
    ) -> PageContent:
        main_arms = MainArms.from_output(settings, outputs[_MAIN_REQUEST])
        final_arms = main_arms.get_final_arms() if main_arms else None
        sweep_arms = select_sweep_arms(
            settings, (output for name, output in outputs.items() if name != _MAIN_REQUEST)
        )
        experiment = self.build_requests(settings)[_MAIN_REQUEST].experiment
        sections = [
            Section(
                "",
                build_charts_against_n(settings, main_arms, outputs.values(), pinned),
                caption=format_caption(experiment, diagnoses=_label_diagnoses(settings, final_arms, {})),
            ),
            Section(
                "Across β, on the same draws",
                build_charts_against_beta(settings, final_arms, sweep_arms),
                _format_sweep_warning(settings, final_arms),
                caption=format_caption(
                    experiment,
                    [*experiment.arms, *settings.build_sweep_arms()],
                    diagnoses=_label_diagnoses(settings, final_arms, sweep_arms),
                ),
            ),
        ]
        if settings.corrected:
            sections.append(build_correction_section(settings, final_arms.chosen if final_arms else None))
        headline = build_headline(settings, final_arms)
        return PageContent(
            headline, sections, settings=format_settings(settings), terms=DEFINITIONS_BY_SPELLING
        )

    def build_slider(self, settings: ResolvedExplorerSettings) -> PreviewSlider | None:
        if "beta" in settings.get_unused_fields():
            return None
        schema = settings.get_field_schemas()["beta"]
        threshold = compute_threshold(settings.alpha)
        return PreviewSlider(
            key="beta",
            symbol="β",
            title=schema["title"],
            description=schema["description"],
            span=(schema["minimum"], schema["maximum"]),
            step=schema["step"],
            value=settings.beta,
            stops=sorted(settings.betas),
            mark=round(threshold, 9),
            sides=TrackLabels(
                below="stabilizes slowly: no promise",
                at=f"threshold {threshold:g}",
                above="stabilizes quickly: intervals hold in the end",
            ),
        )

    def build_table(self, settings: ResolvedExplorerSettings, outputs: SimulationOutputs) -> pd.DataFrame:
        table = super().build_table(settings, outputs)
        arm = settings.build_arm(settings.rate)
        plateau = predict_plateau(settings.problem, arm)
        return table if plateau is None else table.merge(build_plateau_table({arm.name: plateau}), "left")

    def build_notes(self, settings: ResolvedExplorerSettings) -> list[str]:
        return format_notes(settings)
