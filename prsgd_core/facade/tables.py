"""The reading of uploaded tables."""

from prsgd_core.tables.notes import format_values
from prsgd_core.tables.reading import TableLimits, read_sheet
from prsgd_core.tables.sheet import DecimalMark, Sheet
from prsgd_core.tables.text_file import EncodingError
from prsgd_core.tables.type_inference import find_response_candidates, get_column_names
from prsgd_core.tables.workbook import SheetError

__all__ = [
    "DecimalMark",
    "EncodingError",
    "Sheet",
    "SheetError",
    "TableLimits",
    "find_response_candidates",
    "format_values",
    "get_column_names",
    "read_sheet",
]
