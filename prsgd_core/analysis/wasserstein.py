"""The Wasserstein distance from the standardised errors to N(0, 1)."""

import numpy as np
from scipy.special import ndtr, ndtri

from prsgd_core.typing import FloatArray

_JACKKNIFE_GROUP_COUNT = 8


def _compute_normal_density(z: FloatArray) -> FloatArray:
    return np.asarray(np.exp(-z * z / 2) / np.sqrt(2 * np.pi))


def _compute_distance(sample: FloatArray) -> FloatArray:
    """Return ∫|empirical quantile − Φ⁻¹(u)| du in closed form, along the last axis of `sample`."""
    x = np.sort(sample, axis=-1)
    sample_size = sample.shape[-1]
    u = np.arange(sample_size + 1) / sample_size
    edges = ndtri(u)
    edge_densities = _compute_normal_density(edges)
    crossings = np.clip(x, edges[:-1], edges[1:])  # Where the integrand changes sign in each interval.
    integrals = (
        x * (2 * ndtr(crossings) - u[:-1] - u[1:])
        + 2 * _compute_normal_density(crossings)
        - edge_densities[:-1]
        - edge_densities[1:]
    )
    return np.asarray(integrals.sum(axis=-1))


def estimate_wasserstein(z: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the coordinates' mean empirical W₁ distance to N(0, 1), and its grouped jackknife error.

    `z` has shape (replications, checkpoints, d), and both results have shape (checkpoints,). A coordinate's
    distance times its standard deviation is a lower bound on the joint distance of Corollary 5.6.
    """
    sample = np.moveaxis(z, 0, -1)
    group_count = min(_JACKKNIFE_GROUP_COUNT, len(z))
    group_indices = np.arange(len(z)) % group_count
    leave_one_out = np.array(
        [_compute_distance(sample[..., group_indices != k]).mean(axis=-1) for k in range(group_count)]
    )
    return _compute_distance(sample).mean(axis=-1), np.sqrt((group_count - 1) * leave_one_out.var(axis=0))


def compute_wasserstein_floor(replications: int) -> float:
    """Return the mean of `estimate_wasserstein` on R exactly normal draws: ∫√(2Φ(1 − Φ)/πR) dx."""
    x = np.linspace(-9, 9, 721)
    return float(np.trapezoid(np.sqrt(2 * ndtr(x) * ndtr(-x) / (np.pi * replications)), x))
