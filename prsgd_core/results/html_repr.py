"""A result as one line of text, and as an HTML table for a notebook."""

from collections.abc import Iterable, Iterator
from html import escape

import pandas as pd

from prsgd_core.experiment import Experiment
from prsgd_core.formatting import format_estimate

_MAX_ROW_COUNT = 24
_FOOTER = "summary(), verdicts(), rates() and notes() say more, and prsgd_ui.plot(result) draws it."


def _pluralise(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_description(experiment: Experiment) -> str:
    """Describe the arms, the problem and the sizes of `experiment` in one line."""
    problem, arms = experiment.problem, _pluralise(len(experiment.arms), "arm")
    if rule_count := sum(arm.rule is not None for arm in experiment.arms):
        arms += f" ({_pluralise(rule_count, 'user rule')})"
    source = "replayed data" if experiment.replayed else f"seed {experiment.seed}"
    return (
        f"{arms}, {problem.kind} problem, d = {problem.population.d}, n = {experiment.steps[-1]:,}, "
        f"{_pluralise(experiment.replications, 'replication')}, {source}"
    )


def _format_measure(row: pd.Series, measure: str, digits: int = 2) -> str:
    value, standard_error = row[measure], row[f"{measure}_se"]
    return (
        f"{value:.1e}"
        if 1e6 <= value < float("inf")
        else format_estimate(value, standard_error, digits=digits)
    )


def _format_cells(final_row: pd.Series, final_coverage: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Yield the heading and the HTML of each cell in one arm's row."""
    yield "arm", escape(final_row["arm"])
    for _, interval_row in final_coverage[final_coverage["arm"] == final_row["arm"]].iterrows():
        yield (
            f"coverage<br><small>{interval_row['interval']}</small>",
            f"{_format_measure(interval_row, 'coverage', 3)}<br><small>{interval_row['verdict']}</small>",
        )
    yield "NMSE", _format_measure(final_row, "nmse")
    yield "√n‖Rₙ‖", _format_measure(final_row, "scaled_remainder")
    yield "diverged", f"{final_row['diverged']:,}"


def _format_row(tag: str, cells: Iterable[str]) -> str:
    label, *values = cells
    value_cells = "".join(
        f'<{tag} style="text-align: right; white-space: nowrap">{value}</{tag}>' for value in values
    )
    return f'<tr><{tag} style="text-align: left; min-width: 14em">{label}</{tag}>{value_cells}</tr>'


def _format_table(final: pd.DataFrame, final_coverage: pd.DataFrame) -> str:
    rows = [dict(_format_cells(row, final_coverage)) for _, row in final.head(_MAX_ROW_COUNT).iterrows()]
    caption = f"95% intervals at n = {final['n'].iloc[0]:,}; ± is one standard error."
    if omitted_count := len(final) - len(rows):
        caption += f" <code>final</code> has {_pluralise(omitted_count, 'more arm')}."
    body = "".join(_format_row("td", row.values()) for row in rows)
    return f"<table><thead>{_format_row('th', rows[0])}</thead><tbody>{body}</tbody></table><p>{caption}</p>"


def format_html(experiment: Experiment, final: pd.DataFrame, final_coverage: pd.DataFrame) -> str:
    """Format the first arms of `Result.final`, with `Result.coverage` at the last checkpoint."""
    table = "" if final.empty else _format_table(final, final_coverage)
    # Without these classes a notebook would typeset a label that has dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x: auto">'
        f"<p><strong>Result</strong>: {format_description(experiment)}</p>{table}<p>{_FOOTER}</p></div>"
    )
