"""Preconditioner snapshots at checkpoints, and the norms of Mₜ = (PₜH)⁻¹ derived from them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from prsgd_core.arm import Arm
from prsgd_core.problems.population import Population
from prsgd_core.typing import FloatArray

# Larger values come from a diverged run, and their products could overflow.
_MAX_SNAPSHOT_MAGNITUDE = 1e150


@dataclass(frozen=True)
class Snapshots:
    """The preconditioner state that an arm's method recorded at checkpoints.

    `batch_arrays` has one array per batch, of shape (tracked replications, checkpoints, 2, snapshot rows).
    """

    arm: Arm
    d: int
    batch_arrays: list[FloatArray]

    def __iter__(self) -> Iterator[FloatArray]:
        """Yield Pₙ⁻¹ and Pₙ₋₁⁻¹ of each replication as (checkpoints, 2, d, d), with NaN where undefined."""
        for snapshot in chain.from_iterable(self.batch_arrays):
            is_valid = np.asarray((abs(snapshot) < _MAX_SNAPSHOT_MAGNITUDE).all(axis=-1))[..., None]
            with np.errstate(invalid="ignore", over="ignore"):
                inverses = self.arm.definition.compute_inverse_preconditioners(
                    self.arm, np.where(is_valid, snapshot, 1.0), self.d
                )
            yield np.where(is_valid[..., None], inverses, np.nan)


def compute_operator_norm(matrices: FloatArray) -> FloatArray:
    """Return the largest singular value of each matrix, or NaN for a matrix that is not finite."""
    gram = matrices.mT @ matrices
    is_finite = np.asarray(np.isfinite(gram).all(axis=(-2, -1)))
    max_eigenvalues = np.linalg.eigvalsh(np.where(is_finite[..., None, None], gram, 0))[..., -1]
    return np.where(is_finite, np.sqrt(abs(max_eigenvalues)), np.nan)


def compute_inverse_drift_norms(population: Population, inverses: Iterable[FloatArray]) -> FloatArray:
    """Return ‖Mₙ‖ and ‖Mₙ − Mₙ₋₁‖ as (2, replications, checkpoints).

    `inverses` yields Pₙ⁻¹ and Pₙ₋₁⁻¹ of each replication as (checkpoints, 2, d, d).
    """
    norms = []
    with np.errstate(invalid="ignore", over="ignore"):
        for replication_inverses in inverses:
            current, previous = replication_inverses.swapaxes(0, 1)
            matrices = population.inverse_hessian @ np.stack([current, current - previous])
            norms.append(compute_operator_norm(matrices))
    return np.stack(norms, axis=1)
