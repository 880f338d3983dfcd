"""The random scaling of Lee, Liao, Seo and Shin."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
lazy from scipy.integrate import quad  # Eager imports would add 0.17 s to every process start.
lazy from scipy.optimize import brentq

from prsgd_core.intervals.interval import Interval, TrajectorySpec
from prsgd_core.intervals.running_means import build_running_means_observer
from prsgd_core.kernel.block import Observer

_MIN_QUANTILE = 1e-3


@lru_cache(maxsize=64)
def _solve_quantile(level: float) -> float:
    """Return the q at which (2/π)∫√(s/sinh s) dθ, with s = q/sin θ, is 1 − level."""

    def compute_integrand(angle: float, q: float) -> float:
        s = q / np.sin(angle)
        return float(np.sqrt(2 * s * np.exp(-s) / -np.expm1(-2 * s)))

    def compute_tail_excess(q: float) -> float:
        return 2 / np.pi * quad(compute_integrand, 0, np.pi / 2, args=(q,), epsabs=0)[0] - (1 - level)

    if compute_tail_excess(_MIN_QUANTILE) <= 0:
        return _MIN_QUANTILE
    return float(brentq(compute_tail_excess, _MIN_QUANTILE, 100))


@dataclass(frozen=True)
class RandomScaling(Interval):
    """V̂ = n⁻² Σₛ s²(x̄ₛ − x̄ₙ)². Its limit is random, so the quantile is not normal."""

    def build_observer(self, trajectory: TrajectorySpec) -> Observer:
        return build_running_means_observer(trajectory.d)

    def compute_quantile(self, level: float) -> float:
        return _solve_quantile(level)
