"""Tables of means across replications, with their standard errors."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prsgd_core.intervals import INTERVALS
from prsgd_core.measurements.arrays import MAX_CHUNK_SIZE, ORACLE, MeasuredArrays
from prsgd_core.measurements.divergence import exceeds_divergence_limit
from prsgd_core.measurements.rule_trace import RuleTrace
from prsgd_core.measurements.widths import winsorize_widths
from prsgd_core.statistics import estimate_mean, estimate_slope, select_slope_window
from prsgd_core.theory import exponents
from prsgd_core.typing import FloatArray

# The first and last steps of a fit; None is [n/30, n].
Window = tuple[float, float] | None


class _IntervalMeasures(NamedTuple):
    """One interval's measurements, as (arms, replications, checkpoints) unless stated."""

    name: str
    covered: NDArray[np.bool_]  # With a last axis of d coefficients.
    undefined: NDArray[np.bool_]  # The replication did not diverge, but its interval is not finite.
    width: FloatArray  # The mean over coefficients, not finite where `undefined` or diverged.
    nmse: FloatArray | None  # Of the interval's own centre, if it has one; masked where `undefined`.


class Measurements(MeasuredArrays):
    """The arrays and tables of a `Result` that involve no status or diagnosis."""

    def table(self, **measures: FloatArray) -> pd.DataFrame:
        """Return a row per arm and checkpoint, with each measure's mean across replications and its `_se`."""
        columns = {
            "arm": np.repeat(np.array(self.experiment.names, dtype=object), len(self.checkpoints)),
            "n": np.tile(self.checkpoints, len(self.error)),
            "diverged": self.diverged.sum(axis=1).ravel(),
        }
        for name, values in measures.items():
            means, standard_errors = estimate_mean(values)
            columns[name], columns[f"{name}_se"] = means.ravel(), standard_errors.ravel()
        is_averaged = self.counts.ravel() > 0
        return self._append_settings(pd.DataFrame(columns)[is_averaged].reset_index(drop=True))

    def _get_arm_indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.experiment.names)}

    def _append_settings(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return `table` with `settings` as its last columns, where they shift no other column."""
        if self.settings.empty:
            return table
        arm_indices = self._get_arm_indices()
        settings = self.settings.iloc[[arm_indices[name] for name in table["arm"].tolist()]].set_axis(
            table.index
        )
        return pd.concat([table.drop(columns=settings.columns, errors="ignore"), settings], axis=1)

    def _tabulate_in_chunks(self, tabulate: Callable[[Self], pd.DataFrame]) -> pd.DataFrame:
        """Apply `tabulate` to a few checkpoints at a time, to bound the memory that it needs."""
        checkpoint_count = len(self.checkpoints)
        chunk_length = max(1, checkpoint_count * MAX_CHUNK_SIZE // max(self.error.size, 1))
        if chunk_length >= checkpoint_count:
            return tabulate(self)
        table = pd.concat(
            tabulate(self._select_checkpoints(slice(start, start + chunk_length)))
            for start in range(0, checkpoint_count, chunk_length)
        )
        arm_indices = self._get_arm_indices()
        return table.sort_values(
            "arm", key=lambda names: names.map(arm_indices), kind="stable", ignore_index=True
        )

    def _measure_intervals(self, level: float) -> Iterator[_IntervalMeasures]:
        """Yield the measurements of the oracle, and then of each requested interval."""
        total_variance = np.trace(self.experiment.problem.population.sandwich)
        # Above the limit, the mean width of the remaining replications would have survivorship bias.
        has_arm_diverged = exceeds_divergence_limit(
            self.diverged.sum(axis=1, keepdims=True), self.error.shape[1]
        )
        for name in (ORACLE, *self.experiment.intervals):
            half_widths, centres = self.half_widths(name, level), self.centres(name, level)
            nmse = None
            with np.errstate(over="ignore"):
                width = np.where(self.diverged, np.inf, 2 * half_widths.mean(axis=-1))
                undefined = ~np.isfinite(width) & ~self.diverged
                if name == ORACLE or INTERVALS[name].has_own_centre:
                    nmse = np.ma.array(self.scaled_norm(centres) ** 2 / total_variance, mask=undefined)
            covered = (abs(centres) <= half_widths) & np.isfinite(width)[..., None]
            yield _IntervalMeasures(name, covered, undefined, np.where(has_arm_diverged, np.inf, width), nmse)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row per arm and checkpoint: the oracle's `coverage`, `nmse` and `scaled_remainder`.

        The last is √n‖Rₙ‖. With `intervals` there are also `width`, `coverage_<interval>` and
        `width_<interval>`. The corrected one adds `nmse_corrected`, and the root mean squares over
        coefficients of `remainder_hat` and `taylor_hat`. A replication that diverged, or whose interval is
        undefined (as for a singular Ĥ), is a miss. Widths are means over the other replications, each capped
        at 10 times their median, and are infinite if over 1% diverged. The other means omit undefined
        intervals, and are infinite if any replication diverged.

        Args:
            level: The confidence level. HulC makes new runs for any but 0.95, once.
        """
        return self._tabulate_in_chunks(lambda chunk: chunk._build_summary(level))

    def _build_summary(self, level: float) -> pd.DataFrame:
        measures = {}
        for interval in self._measure_intervals(level):
            is_oracle = interval.name == ORACLE
            suffix = "" if is_oracle else f"_{interval.name}"
            measures[f"coverage{suffix}"] = interval.covered.mean(axis=-1)
            if interval.nmse is not None:
                measures[f"nmse{suffix}"] = interval.nmse
            if is_oracle:
                measures["scaled_remainder"] = self.scaled_norm(self.remainder)
            if self.experiment.intervals:
                measures[f"width{suffix}"] = winsorize_widths(interval.width)
            if not is_oracle:
                for name, values in self._standardise_outputs(interval.name, level).items():
                    root_mean_square = self.scaled_norm(values) / np.sqrt(self.counts * values.shape[-1])
                    measures[name] = np.ma.array(root_mean_square, mask=interval.undefined)
        return self.table(**measures)

    @cached_property
    def final(self) -> pd.DataFrame:
        """A row per arm: `summary` at the last checkpoint."""
        return self._select_checkpoints(slice(-1, None)).summary()

    def _build_interval_table(self, level: float) -> pd.DataFrame:
        """Build the table of `Result.coverage`, without its statuses."""
        term_names = np.array(self.experiment.problem.terms, dtype=object)
        oracle_width = 2 * self.half_widths(ORACLE, level)[:, :1].mean(axis=-1)
        has_row = self.counts[:, 0] > 0
        tables, average_nmse = [], None
        for interval in self._measure_intervals(level):
            if interval.name == ORACLE:
                average_nmse = interval.nmse
            nmse = average_nmse if interval.nmse is None else interval.nmse
            assert nmse is not None
            worst_indices = interval.covered.sum(axis=1).argmin(axis=-1)
            worst_covered = np.take_along_axis(interval.covered, worst_indices[:, None, :, None], axis=-1)[
                ..., 0
            ]
            table = self.table(
                coverage=interval.covered.mean(axis=-1),
                worst_coverage=worst_covered.astype(float),
                relative_width=winsorize_widths(interval.width / oracle_width),
                nmse=nmse,
            )
            table.insert(1, "interval", interval.name)
            undefined_counts = interval.undefined.sum(axis=1)[has_row]
            tables.append(
                table.assign(worst_term=term_names[worst_indices[has_row]], undefined=undefined_counts)
            )
        return pd.concat(tables).sort_index(kind="stable", ignore_index=True)

    def slopes(self, window: Window = None) -> pd.DataFrame:
        """Return a row per arm: the slope of √n‖Rₙ‖ over `window` ([n/30, n]), its bound and prediction."""
        in_window, norms = select_slope_window(self.checkpoints, window), self.scaled_norm(self.remainder)
        population, rows = self.experiment.problem.population, []
        for arm_index, (name, arm) in enumerate(
            zip(self.experiment.names, self.experiment.arms, strict=True)
        ):
            is_fitted = in_window & (self.counts[arm_index, 0] > 0)
            slope, slope_se = estimate_slope(self.checkpoints[is_fitted], norms[arm_index][:, is_fitted])
            is_rule = isinstance(self.inverses[arm_index], RuleTrace)  # Its rate is not known in advance.
            rows.append(
                {
                    "arm": name,
                    "slope": float(slope),
                    "slope_se": float(slope_se),
                    "bound": np.nan if is_rule else exponents.compute_slope_bound(arm),
                    "prediction": np.nan if is_rule else exponents.predict_slope(arm, population),
                }
            )
        return self._append_settings(pd.DataFrame(rows))

    def diagnostics(self) -> pd.DataFrame:
        """Return ‖Δₙ‖², and the `experiment.tracked` replications' ‖Mₙ‖, ‖Mₙ − Mₙ₋₁‖ and `movement`."""
        norms, increments = self._inverse_drift_norms
        with np.errstate(over="ignore"):
            iterate_mse = self.scaled_norm(self.iterate_error) ** 2 / self.counts
        return self.table(
            iterate_mse=iterate_mse, m_norm=norms, m_increment=increments, m_movement=self.movement
        )
