"""The public class: a regression fitted in one pass."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prsgd_core.online.chunk_validation import FeatureSchema, parse_chunk
from prsgd_core.online.estimation import Estimate, compute_estimate
from prsgd_core.online.migration import migrate_record
from prsgd_core.online.serialization import FORMAT_VERSION, deserialize_state, serialize_state
from prsgd_core.online.state import StreamState
from prsgd_core.problems import TABLE_LOSSES
from prsgd_core.problems.population import INTERCEPT
from prsgd_core.settings import SettingsError, truncate_repr
from prsgd_core.statistics import compute_normal_quantile
from prsgd_core.tables.notes import format_values
from prsgd_core.typing import FloatArray


class NotFittedError(SettingsError, AttributeError):
    """No rows have been added. As in scikit-learn, `hasattr(fit, "coef_")` is then false."""


class _Stream(NamedTuple):
    state: StreamState
    schema: FeatureSchema


class OnlineRegression:
    """Fit a regression with robust (HC0) intervals in one pass over shuffled rows, in constant memory.

    It returns the corrected estimate, which is this project's derivation and is not proved, in the data's
    units. An intercept is added, and there are no hyperparameters. Invalid rows and unreliable fits
    raise `SettingsError`, which names the cause.

    Args:
        model: "linear", "logistic" for a response of 0 or 1, or "poisson" for counts.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> fit = OnlineRegression(model="linear")
        >>> for _ in range(10):
        ...     X = rng.normal(size=(10_000, 2))
        ...     fit = fit.partial_fit(X, 1 + X @ [2, -3] + rng.normal(size=10_000))
        >>> fit.coef_.round(1).tolist(), fit.summary().term.tolist()
        ([2.0, -3.0], ['(intercept)', 'x0', 'x1'])

    References:
        docs/streams.md gives the method and its limits, and docs/mathematics.md the correction.
    """

    def __init__(self, model: str = "linear") -> None:
        if not isinstance(model, str) or model not in TABLE_LOSSES:
            raise SettingsError(
                f"model = {truncate_repr(model)} is not allowed; it must be one of "
                f"{format_values(list(TABLE_LOSSES))}."
            )
        self._model = str(model)
        self._stream: _Stream | None = None
        self._cached_estimate: Estimate | None = None

    def __repr__(self) -> str:
        return f"OnlineRegression(model={self.model!r})"

    def __getstate__(self) -> dict[str, Any]:
        internal_names = ("_model", "_stream", "_cached_estimate")
        attributes = {name: value for name, value in vars(self).items() if name not in internal_names}
        record = {"version": FORMAT_VERSION, "model": self.model, "attributes": attributes, "state": None}
        if self._stream:
            record["state"] = serialize_state(self._stream.state)
            record["feature_names"], record["has_feature_names"] = self._stream.schema
        return record

    def __setstate__(self, record: dict[str, Any]) -> None:
        record = migrate_record(record)
        if record["version"] != FORMAT_VERSION:
            raise SettingsError(
                "This pickled OnlineRegression has format version "
                f"{truncate_repr(record['version'])}, and this "
                f"release reads up to version {FORMAT_VERSION}. Upgrade prsgd to load it."
            )
        OnlineRegression.__init__(self, record["model"])
        vars(self).update(record["attributes"])
        if record["state"] is not None:
            schema = FeatureSchema(record["feature_names"], record["has_feature_names"])
            self._stream = _Stream(deserialize_state(self.model, len(schema.names), record["state"]), schema)

    @property
    def model(self) -> str:
        """The model's name."""
        return self._model

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Add a chunk of any size: X is a numeric array, DataFrame or Arrow table, and y its responses.

        A rejected chunk leaves the fit unchanged.
        """
        return self._add_chunk(X, y, self._stream)

    def fit(self, X: Any, y: Any) -> Self:
        """Discard all earlier rows, and add these."""
        return self._add_chunk(X, y, None)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each term, intercept first: `term`, `estimate`, `se`, `lower` and `upper`.

        It can be called at any time, and changes no later result.
        """
        critical_value, (coefficients, covariance) = compute_normal_quantile(level), self._get_estimate()
        standard_errors = np.sqrt(np.diag(covariance))
        return pd.DataFrame(
            {
                "term": self._get_term_names(),
                "estimate": coefficients,
                "se": standard_errors,
                "lower": coefficients - critical_value * standard_errors,
                "upper": coefficients + critical_value * standard_errors,
            }
        )

    @property
    def coef_(self) -> FloatArray:
        """The features' coefficients. Like `summary`, it raises for an unreliable fit."""
        return self._get_estimate().coefficients[1:].copy()

    @property
    def intercept_(self) -> float:
        """The intercept."""
        return float(self._get_estimate().coefficients[0])

    @property
    def covariance_(self) -> pd.DataFrame:
        """The estimates' covariance matrix, labelled by term, with the intercept first."""
        term_names = self._get_term_names()
        return pd.DataFrame(self._get_estimate().covariance, term_names, term_names, copy=True)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The column names, or x0, x1, … for arrays."""
        return np.array(self._get_stream().schema.names, dtype=object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return len(self._get_stream().schema.names)

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows added."""
        return self._stream.state.row_count + self._stream.state.pending_count if self._stream else 0

    def _add_chunk(self, X: Any, y: Any, stream: _Stream | None) -> Self:
        expected_schema = stream.schema if stream else None
        features, response, schema = parse_chunk(X, y, TABLE_LOSSES[self.model], expected_schema)
        self._stream = stream or _Stream(StreamState(self.model, len(schema.names)), schema)
        self._cached_estimate = None
        self._stream.state.add_rows(features, response)
        return self

    def _get_stream(self) -> _Stream:
        if self._stream is None:
            raise NotFittedError("This OnlineRegression has no rows yet; call fit or partial_fit first.")
        return self._stream

    def _get_term_names(self) -> list[str]:
        return [INTERCEPT, *self._get_stream().schema.names]

    def _get_estimate(self) -> Estimate:
        if self._cached_estimate is None:
            state, schema = self._get_stream()
            self._cached_estimate = compute_estimate(state, schema.names)
        return self._cached_estimate
