"""The Paper page: the shipped results, or a smaller live rerun of one study."""

import pandas as pd

from prsgd_core import Experiment
from prsgd_core.facade.diagnosis import format_inconclusive_note
from prsgd_core.facade.paper import TITLES, scorecard, shipped, study
from prsgd_ui.page_model.content import Headline, PageContent, Section
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.requests import SimulationOutputs, SimulationRequest
from prsgd_ui.page_model.summaries import RunSummary
from prsgd_ui.pages.paper.figures import CITATION, build_paper_content
from prsgd_ui.pages.paper.settings import PaperSettings, ResolvedPaperSettings
from prsgd_ui.plotting.captions import format_caption
from prsgd_ui.plotting.curves import build_curves, build_standard_charts


def _build_rerun_headline(
    settings: ResolvedPaperSettings, original: Experiment, run: RunSummary | None
) -> Headline:
    """Build the headline: the settings that differ from `original`, and the first inconclusive arm."""
    arm = original.arms[0]
    original_values = {"alpha": arm.alpha, "eta0": arm.eta0, "ridge": arm.ridge, "seed": original.seed}
    changed_fields = [name for name, value in original_values.items() if getattr(settings, name) != value]
    if changed_fields:
        changes = settings.format_fields(changed_fields)
        text = f", with {changes}. The full-size run below keeps the study's own settings."
    else:
        text = ". With the study's own settings and seed, these are the first steps of the runs below."
    for name, diagnosis in (run.diagnoses if run else {}).items():
        if diagnosis.inconclusive_reason:
            text += f" {format_inconclusive_note(name, diagnosis.inconclusive_reason)}"
            break
    return Headline(f"{TITLES[settings.rerun]}, rerun live", text)


class PaperPage(Page[ResolvedPaperSettings]):
    path = "paper"
    title = "Paper"
    question = "Do the paper's numbers come out?"
    settings_type = PaperSettings

    def build_requests(self, settings: ResolvedPaperSettings) -> dict[str, SimulationRequest]:
        if not settings.has_rerun:
            return {}
        return {settings.rerun: SimulationRequest(settings.build_rerun_experiment())}

    def build_content(self, settings: ResolvedPaperSettings, outputs: SimulationOutputs) -> PageContent:
        if not settings.has_rerun:
            return build_paper_content(shipped(), links=True)
        experiment = self.build_requests(settings)[settings.rerun].experiment
        run: RunSummary | None = outputs[settings.rerun].data
        stored = shipped().studies[settings.rerun]
        span = (100, max(experiment.n, stored.experiment.n))
        live_curves = list(build_curves(experiment, run.build_summary_table() if run else None))
        stored_curves = list(build_curves(stored.experiment, stored.summary))
        sections = [
            Section(
                "",
                list(build_standard_charts(span, live_curves)),
                caption=format_caption(experiment, diagnoses=run.diagnoses if run else {}),
            ),
            Section(
                "The full-size run, at the paper's settings",
                list(build_standard_charts(span, stored_curves, "stored-")),
                caption=format_caption(stored.experiment),
                links={"All figures and the scorecard": "./paper"},
            ),
        ]
        details = f"η₀ = {settings.eta0:g}, ridge {settings.ridge:g} · {settings.size_label}"
        return PageContent(_build_rerun_headline(settings, stored.experiment, run), sections, details)

    def build_notes(self, settings: ResolvedPaperSettings) -> list[str]:
        return [
            f"{CITATION}. To make all of this yourself, run `prsgd paper --out DIR`. "
            "A constant gain weighs the new observation: 0.999 forgets almost everything at each step."
        ]

    def build_experiments(self, settings: ResolvedPaperSettings) -> dict[str, Experiment]:
        """Return the rerun's experiment, or every study's if there is no rerun."""
        if settings.has_rerun:
            return super().build_experiments(settings)
        return {name: study(name) for name in TITLES}

    def build_table(self, settings: ResolvedPaperSettings, outputs: SimulationOutputs) -> pd.DataFrame:
        """Return the rerun's table, or the scorecard if there is no rerun."""
        return super().build_table(settings, outputs) if settings.has_rerun else scorecard(shipped())
