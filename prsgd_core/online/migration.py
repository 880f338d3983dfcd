"""Conversion of unversioned pickles, which hold instances of internal classes, to the versioned record.

Importing this module registers it under the module names in those pickles. `pickle.load` resolves
OnlineRegression first, so the names exist before it needs them. No real module may take those names.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

from prsgd_core.online.sampling import LeverageSample
from prsgd_core.online.serialization import deserialize_state, serialize_state
from prsgd_core.online.state import StreamState
from prsgd_core.problems import TABLE_LOSSES
from prsgd_core.typing import FloatArray

for _module_name in ("chunks", "estimate", "order", "stream", "sums"):
    sys.modules[f"prsgd_core.online.{_module_name}"] = sys.modules[__name__]


class _LegacyObject:
    """Receives a pickled instance's attributes."""


Order = Sample = Stream = Sums = _LegacyObject


class Columns(NamedTuple):
    names: list[str]
    has_names: bool


class Estimate(NamedTuple):
    coefficients: FloatArray
    covariance: FloatArray


def migrate_record(record: dict[str, Any]) -> dict[str, Any]:
    """Convert an unversioned pickle's `__dict__` to version 1, and return any other record unchanged."""
    if "_state" not in record:
        return record
    attributes = dict(record)
    model, legacy_state = attributes.pop("_model"), attributes.pop("_state")
    del attributes["_estimate"]  # A cache.
    record = {"version": 1, "model": model, "attributes": attributes, "state": None}
    if legacy_state is not None:
        stream, columns = legacy_state
        values = _convert_stream(stream)
        if TABLE_LOSSES[model].is_quadratic:
            empty_sample = {"sample_rows": 0.0, "sample_count": 0, "sample_draw_count": 0}
            empty_sample["sample_threshold"] = LeverageSample.INITIAL_THRESHOLD
            state = deserialize_state(model, len(columns.names), values | empty_sample)
            _fill_leverage_sample(state, stream.sample)
            values = serialize_state(state)
        record |= {"state": values, "feature_names": columns.names, "has_feature_names": columns.has_names}
    return record


def _convert_stream(stream: Any) -> dict[str, Any]:
    values = {
        "row_count": stream.rows,
        "block": stream.block,
        "pending_count": stream.waiting,
        "centers": stream.centres,
        "scales": stream.scales,
        "retained_rows": stream.held,
        "retained_count": stream.held_count,
        "priorities": stream.doubts,
        "priority_threshold": stream.most_doubt,
        "whitener": stream.whitener,
        "iterates": stream.path,
        "bulk_counts": stream.path_counts,
        "update_count": stream.steps,
        "next_update_row": stream.next_step,
        "drift_segment_sums": stream.order.sums,
        "drift_segment_sizes": stream.order.counts,
        "drift_square_sums": stream.order.squares,
        "drift_constant_prefix_sizes": stream.order.openings,
        "drift_block_count": stream.order.blocks,
        "drift_blocks_per_segment": stream.order.blocks_a_stretch,
        "sample_rows": stream.sample.rows,
        "sample_count": stream.sample.count,
        "sample_offered_count": stream.sample.offered,
        "sample_stride": stream.sample.stride,
    }
    for prefix, sums in (("bulk", stream.ordinary), ("evicted", stream.released)):
        values |= {
            f"{prefix}_hessian_sum": sums.hessians,
            f"{prefix}_gradient_outer_sum": sums.squares,
            f"{prefix}_gradient_sum": sums.gradients,
            f"{prefix}_hessian_iterate_sum": sums.products,
            f"{prefix}_iterate_sum": sums.iterates,
            f"{prefix}_row_count": sums.count,
        }
    return values


def _fill_leverage_sample(state: StreamState, evicted_sample: Any) -> None:
    """Represent a linear model's accumulated rows, of which only the evicted ones were sampled."""

    def offer_rows(rows: FloatArray, linear_predictors: FloatArray, weight: float) -> None:
        assert isinstance(state.sample, LeverageSample)
        leverages = ((state.whitener @ rows[:-1]) ** 2).sum(axis=0)
        state.sample.offer_rows(rows, linear_predictors, leverages, weight)

    entries = evicted_sample.rows[:, : evicted_sample.count]
    offer_rows(entries[:-1], entries[-1], float(evicted_sample.stride))
    if state.bulk.row_count:
        # The initial rows represent the bulk, each with its mean squared residual over the iterates.
        rows = state.initial_bulk_rows
        mean_squares = state.bulk_counts @ (state.iterates @ rows[:-1] - rows[-1]) ** 2 / state.bulk.row_count
        offer_rows(rows, rows[-1] + np.sqrt(mean_squares), state.bulk.row_count / rows.shape[1])
