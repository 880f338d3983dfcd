"""The result of a simulation: its measurements, and their diagnosis."""

from functools import cached_property

import pandas as pd

from prsgd_core.diagnosis.assessment import Diagnosis, diagnose_arms
from prsgd_core.diagnosis.coverage import classify_coverage
from prsgd_core.diagnosis.recommendation import select_recommendation
from prsgd_core.measurements.measurements import Measurements, Window
from prsgd_core.results import diagnosis_tables, html_repr
from prsgd_core.settings import SettingsError, truncate_repr
from prsgd_core.statistics import validate_level


class Result(Measurements):
    """What `simulate` measured. Its arrays are (arms, replications, checkpoints, d), not scaled by √n.

    During an arm's burn-in it has no average: the arrays hold NaN there, and the tables have no row.
    Every estimate in a table has its standard error in a column ending `_se`. Each table ends with the
    columns of `settings`.

    Attributes:
        experiment: The experiment, with numbers in place of "auto".
        checkpoints: The steps measured.
        error: x̄ₙ − x*, for the Polyak–Ruppert average x̄ₙ. It is `martingale` + `taylor` + `remainder`.
        remainder: Rₙ = H⁻¹·(the mean gradient).
        iterate_error: xₙ − x*.
        settings: By arm, the value used for each field on which the arms were given different values.

    Example:
        >>> from prsgd_core import Experiment, simulate
        >>> result = simulate(Experiment(n=1000, replications=8, intervals=["corrected"], arms=[{}]))
        >>> result.summary().loc[0, ["arm", "n"]].tolist()
        ['identity alpha=0.7', np.int64(100)]

    References:
        An and Huo, arXiv:2604.23498, Lemma 3.1.
    """

    def __repr__(self) -> str:
        return f"<Result: {html_repr.format_description(self.experiment)}>"

    def _repr_html_(self) -> str:
        return html_repr.format_html(self.experiment, self.final, self._build_final_coverage(0.95))

    def coverage(self, level: float = 0.95) -> pd.DataFrame:
        """Return the test of coverage, with a row per arm, checkpoint and interval, the oracle's included.

        Beside `coverage` and `nmse` (x̂'s for the corrected interval, and otherwise x̄ₙ's) are the
        `worst_term`, its `worst_coverage`, the `relative_width` (to the oracle's), the number of
        replications whose interval is `undefined`, and the `verdict`.
        """
        table = self._tabulate_in_chunks(lambda chunk: chunk._build_interval_table(level))
        _, replications, _, d = self.error.shape
        return self._append_settings(table.assign(verdict=classify_coverage(table, replications, d, level)))

    def _build_final_coverage(self, level: float) -> pd.DataFrame:
        return self._select_checkpoints(slice(-1, None)).coverage(level)

    @cached_property
    def _diagnoses_by_level(self) -> dict[float, tuple[Diagnosis, ...]]:
        return {}

    def diagnose(self, level: float = 0.95) -> tuple[Diagnosis, ...]:
        """Return each arm's diagnosis at the last checkpoint, which tables, notes and pages all format."""
        validate_level(level)
        if level not in self._diagnoses_by_level:
            self._diagnoses_by_level[level] = diagnose_arms(self, self._build_final_coverage(level))
        return self._diagnoses_by_level[level]

    @cached_property
    def _verdicts_by_level(self) -> dict[float, pd.DataFrame]:
        return {}

    def verdicts(self, level: float = 0.95) -> pd.DataFrame:
        """Return the last rows of `coverage`, with `holds_from`, `burn_in`, `cause` and `remedy`.

        `changes` is the remedy as fields of the arm, and perhaps the experiment's `n`. If the cause is
        "unexplained", `ruled_out` lists the causes that were excluded. `caution` says where the transient has
        not decayed, so that good coverage may be accidental. Where the corrected interval holds and another
        fails, the remedy offers it first.
        """
        diagnoses = self.diagnose(level)
        if level not in self._verdicts_by_level:
            table = diagnosis_tables.build_verdicts_table(self.experiment, self.coverage(level), diagnoses)
            self._verdicts_by_level[level] = self._append_settings(table)
        table = self._verdicts_by_level[level]
        return table.assign(changes=table["changes"].map(dict))  # A copy, which the caller may edit.

    def recommendation(self, level: float = 0.95, *, arm: str | None = None) -> pd.Series:
        """Return the row of `verdicts` to use: the narrowest that holds, or else the nearest to holding.

        Read its `verdict` before relying on it. docs/verdicts.md gives the rule.

        Args:
            level: The confidence level.
            arm: One of `experiment.names`, to choose only among that arm's intervals.

        >>> from prsgd_core import Experiment, simulate
        >>> arms = [{"perturbation": "feedback", "beta": 0.5}]
        >>> experiment = Experiment(n=5000, replications=512, intervals=["plugin", "corrected"], arms=arms)
        >>> simulate(experiment).recommendation()[["interval", "verdict"]].tolist()
        ['corrected', 'holds']
        """
        if not self.experiment.intervals:
            raise SettingsError(
                'intervals is empty, so there is none to recommend; add one, such as "corrected".'
            )
        if arm is not None and arm not in self.experiment.names:
            raise SettingsError(
                f"arm = {truncate_repr(arm)} is not allowed; it must be one of experiment.names."
            )
        verdicts = self.verdicts(level)
        candidates = verdicts if arm is None else verdicts[verdicts["arm"] == arm]
        _, replications, _, d = self.error.shape
        return select_recommendation(candidates, replications, d, level)

    def rates(self, window: Window = None) -> pd.DataFrame:
        """Return a row per arm: `slopes`, β̂ against the threshold, and what the run itself shows.

        `verdict` says whether the theorem covers the arm, from β̂ (minus the slope of Mₜ's `movement`) from
        step `window_start` to `window_end`; where it is neither side of the threshold, `reason` says why.
        `measured` is from the last `coverage` and the slope alone. `bias` is the worst coefficient's, in its
        standard deviations. `slope_caution` says why the slope may mislead.
        """
        return self._append_settings(diagnosis_tables.build_rates_table(self, self.diagnose(), window))

    def notes(self) -> list[str]:
        """Return sentences on inconclusive arms, on failing 95% intervals, and on what to use."""
        return list(diagnosis_tables.list_notes(self.experiment, self.verdicts(), self.diagnose()))
