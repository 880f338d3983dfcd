"""The paper's figures and the scorecard, as the content of a page or a report."""

from collections.abc import Sequence
from functools import lru_cache

import pandas as pd

from prsgd_core.facade.paper import (
    AGREEMENT_RULE,
    ASSUMED_SETTINGS_NOTE,
    DIMENSIONS,
    REGIMES,
    TITLES,
    Reproduction,
    ScorecardStatus,
    StudyTables,
    scorecard,
)
from prsgd_ui.page_model.content import ChartSize, Headline, PageContent, Section
from prsgd_ui.plotting.captions import format_caption
from prsgd_ui.plotting.charts import Chart
from prsgd_ui.plotting.curves import build_curves, build_standard_charts

CITATION = (
    "An and Huo, “When Does Dynamic Preconditioning Preserve the Polyak–Ruppert CLT? A Stabilization "
    "Threshold” (arXiv:2604.23498)"
)
_RANGE_RULE = (
    "Ours need only lie within a published range, not span it: the paper says κ(H) ≤ 5.5, which is entered "
    "as 1.0 to 5.5."
)
_DATA_CREDIT = (
    "Data: Breast Cancer Wisconsin (Diagnostic), by Wolberg, Mangasarian, Street and Street, CC BY 4.0."
)
_MEASURE_TITLES = {"remainder": "√n‖Rₙ‖", "coverage": "Coverage", "nmse": "NMSE"}
_ALL_MEASURES = tuple(_MEASURE_TITLES)
_INTERVAL_MEASURES = ("coverage", "nmse")


def _build_study_charts(study_name: str, tables: StudyTables) -> dict[str, Chart]:
    """Build a study's charts, by measure."""
    curves = list(build_curves(tables.experiment, tables.summary))
    remainder, coverage, nmse = build_standard_charts(tables.experiment.steps, curves, f"{study_name}-")
    del coverage.y["range"]  # The coverages differ by a few points, which a fixed range would hide.
    charts = {"remainder": remainder, "coverage": coverage, "nmse": nmse}
    for measure, chart in charts.items():
        chart.title = f"{TITLES[study_name]}: {_MEASURE_TITLES[measure]}"
        chart.caption = format_caption(tables.experiment)
    return charts


def _format_scorecard(scores: pd.DataFrame) -> list[list[str]]:
    """Format rows of the scorecard under a header. Those that differ are marked, and come first."""
    rows = scores.sort_values(
        "verdict", key=lambda statuses: statuses != ScorecardStatus.DIFFERS, kind="stable"
    )
    rows = rows.replace({"verdict": {ScorecardStatus.DIFFERS: f"✗\u00a0{ScorecardStatus.DIFFERS.upper()}"}})
    return [[column.capitalize() for column in scores.columns], *rows.to_numpy().tolist()]


def _build_headline(scores: pd.DataFrame) -> Headline:
    agreement_count = (scores["verdict"] == ScorecardStatus.AGREES).sum()
    not_run_count = (scores["verdict"] == ScorecardStatus.NOT_RUN).sum()
    setup_count = (scores["source"] == "Section 6").sum()
    companion_count = (scores["source"] == "Stress test").sum()
    differing_sources = scores.loc[scores["verdict"] == ScorecardStatus.DIFFERS, "source"]
    text = (
        f", by a rule fixed before the run. They are {len(scores) - setup_count - companion_count} of An and "
        f"Huo's results, {setup_count} facts of their set-up and {companion_count} results of their "
        "companion study."
    )
    if not differing_sources.empty:
        count = len(differing_sources)
        subject = "The one that differs is" if count == 1 else f"The {count} that differ are"
        text += f" {subject} about {', '.join(differing_sources.unique())}."
    if not_run_count:
        text += f" {not_run_count} need a longer run than this one."
    return Headline(f"{agreement_count} of {len(scores)} published numbers and claims agree with ours", text)


@lru_cache(maxsize=2)
def build_paper_content(reproduction: Reproduction, links: bool) -> PageContent:
    """Build the paper's figures and the scorecard. If `links` is true, each figure links to its reruns."""
    scores = scorecard(reproduction)
    charts_by_study = {
        name: _build_study_charts(name, tables) for name, tables in reproduction.studies.items()
    }

    def build_figure(
        heading: str, study_names: list[str], measures: Sequence[str], text: str = ""
    ) -> Section:
        charts = [charts_by_study[name][measure] for measure in measures for name in study_names]
        rerun_links = {f"Rerun live: {TITLES[name]}": f"./paper?rerun={name}" for name in study_names}
        size = ChartSize("max(19rem, 26%)", "16rem")
        return Section(heading, charts, text, links=rerun_links if links else {}, size=size)

    studies_by_regime = {regime: [f"{regime}_d{d}" for d in DIMENSIONS] for regime in REGIMES}
    sections = [
        Section("", links={"Go to the scorecard, with every number": "#scorecard"}),
        build_figure("Figures 3 and 5: a constant gain violates the threshold", ["violation"], _ALL_MEASURES),
        build_figure("Figure 4: the remainder", studies_by_regime["general"], ["remainder"]),
    ]
    differing_scores = scores[scores["verdict"] == ScorecardStatus.DIFFERS]
    if not differing_scores.empty:
        heading = f"Where we differ: {', '.join(differing_scores['source'].unique())}"
        sections.append(Section(heading, table=_format_scorecard(differing_scores)))
    for regime, description in REGIMES.items():
        heading = f"Figure 1: linear regression, {description}"
        sections.append(build_figure(heading, studies_by_regime[regime], _INTERVAL_MEASURES))
    sections += [
        build_figure("Figure 2: logistic regression", ["breast_cancer"], _INTERVAL_MEASURES, _DATA_CREDIT),
        build_figure(
            "The companion study's stress test",
            ["stress"],
            _ALL_MEASURES,
            "A small ridge makes a constant gain costly.",
        ),
        Section(
            "Scorecard, with Tables 2 and 3",
            text=f"{AGREEMENT_RULE} {_RANGE_RULE} {ASSUMED_SETTINGS_NOTE}",
            table=_format_scorecard(scores),
            anchor="scorecard",
        ),
    ]
    details = f"{CITATION} · {reproduction.provenance}. Bands are ±1.96 standard errors."
    return PageContent(_build_headline(scores), sections, details)
