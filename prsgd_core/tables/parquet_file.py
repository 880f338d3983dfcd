"""Reads a Parquet file, with its declared categories."""

import base64
from typing import BinaryIO

import pyarrow as pa
lazy from pyarrow import parquet  # Most processes never read Parquet.

from prsgd_core.tables.notes import ExclusionReason, ImportNote, NoteKind
from prsgd_core.tables.sheet import Sheet, TableLimits, check_limit


def _check_limits(metadata: parquet.FileMetaData, limits: TableLimits) -> None:
    check_limit(metadata.num_columns, limits.columns, "columns")
    row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(index) for group in row_groups for index in range(metadata.num_columns)]
    check_limit(sum(chunk.num_values for chunk in chunks), limits.cells, "cells")
    uncompressed_bytes = sum(chunk.total_uncompressed_size for chunk in chunks)
    check_limit(uncompressed_bytes, limits.unpacked_bytes, "bytes uncompressed")


def _read_writer_schema(metadata: parquet.FileMetaData) -> pa.Schema:
    """Return the schema that the writer stored. PyArrow's own restores only dictionaries of strings."""
    if serialized := (metadata.metadata or {}).get(b"ARROW:schema"):
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(serialized)))
    return metadata.schema.to_arrow_schema()


def _find_categorical_names(schema: pa.Schema) -> set[str]:
    """Return the fields declared as dictionaries, or as categorical in pandas' metadata."""
    pandas_columns = (schema.pandas_metadata or {}).get("columns", [])
    return {field.name for field in schema if pa.types.is_dictionary(field.type)} | {
        column.get("field_name") for column in pandas_columns if column.get("pandas_type") == "categorical"
    }


def _is_polars_categorical(field: pa.Field) -> bool:
    """Return whether `field` is a Polars `Categorical`, whose dictionary is in order of appearance."""
    return any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or {})


def read_parquet(file: BinaryIO, limits: TableLimits) -> Sheet:
    """Read the columns that are not nested. A category whose order the file does not store is sorted."""
    metadata = parquet.read_metadata(file)
    _check_limits(metadata, limits)
    fields = list(metadata.schema.to_arrow_schema())
    nested_names = [field.name for field in fields if pa.types.is_nested(field.type)]
    flat_names = [field.name for field in fields if field.name not in nested_names]
    # Dictionary encoding stores a repeated long string only once.
    table = parquet.ParquetFile(file, read_dictionary=flat_names).read(flat_names)
    cells = table.to_pandas(ignore_metadata=True, split_blocks=True, self_destruct=True)

    writer_schema = _read_writer_schema(metadata)
    categorical_names = _find_categorical_names(writer_schema)
    polars_names = {field.name for field in writer_schema if _is_polars_categorical(field)}
    categorical_indices, sorted_names = set(), []
    for index, name in enumerate(cells.columns):
        if name not in categorical_names:
            continue
        categorical_indices.add(index)
        column = cells.iloc[:, index]
        if column.dtype != "category":  # Parquet stores the order of string categories only.
            cells.isetitem(index, column.astype("category"))
            sorted_names.append(name)
        elif name in polars_names:
            cells.isetitem(index, column.cat.reorder_categories(column.cat.categories.sort_values()))

    cells.columns = ["" if name.startswith("__index_level_") else name for name in cells.columns]
    cells.index += 1
    notes = []
    if nested_names:
        reason = ExclusionReason.NESTED_TYPE
        notes.append(ImportNote(NoteKind.EXCLUDED_COLUMNS, columns=tuple(nested_names), reason=reason))
    if sorted_names:
        notes.append(ImportNote(NoteKind.SORTED_CATEGORIES, columns=tuple(sorted_names)))
    return Sheet(cells, tuple(notes), limits, categorical_indices=frozenset(categorical_indices))
