"""Proposition 3.5 as stated in the paper: prescribed sequences Δₜ and Mₜ that alternate in phase."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from prsgd_core.arm import Arm
from prsgd_core.experiment import make_log_checkpoints
from prsgd_core.settings import Settings, SettingsError, inherit_field, truncate_repr
from prsgd_core.typing import FloatArray

_CHUNK_STEP_COUNT = 2**14
MAX_STEP_COUNT = 10**9


class Construction(Settings):
    """Δₜ = c_Δ(−1)ᵗt^(−α/2) and Mₜ = m₀ + c_M Σₛ₌₂ᵗ(−1)ˢs^(−β), with d = 1 and H = 1."""

    alpha: float = inherit_field(Arm, "alpha")
    beta: float = inherit_field(Arm, "beta")
    eta0: float = Field(default=1.0, gt=0, le=10**6, title="η₀", description="The scale of the step size.")
    c_delta: float = Field(
        default=1.0, gt=0, le=10**6, title="c_Δ", description="c_Δ, the scale of the error Δₜ."
    )
    c_m: float = Field(
        default=0.5, ge=0, le=10**6, title="c_M", description="c_M, the scale of Mₜ's changes."
    )
    m0: float = Field(default=1.0, gt=0, le=10**6, title="m₀", description="M₁, which is the minimum of Mₜ.")
    checkpoints: tuple[Annotated[int, Field(ge=1, le=MAX_STEP_COUNT)], ...] = Field(
        default=make_log_checkpoints(10**6),
        min_length=1,
        json_schema_extra={"allows": f"an increasing list of integers from 1 to {MAX_STEP_COUNT:,}"},
    )

    @model_validator(mode="after")
    def _validate_checkpoint_order(self) -> Self:
        if (np.diff(self.checkpoints) <= 0).any():
            raise SettingsError(
                f"checkpoints = {truncate_repr(list(self.checkpoints))} is not allowed; "
                "it must be strictly increasing."
            )
        return self

    def compute_errors(self, t: FloatArray) -> FloatArray:
        """Return Δₜ at each step in `t`."""
        return self.c_delta * _compute_signs(t) * t ** (-self.alpha / 2)

    def compute_increments(self, t: FloatArray) -> FloatArray:
        """Return Mₜ − Mₜ₋₁ at each step in `t`. It is 0 at t = 1."""
        return np.where(t > 1, self.c_m * _compute_signs(t) * t**-self.beta, 0.0)

    def compute_terms(self) -> pd.DataFrame:
        """Return the table that `construction` documents. Memory use does not depend on n."""
        checkpoints = np.array(self.checkpoints)
        m = _CumulativeSum(checkpoints, initial_value=self.m0)
        step_size_sum = _CumulativeSum(checkpoints)  # Σ(ηₜ⁻¹ − ηₜ₋₁⁻¹)MₜΔₜ, from t = 2.
        dynamic_sum = _CumulativeSum(checkpoints)  # Σηₜ₋₁⁻¹(Mₜ − Mₜ₋₁)Δₜ
        for offset in range(0, checkpoints[-1], _CHUNK_STEP_COUNT):
            edges = np.arange(offset, min(offset + _CHUNK_STEP_COUNT, checkpoints[-1]) + 1, dtype=float)
            t = edges[1:]
            inverse_step_sizes = edges**self.alpha / self.eta0
            errors = self.compute_errors(t)
            increments = self.compute_increments(t)
            m_values = m.add_chunk(offset, increments)
            step_size_terms = np.where(t > 1, np.diff(inverse_step_sizes) * m_values * errors, 0.0)
            step_size_sum.add_chunk(offset, step_size_terms)
            dynamic_sum.add_chunk(offset, inverse_step_sizes[:-1] * increments * errors)
        final_boundary = checkpoints**self.alpha * m.values * self.compute_errors(checkpoints + 1.0)
        sums = {
            "boundary_term": (-self.m0 * self.c_delta - final_boundary) / self.eta0,
            "step_size_term": step_size_sum.values,
            "dynamic_term": dynamic_sum.values,
        }
        terms = {name: values / np.sqrt(checkpoints) for name, values in sums.items()}
        return pd.DataFrame({"n": checkpoints, **terms, "total": sum(terms.values())})


class _CumulativeSum:
    """A cumulative sum that is computed in chunks. `values` holds it at each checkpoint."""

    def __init__(self, checkpoints: np.ndarray, initial_value: float = 0.0) -> None:
        self._checkpoints = checkpoints
        self._total = initial_value
        self.values = np.empty(len(checkpoints))

    def add_chunk(self, offset: int, terms: FloatArray) -> FloatArray:
        """Add the terms of the steps after `offset`, and return the sum at each of those steps."""
        sums = self._total + np.cumsum(terms)
        in_chunk = (self._checkpoints > offset) & (self._checkpoints <= offset + len(terms))
        self.values[in_chunk] = sums[self._checkpoints[in_chunk] - offset - 1]
        self._total = sums[-1]
        return sums


def _compute_signs(t: FloatArray) -> FloatArray:
    """Return (−1)ᵗ."""
    return np.asarray(1.0 - 2 * (t.astype(np.int64) & 1))


def construction(
    alpha: float = 0.7, beta: float = 0.6, checkpoints: Sequence[int] | None = None, **constants: float
) -> pd.DataFrame:
    """Compute Proposition 3.5 as written: √n times the terms Bₙ, Sₙ and Dₙ of Rₙ, signed, and their total.

    Args:
        alpha: The step sizes' decay exponent.
        beta: The stabilization rate of Mₜ.
        checkpoints: The values of n. Bₙ flips sign with n's parity, so the defaults, up to 10⁶, are even.
        constants: `eta0`, `c_delta` and `m0`, all 1 by default, and `c_m`, 0.5.

    Example:
        >>> round(float(construction(alpha=0.7, beta=0.6, checkpoints=[10**6]).total[0]), 4)
        21.2292

    References:
        An and Huo, arXiv:2604.23498, supplement A.6.
    """
    fields: dict[str, object] = {"alpha": alpha, "beta": beta, **constants}
    if checkpoints is not None:
        fields["checkpoints"] = checkpoints
    return Construction.from_dict(fields).compute_terms()
