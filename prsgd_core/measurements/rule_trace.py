"""The measured preconditioner of a user-defined rule. `custom.probing` defines and measures it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prsgd_core.measurements.precision import FLOAT64_TOLERANCE
from prsgd_core.problems.population import Population
from prsgd_core.typing import FloatArray


@dataclass(frozen=True)
class RuleTrace:
    """The measurements of a rule at each tracked replication and checkpoint.

    Attributes:
        inverses: Pₙ⁻¹ and Pₙ₋₁⁻¹ as (replications, checkpoints, 2, d, d), with NaN where undefined.
        relative_changes: The mean of ‖(Pₜ − Pₜ₋₁)v‖/‖Pₜv‖ over the steps in (n/2, n] for a fixed vector v, as
            (replications, checkpoints); None if the rule was probed only at checkpoints.
        linear: Whether each tested direction was Pₜgₜ, as the theorem requires.
        rounding_tolerance: The largest relative change of Pₜ that is attributed to rounding.
    """

    inverses: FloatArray
    relative_changes: FloatArray | None
    is_linear: bool
    rounding_tolerance: float = FLOAT64_TOLERANCE

    def __iter__(self) -> Iterator[FloatArray]:
        return iter(self.inverses)

    def compute_contraction_rates(self, population: Population) -> FloatArray | None:
        """Return the ascending eigenvalues of the mean PₙH at the last checkpoint.

        Return None unless the rule is linear, Pₙ⁻¹ is finite and all the eigenvalues are positive.
        """
        m = population.inverse_hessian @ self.inverses[:, -1, 0]
        if not (self.is_linear and np.isfinite(m).all()):
            return None
        eigenvalues = np.sort(np.linalg.eigvals(np.linalg.pinv(m).mean(axis=0)).real)
        return eigenvalues if eigenvalues[0] > 0 else None
