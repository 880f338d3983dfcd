"""Each interval's coverage and width against η₀, and the step sizes at which it holds."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

from prsgd_core import Experiment, Result
from prsgd_core.facade.diagnosis import (
    FAILURE_STATUSES,
    MAX_RELATIVE_WIDTH,
    ORACLE,
    CoverageStatus,
    format_interval_phrase,
    get_min_mean_coverage,
)
from prsgd_ui.page_model.content import Section
from prsgd_ui.page_model.summaries import ArmSummary, RunSummary
from prsgd_ui.pages.intervals.settings import SWEEP_ETA0, SWEEP_PROBLEMS, ResolvedIntervalsSettings
from prsgd_ui.plotting.captions import format_caption
from prsgd_ui.plotting.charts import AnswerText, Chart, make_axis
from prsgd_ui.plotting.curves import make_coverage_axis
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.interval_curves import INTERVAL_LABELS, INTERVAL_STYLES, make_width_axis

_WIDTH_SPAN = (0.2, 10)
_STATUSES_BY_HEADER = {
    "Holds at η₀ =": (CoverageStatus.HOLDS,),
    "Inconclusive at": (CoverageStatus.INCONCLUSIVE,),
    "Fails at": FAILURE_STATUSES,
}


@dataclass(frozen=True, eq=False)
class SweepSummary(RunSummary):
    """A finished run with an arm for each of `SWEEP_ETA0`.

    Attributes:
        coverage: `Result.coverage`, whose `eta0` column identifies the arm.
    """

    coverage: pd.DataFrame

    @property
    def intervals(self) -> list[str]:
        """The intervals that were run, without the oracle's, in the order of the legend."""
        present_intervals = set(self.coverage["interval"]) - {ORACLE}
        return [name for name in INTERVAL_LABELS if name in present_intervals]

    def select_rows(self, interval: str) -> pd.DataFrame:
        """Return the rows of `coverage` for `interval`."""
        return self.coverage[self.coverage["interval"] == interval]

    def find_step_sizes(self, interval: str, statuses: Collection[CoverageStatus]) -> list[float]:
        """Return the values of η₀ at which `interval` has one of `statuses`."""
        rows = self.select_rows(interval)
        return list(rows["eta0"][rows["verdict"].isin(list(statuses))])

    def build_extra_tables(self) -> Iterator[pd.DataFrame]:
        yield self.coverage  # A single checkpoint has no slope.


def summarise_sweep(result: Result) -> SweepSummary:
    """Reduce a finished sweep. Its arms are not diagnosed, since the page shows no cause and no trend."""
    experiment, summary = result.experiment, result.summary()
    arms = tuple(
        ArmSummary(name, arm, summary[summary["arm"] == name], slope={}, diagnosis=None)
        for name, arm in zip(experiment.names, experiment.arms, strict=True)
    )
    return SweepSummary(arms, result.coverage())


def _format_step_ranges(step_sizes: Collection[float]) -> str:
    """Format a subset of `SWEEP_ETA0`, with consecutive values joined as "0.1 to 3"."""
    ranges = []
    for is_included, group in groupby(SWEEP_ETA0, key=lambda eta0: eta0 in step_sizes):
        if is_included:
            values = list(group)
            ranges.append(f"{values[0]:g} to {values[-1]:g}" if len(values) > 1 else f"{values[0]:g}")
    return ", ".join(ranges) or "none"


def _build_charts(sweep: SweepSummary | None) -> list[Chart]:
    x_span = (SWEEP_ETA0[0] / 1.1, SWEEP_ETA0[-1] * 1.1)
    x_axis = make_axis("η₀", log=True, span=x_span, dtick=1, tickformat="~g")
    coverage_chart = Chart("eta0-coverage", "Coverage against η₀", x_axis, make_coverage_axis())
    coverage_chart.add_reference_line("y", 0.95)
    width_chart = Chart(
        "eta0-width",
        "Width against η₀",
        x_axis,
        make_width_axis(*_WIDTH_SPAN),
        "Above the dotted line is too wide.",
    )
    width_chart.add_reference_line("y", MAX_RELATIVE_WIDTH)
    if sweep is None:
        return [coverage_chart, width_chart]
    for interval in (ORACLE, *sweep.intervals):
        rows = sweep.select_rows(interval)
        coverage_chart.add_estimate(rows, "eta0", "coverage", *INTERVAL_STYLES[interval])
        width_chart.add_estimate(rows, "eta0", "relative_width", *INTERVAL_STYLES[interval])
    oracle_rows = sweep.select_rows(ORACLE)
    if diverging_step_sizes := list(oracle_rows["eta0"][oracle_rows["diverged"] > 0]):
        coverage_chart.note = (
            f"Replications diverge at η₀ = {_format_step_ranges(diverging_step_sizes)}. They count as misses."
        )
    if not sweep.coverage["relative_width"].between(*_WIDTH_SPAN).all():
        width_chart.note += " Some widths are off the chart."
    return [coverage_chart, width_chart]


