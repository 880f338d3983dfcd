"""Declared categories: pandas categoricals, Arrow dictionaries, and their Parquet forms."""

import numpy as np
import pandas as pd
import pyarrow as pa

from prsgd_core.tables.header import format_cell, normalize_name
from prsgd_core.typing import FloatArray


def is_categorical(dtype: object) -> bool:
    """Return whether `dtype` is a pandas categorical or an Arrow dictionary."""
    if isinstance(dtype, pd.ArrowDtype):
        return bool(pa.types.is_dictionary(dtype.pyarrow_dtype))
    return isinstance(dtype, pd.CategoricalDtype)


def _format_labels(categories: pd.Index) -> list[str]:
    """Return a distinct label per category, normalized like other text unless that would merge two."""
    if categories.dtype.kind == "f":  # As a Python float, a float32 0.1 would have 17 digits.
        raw_labels = [str(value).removesuffix(".0") for value in categories.to_numpy()]
    else:
        raw_labels = [format_cell(category) for category in categories]
    for labels in ([normalize_name(label).lower() for label in raw_labels], raw_labels):
        if len(set(labels)) == len(labels):
            return labels
    return [repr(category) for category in categories]


def encode_categories(cells: pd.Series) -> tuple[FloatArray, list[str]]:
    """Return each row's level index (NaN if null or blank) and the used levels' labels, in declared order."""
    if isinstance(cells.dtype, pd.ArrowDtype):
        cells = pa.chunked_array(pa.array(cells)).to_pandas()
    categorical = cells.array.remove_unused_categories()
    blanks = [
        value for value in categorical.categories if isinstance(value, str) and not normalize_name(value)
    ]
    if blanks:
        categorical = categorical.set_categories(categorical.categories.drop(blanks))
    return np.where(categorical.codes < 0, np.nan, categorical.codes), _format_labels(categorical.categories)
