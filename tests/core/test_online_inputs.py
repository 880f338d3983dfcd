"""OnlineRegression accepts numeric columns from pandas, Polars and Arrow, and rejects all others."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from prsgd_core import OnlineRegression, SettingsError

ROW_COUNT = 200
CODES = np.arange(ROW_COUNT, dtype=np.int32) % 3
FEATURE, RESPONSE = np.random.default_rng(0).standard_normal((2, ROW_COUNT))
NON_NUMERIC_ARRAYS = {
    "date": pa.array(CODES).cast(pa.date32()),
    "time": pa.array(CODES.astype(np.int64)).cast(pa.time64("us")),
    "timestamp": pa.array(CODES.astype(np.int64)).cast(pa.timestamp("us", "UTC")),
    "duration": pa.array(CODES.astype(np.int64)).cast(pa.duration("us")),
    "dictionary": pa.array(CODES.astype(str)).dictionary_encode(),
    "string": pa.array(CODES.astype(str)),
    "list": pa.array(CODES[:, None].tolist()),
}
TABLE_CONVERTERS = {
    "arrow_table": lambda table: table,
    "arrow_batch": lambda table: table.to_batches()[0],
    "polars": pl.from_arrow,
    "pandas_arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas": lambda table: table.to_pandas(),
}
INTEGER_DICTIONARY = pa.array(CODES).dictionary_encode()
CATEGORICAL_COLUMNS = {
    "arrow_array": INTEGER_DICTIONARY,
    "arrow_chunked_array": pa.chunked_array([INTEGER_DICTIONARY]),
    "polars_categorical": pl.Series(CODES.astype(str), dtype=pl.Categorical),
    "polars_enum": pl.Series(CODES.astype(str), dtype=pl.Enum(["0", "1", "2"])),
    "pandas_series": pd.Series(CODES, dtype="category"),
    "pandas_categorical": pd.Categorical(CODES),
    "pandas_index": pd.CategoricalIndex(CODES),
    "pandas_arrow": pd.Series(pd.arrays.ArrowExtensionArray(INTEGER_DICTIONARY)),
}


@pytest.mark.parametrize("library", TABLE_CONVERTERS)
@pytest.mark.parametrize("type_name", NON_NUMERIC_ARRAYS)
def test_non_numeric_column_is_rejected(library, type_name):
    table = TABLE_CONVERTERS[library](pa.table({"x": FEATURE, "other": NON_NUMERIC_ARRAYS[type_name]}))
    with pytest.raises(SettingsError, match="'other' is not numeric"):
        OnlineRegression().fit(table, RESPONSE)


@pytest.mark.parametrize("library", ["arrow_table", "arrow_batch", "pandas_arrow", "pandas"])
def test_integer_dictionary_column_is_rejected(library):
    table = TABLE_CONVERTERS[library](pa.table({"x": FEATURE, "other": INTEGER_DICTIONARY}))
    with pytest.raises(SettingsError, match="'other' is not numeric"):
        OnlineRegression().fit(table, RESPONSE)


@pytest.mark.parametrize("name", [*CATEGORICAL_COLUMNS, *NON_NUMERIC_ARRAYS])
def test_non_numeric_response_is_rejected(name):
    with pytest.raises(SettingsError, match="response is not numeric"):
        OnlineRegression().fit(FEATURE[:, None], (CATEGORICAL_COLUMNS | NON_NUMERIC_ARRAYS)[name])


@pytest.mark.parametrize("library", TABLE_CONVERTERS)
def test_numeric_columns_give_the_same_fit_as_floats(library):
    decimals = [Decimal(index % 7) / 4 for index in range(ROW_COUNT)]
    columns = {"float": FEATURE, "integer": CODES, "boolean": CODES == 1, "decimal": decimals}
    expected = OnlineRegression().fit(pd.DataFrame(columns).astype(float), RESPONSE).summary()
    table = TABLE_CONVERTERS[library](pa.table(columns))
    for y in (pa.array(RESPONSE), pl.Series(RESPONSE), pl.DataFrame({"y": RESPONSE})):
        assert OnlineRegression().fit(table, y).summary().equals(expected)


@pytest.mark.parametrize("library", TABLE_CONVERTERS)
@pytest.mark.parametrize("arrow_type", [pa.int8(), pa.bool_(), pa.float32(), pa.decimal128(12, 2)])
def test_null_is_reported_as_missing(library, arrow_type):
    column = pa.array(CODES, mask=np.arange(ROW_COUNT) == 17).cast(arrow_type)
    with pytest.raises(SettingsError, match=r"'other' is missing .* 17 "):
        OnlineRegression().fit(TABLE_CONVERTERS[library](pa.table({"x": FEATURE, "other": column})), RESPONSE)
