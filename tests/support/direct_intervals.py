"""Each interval computed directly from a stored trajectory, as (centres − x*, half-widths)."""

import numpy as np
from scipy import stats


def compute_batch_means_variance(trajectory, scale, alpha):
    t = np.arange(1, len(trajectory) + 1)
    starts = np.unique(
        np.r_[1, np.floor(scale * np.arange(1.0, 5000) ** (2 / (1 - alpha))).clip(1, 1e15)]
    ).astype(int)
    start = starts[np.searchsorted(starts, t, side="right") - 1]
    sums = np.cumsum(np.insert(trajectory - trajectory.mean(axis=0), 0, 0, axis=0), axis=0)
    return ((sums[t] - sums[start - 1]) ** 2).sum(axis=0) / (t - start + 1).sum()


def compute_random_scaling_variance(trajectory):
    return (np.cumsum(trajectory - trajectory.mean(axis=0), axis=0) ** 2).sum(axis=0) / len(trajectory) ** 2


def compute_equal_batches_variance(trajectory):
    batches = np.split(trajectory, np.arange(1, 5) * len(trajectory) // 5)
    return sum(len(batch) * (batch.mean(axis=0) - trajectory.mean(axis=0)) ** 2 for batch in batches) / 4


def compute_sandwich_variance(hessians, g):
    inverse = np.linalg.inv(hessians.mean(axis=0))
    return np.einsum("rjj->rj", inverse @ np.einsum("trj,trk->rjk", g, g) @ inverse) / len(g)


def compute_corrections(reference):
    """Return R̂ and T̂."""
    x = reference.delta + reference.optimum
    inverse = np.linalg.inv(reference.hessians.mean(axis=0))
    weighted_iterate = np.einsum("rjk,trkl,trl->rj", inverse, reference.hessians, x) / len(x)
    return np.einsum("rjk,rk->rj", inverse, reference.unclipped_g.mean(axis=0)), (
        x.mean(axis=0) - weighted_iterate
    ) / 2


def _build_interval(reference, variance, quantile, shift=0):
    return reference.delta.mean(axis=0) - shift, quantile * np.sqrt(variance / len(reference.delta))


def _compute_hulc(reference):
    """Return HulC's interval at `LEVEL`, where it always uses four runs."""
    errors = np.array([reference.run_separately(k, 4).mean(axis=0) for k in range(4)])
    return (errors.max(axis=0) + errors.min(axis=0)) / 2, np.ptp(errors, axis=0) / 2


LEVEL = 0.875
NORMAL_QUANTILE = stats.norm.isf(1 / 16)
INTERVALS = {
    "plugin": lambda reference: _build_interval(
        reference, compute_sandwich_variance(reference.hessians, reference.g), NORMAL_QUANTILE
    ),
    "batch_means": lambda reference: _build_interval(
        reference,
        compute_batch_means_variance(reference.delta, reference.batch_scale, reference.alpha),
        NORMAL_QUANTILE,
    ),
    "random_scaling": lambda reference: _build_interval(
        reference, compute_random_scaling_variance(reference.delta), reference.scaling_quantile
    ),
    "corrected": lambda reference: _build_interval(
        reference,
        compute_sandwich_variance(reference.hessians, reference.unclipped_g),
        NORMAL_QUANTILE,
        sum(compute_corrections(reference)),
    ),
    "equal_batches": lambda reference: _build_interval(
        reference, compute_equal_batches_variance(reference.delta), stats.t.isf(1 / 16, 4)
    ),
    "hulc": _compute_hulc,
}
