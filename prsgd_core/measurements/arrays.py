"""The arrays that a simulation measured, by arm, replication and checkpoint."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prsgd_core.engine.plan import ERROR_SUM_INDEX, GRADIENT_SUM_INDEX, ITERATE_INDEX, TAYLOR_OBSERVER, Plan
from prsgd_core.experiment import Experiment
from prsgd_core.intervals import INTERVALS
from prsgd_core.measurements.interval_outputs import IntervalOutputs
from prsgd_core.measurements.rule_trace import RuleTrace
from prsgd_core.measurements.snapshots import compute_inverse_drift_norms
from prsgd_core.settings import SettingsError
from prsgd_core.statistics import compute_normal_quantile, compute_norms
from prsgd_core.typing import FloatArray

ORACLE = "oracle"
MAX_CHUNK_SIZE = 2**22  # Large arrays are processed in chunks of about this many values.


@dataclass(frozen=True, eq=False, repr=False)
class MeasuredArrays:
    """The per-replication arrays of a `Result`, which documents the public attributes.

    Attributes:
        counts: The number of iterates in each average, as (arms, 1, checkpoints); NaN during a burn-in.
        inverses: For each arm, Pₙ⁻¹ and Pₙ₋₁⁻¹ of each tracked replication, as (checkpoints, 2, d, d).
    """

    experiment: Experiment
    checkpoints: NDArray[np.int64]
    error: FloatArray
    remainder: FloatArray
    iterate_error: FloatArray
    counts: FloatArray
    inverses: list[Iterable[FloatArray]]
    _taylor: FloatArray | None
    _outputs: IntervalOutputs
    settings: pd.DataFrame

    @classmethod
    def from_records(
        cls,
        experiment: Experiment,
        plan: Plan,
        records: FloatArray,
        inverses: list[Iterable[FloatArray]],
        outputs: IntervalOutputs,
        varied_fields: Sequence[str],
    ) -> Self:
        """Convert the running sums in `records`, in place, into the terms of Lemma 3.1."""
        population, checkpoint_count = plan.population, records.shape[3]
        counts = plan.count_averaged_iterates()[..., :checkpoint_count]
        error, remainder, iterate_error = (
            records[ERROR_SUM_INDEX],
            records[GRADIENT_SUM_INDEX],
            records[ITERATE_INDEX],
        )
        # Σ∇F(xₜ), if the Taylor term's observer ran.
        mean_gradient_sums = list(records[plan.observer_slices.get(TAYLOR_OBSERVER, slice(0))])
        with np.errstate(invalid="ignore", over="ignore"):
            iterate_error -= population.optimum
            for sums in (error, remainder, *mean_gradient_sums):
                sums /= counts[..., None]
            for arm_gradients in chain(remainder, *mean_gradient_sums):
                # Stacked products round in the same way whatever other arms the run has.
                for chunk in np.array_split(arm_gradients, 1 + arm_gradients.size // MAX_CHUNK_SIZE):
                    chunk[:] = chunk @ population.inverse_hessian
            taylor = error - mean_gradient_sums[0] if mean_gradient_sums else None
        varied_values = {name: [getattr(arm, name) for arm in experiment.arms] for name in varied_fields}
        return cls(
            experiment=experiment,
            checkpoints=np.array(plan.checkpoints[:checkpoint_count], dtype=np.int64),
            error=error,
            remainder=remainder,
            iterate_error=iterate_error,
            counts=counts,
            inverses=inverses,
            _taylor=taylor,
            _outputs=outputs,
            settings=pd.DataFrame(varied_values, index=pd.Index(experiment.names, name="arm")),
        )

    def _select_checkpoints(self, checkpoint_slice: slice) -> Self:
        """Return a view of some checkpoints. Its Taylor term and preconditioners must not be used."""
        index = np.s_[:, :, checkpoint_slice]
        return replace(
            self,
            checkpoints=self.checkpoints[checkpoint_slice],
            error=self.error[index],
            remainder=self.remainder[index],
            iterate_error=self.iterate_error[index],
            counts=self.counts[index],
            _taylor=None,
            _outputs=self._outputs.select_checkpoints(checkpoint_slice),
        )

    @property
    def taylor(self) -> FloatArray:
        """Tₙ, the Taylor term of the error. Except on least squares it needs `taylor = true`."""
        if self._taylor is not None:
            return self._taylor
        if not self.experiment.problem.population.loss.is_quadratic:
            raise SettingsError(
                "taylor = false, so the martingale and Taylor terms were not separated; "
                "on any loss but least squares they need taylor = true."
            )
        return np.zeros_like(self.error)

    @property
    def martingale(self) -> FloatArray:
        """Ξₙ, the asymptotically normal term of the error."""
        with np.errstate(invalid="ignore"):
            return self.error - self.taylor - self.remainder

    @property
    def standardised(self) -> FloatArray:
        """√n(x̄ₙ − x*)ⱼ/√Vⱼⱼ, which tends to N(0, 1)."""
        variances = np.diag(self.experiment.problem.population.sandwich)
        return self.error * np.sqrt(self.counts[..., None] / variances)

    @cached_property
    def diverged(self) -> NDArray[np.bool_]:
        """Whether each replication's error, at each checkpoint, is not finite or exceeds 10⁶(1 + ‖x*‖)."""
        max_norm = 1e6 * (1 + np.linalg.norm(self.experiment.problem.population.optimum))
        is_bounded = np.stack([compute_norms(arm_errors) <= max_norm for arm_errors in self.error])
        return ~is_bounded & (self.counts > 0)

    def scaled_norm(self, term: FloatArray) -> FloatArray:
        """Return √n‖term‖ for each arm, replication and checkpoint; infinite where the run diverged."""
        norms = np.sqrt(self.counts) * compute_norms(term)
        norms[(self.diverged | np.isnan(norms)) & (self.counts > 0)] = np.inf
        return norms

    def centres(self, interval: str, level: float = 0.95) -> FloatArray:
        """Return the centres minus x* of "oracle" or a requested interval, shaped like `error`."""
        if interval == ORACLE:
            return self.error
        outputs = self._outputs.get_outputs(interval, level)
        with np.errstate(all="ignore"):
            return INTERVALS[interval].compute_centres(outputs, self.error)

    def half_widths(self, interval: str, level: float = 0.95) -> FloatArray:
        """Return the half-widths of "oracle" or a requested interval, shaped like `error`, or NaN."""
        counts, quantile = self.counts[..., None], compute_normal_quantile(level)
        if interval == ORACLE:
            standard_errors = np.sqrt(np.diag(self.experiment.problem.population.sandwich) / counts)
            return np.broadcast_to(quantile * standard_errors, self.error.shape)
        outputs = self._outputs.get_outputs(interval, level)
        with np.errstate(all="ignore"):
            return INTERVALS[interval].compute_half_widths(outputs, counts, level)

    @property
    def variances(self) -> dict[str, FloatArray]:
        """The estimated diagonal of V, by the name of each interval that estimates it."""
        return {
            name: self._outputs.get_outputs(name)["variance"]
            for name in self.experiment.intervals
            if "variance" in INTERVALS[name].outputs
        }

    @property
    def corrected_error(self) -> FloatArray:
        """x̂ − x*, for the corrected estimate x̂ = x̄ₙ − R̂ − T̂. It needs the interval `corrected`."""
        return self.centres("corrected")

    @property
    def corrected_estimate(self) -> FloatArray:
        """x̂. On a table it is in standardised units, as x* is."""
        return self.corrected_error + self.experiment.problem.population.optimum

    @property
    def remainder_hat(self) -> FloatArray:
        """R̂, each replication's estimate of its remainder, in its own standard errors."""
        return self._standardise_outputs("corrected")["remainder_hat"]

    @property
    def taylor_hat(self) -> FloatArray:
        """T̂, each replication's estimate of its Taylor term, in its own standard errors."""
        return self._standardise_outputs("corrected")["taylor_hat"]

    def _standardise_outputs(self, interval: str, level: float = 0.95) -> dict[str, FloatArray]:
        outputs = self._outputs.get_outputs(interval, level)
        with np.errstate(all="ignore"):
            return INTERVALS[interval].standardise_outputs(outputs, self.counts[..., None])

    def preconditioners(self, arm: int) -> FloatArray:
        """Return Pₙ of the arm at index `arm`, as (tracked replications, checkpoints, d, d)."""
        return np.asarray(np.linalg.inv([inverses[:, 0] for inverses in self.inverses[arm]]))

    @cached_property
    def _inverse_drift_norms(self) -> tuple[FloatArray, FloatArray]:
        """‖Mₙ‖ and ‖Mₙ − Mₙ₋₁‖, each as (arms, tracked replications, checkpoints)."""
        population = self.experiment.problem.population
        stacked = np.stack(
            [compute_inverse_drift_norms(population, inverses) for inverses in self.inverses], axis=1
        )
        tracked_count = stacked.shape[2]
        norms, increments = np.where(self.diverged[:, :tracked_count], np.inf, stacked)
        return norms, increments

    @cached_property
    def movement(self) -> FloatArray:
        """The change of Mₜ per step near each checkpoint, as (arms, tracked replications, checkpoints).

        A built-in method changes at every step, so one step is a fair sample. A NumPy rule's is a mean over
        (n/2, n].
        """
        norms, increments = self._inverse_drift_norms
        movement = increments.copy()
        for arm_index, trace in enumerate(self.inverses):
            if isinstance(trace, RuleTrace) and trace.relative_changes is not None:
                with np.errstate(invalid="ignore"):
                    movement[arm_index] = norms[arm_index] * trace.relative_changes
        return movement
