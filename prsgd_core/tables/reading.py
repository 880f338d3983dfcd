"""Detects a file's format from its signature, and reads it as a `Sheet`."""

import io
from pathlib import Path

from prsgd_core.settings import SettingsError
from prsgd_core.tables.parquet_file import read_parquet
from prsgd_core.tables.sheet import Sheet, TableLimits, check_limit
from prsgd_core.tables.text_file import read_text
from prsgd_core.tables.workbook import read_xls, read_xlsx

__all__ = ["Sheet", "TableLimits", "read_sheet"]

_SIGNATURE_LENGTH = 4
_PARQUET_SIGNATURES = (b"PAR1", b"PARE")
_WORKBOOK_READERS = {b"PK\3\4": read_xlsx, b"\xd0\xcf\x11\xe0": read_xls}
_WORKBOOK_ERROR_MESSAGE = (
    "The workbook is damaged or password-protected; "
    "open it in a spreadsheet and save a copy as .xlsx, without a password."
)
_PARQUET_ERROR_MESSAGE = "The Parquet file is damaged or encrypted; copy or export it again."


def read_sheet(
    source: bytes | Path,
    limits: TableLimits,
    response: str = "",
    sheet: str | None = None,
    encoding: str | None = None,
) -> Sheet:
    """Read a text, Excel or Parquet file. `response`, if given, disambiguates the sheet and the header."""
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        check_limit(file.seek(0, io.SEEK_END), limits.file_bytes, "bytes")
        file.seek(0)
        signature = file.read(_SIGNATURE_LENGTH)
        file.seek(0)
        is_parquet = signature in _PARQUET_SIGNATURES
        if not is_parquet and signature not in _WORKBOOK_READERS:
            return read_text(file, limits, response, encoding)
        try:
            if is_parquet:
                return read_parquet(file, limits)
            return _WORKBOOK_READERS[signature](file, limits, response, sheet)
        except SettingsError, MemoryError:
            raise
        except Exception as error:  # The libraries raise many exception types for a damaged file.
            raise SettingsError(_PARQUET_ERROR_MESSAGE if is_parquet else _WORKBOOK_ERROR_MESSAGE) from error
