"""The pickle format: one versioned record of arrays and builtins.

The record's keys and array shapes are the format, and changing them requires a new FORMAT_VERSION. The
attribute paths are free to change.
"""

from functools import reduce
from typing import Any

import numpy as np

from prsgd_core.online.sampling import LeverageSample, SystematicSample
from prsgd_core.online.state import StreamState

FORMAT_VERSION = 1

# Record key: attribute path from StreamState.
_COMMON_PATHS = {
    "row_count": "row_count",
    "block": "block",
    "pending_count": "pending_count",
    "centers": "centers",
    "scales": "scales",
    "retained_rows": "retained_buffer",
    "retained_count": "retained_count",
    "priorities": "priorities",
    "priority_threshold": "priority_threshold",
    "whitener": "whitener",
    "iterates": "iterates",
    "bulk_counts": "bulk_counts",
    "update_count": "update_count",
    "next_update_row": "next_update_row",
    "bulk_hessian_sum": "bulk.hessian_sum",
    "bulk_gradient_outer_sum": "bulk.gradient_outer_sum",
    "bulk_gradient_sum": "bulk.gradient_sum",
    "bulk_hessian_iterate_sum": "bulk.hessian_iterate_sum",
    "bulk_iterate_sum": "bulk.iterate_sum",
    "bulk_row_count": "bulk.row_count",
    "evicted_hessian_sum": "evicted.hessian_sum",
    "evicted_gradient_outer_sum": "evicted.gradient_outer_sum",
    "evicted_gradient_sum": "evicted.gradient_sum",
    "evicted_hessian_iterate_sum": "evicted.hessian_iterate_sum",
    "evicted_iterate_sum": "evicted.iterate_sum",
    "evicted_row_count": "evicted.row_count",
    "drift_segment_sums": "drift_detector.segment_sums",
    "drift_segment_sizes": "drift_detector.segment_sizes",
    "drift_square_sums": "drift_detector.square_sums",
    "drift_constant_prefix_sizes": "drift_detector.constant_prefix_sizes",
    "drift_block_count": "drift_detector.block_count",
    "drift_blocks_per_segment": "drift_detector.blocks_per_segment",
    "sample_rows": "sample.buffer",
    "sample_count": "sample.count",
}
_SAMPLE_PATHS = {
    SystematicSample: {"sample_offered_count": "sample.offered_count", "sample_stride": "sample.stride"},
    LeverageSample: {"sample_draw_count": "sample.draw_count", "sample_threshold": "sample.threshold"},
}


def serialize_state(state: StreamState) -> dict[str, Any]:
    """Return the state's arrays and scalars by record key."""
    return {key: getattr(owner, name) for key, (owner, name) in _resolve_paths(state).items()}


def deserialize_state(model: str, feature_count: int, values: dict[str, Any]) -> StreamState:
    """Return a state with copies of `values`, so its arrays are aligned and writable."""
    state = StreamState(model, feature_count)
    for key, (owner, name) in _resolve_paths(state).items():
        if isinstance(destination := getattr(owner, name), np.ndarray):
            destination[...] = values[key]
        else:
            setattr(owner, name, values[key])
    return state


def _resolve_paths(state: StreamState) -> dict[str, tuple[object, str]]:
    """Return the object and attribute name that hold each record key's value."""
    locations: dict[str, tuple[object, str]] = {}
    for key, path in (_COMMON_PATHS | _SAMPLE_PATHS[type(state.sample)]).items():
        *parents, name = path.split(".")
        locations[key] = reduce(getattr, parents, state), name
    return locations
