"""Conversion and validation of a chunk, completed before any of its rows is used."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from prsgd_core.problems.loss import Loss
from prsgd_core.settings import SettingsError, truncate_repr
from prsgd_core.tables.notes import format_values
from prsgd_core.typing import FloatArray

_MAX_MAGNITUDE = 1e60  # Σgₜgₜᵀ holds fourth powers, which must not overflow.
_NUMERIC_OBJECT_TYPES = ("boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float")


class FeatureSchema(NamedTuple):
    """The feature names, which are x0, x1, … unless `has_names`."""

    names: list[str]
    has_names: bool


def parse_chunk(
    X: Any, y: Any, loss: Loss, expected_schema: FeatureSchema | None
) -> tuple[FloatArray, FloatArray, FeatureSchema]:
    """Return the features and the response as floats, and the schema, which must be `expected_schema`."""
    feature_table, response_table = _convert_container(X, "X"), _convert_container(y, "y")
    _validate_shapes(feature_table.shape, response_table.shape)
    if isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame):
        _validate_index(X.index, y.index)
    labels = getattr(feature_table if isinstance(feature_table, pd.DataFrame) else X, "columns", None)
    names = [f"x{j}" for j in range(feature_table.shape[1])] if labels is None else list(map(str, labels))
    schema = FeatureSchema(names, has_names=labels is not None)
    _validate_schema(schema, expected_schema)
    features = _convert_to_floats(feature_table, [f"The column {truncate_repr(name)}" for name in names])
    if response_table.ndim == 1:
        is_series = isinstance(response_table, pd.Series)
        response_table = response_table.to_frame() if is_series else response_table[:, None]
    response = _convert_to_floats(response_table, ["The response"])[:, 0]
    _validate_response(response, loss)
    return features, response, schema


def _convert_container(data: Any, parameter: str) -> Any:
    """Return a DataFrame, Series or ndarray. np.asarray alone would turn dates and categories to numbers."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return data
    if isinstance(data, pd.CategoricalIndex | pd.api.extensions.ExtensionArray):
        return pd.Series(data)
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        return _convert_arrow(data, parameter)
    if hasattr(data, "toarray"):
        raise SettingsError(f"{parameter} is sparse; pass each chunk as {parameter}.toarray().")
    if isinstance(data, np.ma.MaskedArray) and data.dtype.kind in "biufO":
        return np.ma.filled(data.astype(float), np.nan)
    try:
        return np.asarray(data)
    except ValueError:
        raise SettingsError(f"The rows of {parameter} must all have the same length.") from None


def _convert_arrow(data: Any, parameter: str) -> Any:
    """Read a table or column through the Arrow PyCapsule interface, which Polars also implements."""
    try:
        array = pa.chunked_array(data)
    except pa.ArrowInvalid as error:
        raise SettingsError(
            f"{parameter} cannot be read as Arrow data: {error}. Cast its columns to 64-bit floats."
        ) from None
    if not pa.types.is_struct(array.type):
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    table = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, array.flatten()))))
    return table.set_axis(array.type.names, axis="columns")


def _validate_shapes(feature_shape: tuple[int, ...], response_shape: tuple[int, ...]) -> None:
    if len(feature_shape) != 2 or not feature_shape[1]:
        raise SettingsError(
            f"X has shape {feature_shape}; it must have shape (n_samples, n_features). "
            "For one feature use X.reshape(-1, 1), and for one row X.reshape(1, -1)."
        )
    row_count = feature_shape[0]
    if response_shape not in ((row_count,), (row_count, 1)):
        raise SettingsError(
            f"y has shape {response_shape}; it must have one value for each of X's {row_count:,} rows."
        )


def _validate_index(feature_index: pd.Index, response_index: pd.Index) -> None:
    if not feature_index.equals(response_index) and feature_index.isin(response_index).all():
        raise SettingsError(
            "X and y have the same index in different orders, as if only one was shuffled. "
            "Pass y.loc[X.index], or y.to_numpy() to pair them by position."
        )


def _validate_schema(schema: FeatureSchema, expected: FeatureSchema | None) -> None:
    names = schema.names
    if len(set(names)) < len(names):
        duplicates = sorted({name for name in names if names.count(name) > 1})
        raise SettingsError(f"X has more than one column named {format_values(duplicates)}; rename them.")
    if expected is None or schema == expected:
        return
    if schema.has_names != expected.has_names:
        difference = "they now have names" if schema.has_names else "they no longer have names"
    elif not schema.has_names:
        difference = f"there are {len(names)}, not {len(expected.names)}"
    else:
        changes = []
        if missing_names := [name for name in expected.names if name not in names]:
            changes.append(f"missing {format_values(missing_names)}")
        if new_names := [name for name in names if name not in expected.names]:
            changes.append(f"new {format_values(new_names)}")
        difference = "; ".join(changes) or "they are in another order"
    raise SettingsError(
        f"The columns of X have changed: {difference}. Every chunk must have the first chunk's columns, "
        f"in the same order: {format_values(expected.names)}."
    )


def _convert_to_floats(table: Any, labels: list[str]) -> FloatArray:
    """Return the table as finite floats, without a copy if it already is."""
    is_frame = isinstance(table, pd.DataFrame)
    for j, dtype in enumerate(table.dtypes if is_frame else [table.dtype] * len(labels)):
        if dtype.kind not in "biuf" and len(table):
            _validate_numeric(table.iloc[:, j] if is_frame else table[:, j], labels[j])
    if not is_frame and table.dtype.kind == "O":
        table = np.where(pd.isna(table), np.nan, table)
    values = table.to_numpy(float, na_value=np.nan) if is_frame else np.asarray(table, float)
    flat_values = values.ravel("K")
    with np.errstate(over="ignore", invalid="ignore"):
        is_bounded = flat_values @ flat_values < _MAX_MAGNITUDE**2  # Also false for NaN and infinity.
    if not is_bounded and len(invalid_cells := np.argwhere(~(abs(values) < _MAX_MAGNITUDE))):
        i, j = invalid_cells[0]
        description = "missing (NaN)" if np.isnan(values[i, j]) else f"{values[i, j]:g}, which is too large,"
        raise SettingsError(
            f"{labels[j]} is {description} at position {i:,} of this chunk. Drop or impute such rows."
        )
    return values


def _validate_numeric(column: Any, label: str) -> None:
    """Accept only decimals and Python numbers. A category is a label even if its values are integers."""
    if isinstance(column.dtype, pd.ArrowDtype):
        arrow_type = column.dtype.pyarrow_dtype
        type_name = "decimal" if pa.types.is_decimal(arrow_type) else str(arrow_type)
    else:
        type_name = pd.api.types.infer_dtype(column)
    if type_name not in _NUMERIC_OBJECT_TYPES:
        raise SettingsError(
            f"{label} is not numeric: its type is {type_name}. Convert it to numbers, or encode it as "
            "indicators, with the same levels in every chunk."
        )


def _validate_response(y: FloatArray, loss: Loss) -> None:
    if loss.response == "number":
        return
    if loss.response == "class":
        is_invalid, allowed_values = (y != 0) & (y != 1), "0 or 1"
    else:
        is_invalid, allowed_values = y < 0, "at least 0"
    if is_invalid.any():
        index = is_invalid.argmax()
        raise SettingsError(
            f"The response is {y[index]:g} at position {index:,} of this chunk; "
            f"{loss.title} regression requires it to be {allowed_values}."
        )
