"""Downloads: tables as CSV, and experiments as a Python script."""

import codecs
from collections.abc import Mapping
from pprint import pformat

import pandas as pd

from prsgd_core import Experiment
from prsgd_ui.page_model.summaries import RunSummary

_SCRIPT_HEADER = '''from prsgd_core import Experiment, simulate


def print_table(table):
    """Print a table as CSV. Letters beyond ASCII are escaped, since not every console has them."""
    print(table.to_csv(index=False).encode("ascii", "backslashreplace").decode())

'''


_FORMULA_PREFIXES = ("=", "+", "-", "@")
# The columns of `Result.verdicts` that a download repeats for each interval.
_INTERVAL_COLUMNS = (
    "verdict",
    "holds_from",
    "worst_term",
    "worst_coverage",
    "relative_width",
    "cause",
    "remedy",
)


def _escape_formula(cell: object) -> object:
    """Prefix an apostrophe to a cell that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_PREFIXES) else cell


def to_csv(table: pd.DataFrame) -> bytes:
    """Encode `table` as UTF-8 CSV, with no cell that a spreadsheet would evaluate."""
    text_columns = {name: table[name].map(_escape_formula) for name in table.select_dtypes(exclude="number")}
    return table.assign(**text_columns).to_csv(index=False, lineterminator="\r\n").encode()


def to_excel_csv(table: pd.DataFrame) -> bytes:
    """Encode `table` as CSV with a byte order mark, without which Excel misreads Greek letters."""
    return codecs.BOM_UTF8 + to_csv(table)


def _pivot_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """Return a row per arm and n, with each interval's name as a suffix of its columns, as in a summary."""
    interval_tables = []
    for interval, rows in table.set_index(["arm", "n"]).groupby("interval", sort=False):
        interval_suffix = f"_{interval}".removesuffix("_oracle")
        new_names = {
            column + error_suffix: column + interval_suffix + error_suffix
            for column in _INTERVAL_COLUMNS
            for error_suffix in ("", "_se")
            if column + error_suffix in rows
        }
        interval_tables.append(rows[list(new_names)].rename(columns=new_names))
    return pd.concat(interval_tables, axis=1).reset_index()


def _build_settings_table(name: str, experiment: Experiment, run: RunSummary, level: float) -> pd.DataFrame:
    """Return a row per arm with the request's name, the level, and the problem's and the arm's settings."""
    shared_values = experiment.problem.model_dump(exclude_none=True, exclude={"features", "exclude"})
    shared_values |= {"replications": experiment.replications, "seed": experiment.seed}
    table = pd.DataFrame({"arm": experiment.names, "run": name, "level": level, **shared_values})
    arm_values = pd.DataFrame([summary.arm.model_dump(exclude={"label"}) for summary in run.arms])
    return table.join(arm_values.dropna(axis=1, how="all"))


def build_download_table(name: str, experiment: Experiment, run: RunSummary, level: float) -> pd.DataFrame:
    """Return the summary of the request called `name`, joined with its extra tables and its settings."""
    joined = run.build_summary_table()
    for extra_table in (*run.build_extra_tables(), _build_settings_table(name, experiment, run, level)):
        table = _pivot_intervals(extra_table) if "interval" in extra_table else extra_table
        join_columns = [column for column in ("arm", "n") if column in table]
        new_columns = table.columns.difference(joined.columns, sort=False)
        joined = joined.merge(table[[*join_columns, *new_columns]], how="left", on=join_columns)
    return joined


def build_plateau_table(plateaus: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Return a row for each arm name in `plateaus`, with its predictions in columns prefixed `plateau_`."""
    table = pd.DataFrame(list(plateaus.values())).add_prefix("plateau_")
    return table.assign(arm=pd.Series(list(plateaus), dtype=str))


def to_python(experiments: Mapping[str, Experiment], level: float) -> str:
    """Return an ASCII script that prints each experiment's summary at `level`, and its slopes."""
    blocks = [_SCRIPT_HEADER]
    for name, experiment in experiments.items():
        values = pformat(experiment.to_dict(), sort_dicts=False, width=100)
        blocks.append(
            f"# {name}\n"
            f"experiment = Experiment.from_dict(\n{values}\n)\n"
            "result = simulate(experiment)\n"
            f"print_table(result.summary(level={level}))\n"
            "print_table(result.slopes())\n"
        )
    return "\n".join(blocks).encode("ascii", "backslashreplace").decode()