def _build_status_table(sweep: SweepSummary) -> list[list[str]]:
    table = [["Interval", *map(AnswerText, _STATUSES_BY_HEADER)]]
    for interval in sweep.intervals:
        cells = [
            AnswerText(_format_step_ranges(sweep.find_step_sizes(interval, statuses)))
            for statuses in _STATUSES_BY_HEADER.values()
        ]
        table.append([INTERVAL_LABELS[interval], *cells])
    return table


def build_sweep_section(
    settings: ResolvedIntervalsSettings, experiment: Experiment, sweep: SweepSummary | None
) -> Section:
    """Build the charts against η₀, which are empty while `sweep` is None."""
    population = experiment.problem.population
    text = (
        f"{SWEEP_PROBLEMS[settings.sweep_problem]}, by {experiment.arms[0].optimiser_title} with no step "
        f"cap, at α = {settings.alpha:g} and n = {format_count(settings.sweep_n)}. Short steps leave the "
        "transient in the Polyak–Ruppert average, and long ones let the iterates stray. An interval holds "
        f"where it is shown to cover {get_min_mean_coverage():.1%}, at no more than {MAX_RELATIVE_WIDTH:g} "
        "times the oracle's width."
    )
    if not population.loss.has_hessian:
        text += " This loss has no sample Hessian, so there is no plug-in and no corrected interval."
    elif population.covariates and not population.loss.is_quadratic:
        text += " This problem starts near x*, which favours the correction when the steps are short."
    return Section(
        f"How much does the step size matter {settings.format_swept_case()}?",
        _build_charts(sweep),
        text,
        table=_build_status_table(sweep) if sweep else [],
        caption=format_caption(experiment),
    )


def _rank_intervals(sweep: SweepSummary) -> list[tuple[str, list[float]]]:
    """Return each interval and the values of η₀ at which it holds, in descending order of their number."""
    step_sizes = {name: sweep.find_step_sizes(name, [CoverageStatus.HOLDS]) for name in sweep.intervals}
    return sorted(step_sizes.items(), key=lambda item: len(item[1]), reverse=True)


def format_sweep_sentence(settings: ResolvedIntervalsSettings, sweep: SweepSummary) -> str:
    """Format a sentence on the two intervals that hold at the most step sizes."""
    (best_interval, best_step_sizes), (_, runner_up_step_sizes), *_ = _rank_intervals(sweep)
    problem = SWEEP_PROBLEMS[settings.sweep_problem].lower().replace("poisson", "Poisson")
    scope = f"{problem} {settings.format_swept_case()}, n = {format_count(settings.sweep_n)}"
    opening = f"Of the {len(SWEEP_ETA0)} step sizes in the last charts ({scope}),"
    if not best_step_sizes:
        return f"{opening} none gives an interval that is shown to hold."
    limit = f"more than {len(runner_up_step_sizes)}" if runner_up_step_sizes else "any"
    return (
        f"{opening} {format_interval_phrase(best_interval)} is shown to hold at {len(best_step_sizes)}, "
        f"and no other at {limit}."
    )


def format_sweep_lead(settings: ResolvedIntervalsSettings, sweep: SweepSummary) -> str:
    """Format a lead that recommends the interval that holds at the most step sizes, and lists those."""
    interval, step_sizes = _rank_intervals(sweep)[0]
    scope = f"{SWEEP_PROBLEMS[settings.sweep_problem]} {settings.format_swept_case()}"
    if not step_sizes:
        return f"{scope}: no interval is shown to hold"
    return f"{scope}: use {format_interval_phrase(interval)} at η₀ = {_format_step_ranges(step_sizes)}"
