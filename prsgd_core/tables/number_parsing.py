"""Parses localized numbers: either decimal mark, thousands separators, and a unit or currency."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prsgd_core.tables.sheet import DecimalMark
from prsgd_core.typing import FloatArray

WHITESPACE = " \t\r\n\u00a0\u202f\u2009\u200b\ufeff"
MISSING_MARKERS = ["", "na", "n/a", "nan", "null", "?", "-", "--", "–", "—", "."]
# The minimum fraction of a column's values that must be numbers for the column to be certainly numeric.
NUMERIC_FRACTION = 0.9
_UNIT_SAMPLE_SIZE = 100
_MAX_NUMBER_LENGTH = 50
# Spreadsheet error values in any language: #N/A, #NV, #DIV/0!, #SAKNAS!, #NAME?, and LibreOffice's Err:502.
_SPREADSHEET_ERROR_PATTERN = (
    r"^(#(nv|yok|puuttuu|hiányzik|\pL[/.]\pL\.?|\pL[\pL\d/._ ¡¿]*[!?]|[¡¿]\S+)|\pL+ ?:5\d\d)$"
)
_CURRENCY_PATTERN = r"(?:[a-z]{0,2}[$€£¥₹₽₩₺₪]|chf|s?fr\.?|kr\.?|sek|nok|dkk|eur|usd|gbp|pln|zł|kč)"
_NUMBER_WITH_UNIT = re.compile(
    rf"[-+(]? ?(?:(?P<prefix>{_CURRENCY_PATTERN}|%) ?)?[-+(]?[\d.,' ’]*\d(?:e[-+]?\d+)?[.,]? ?"
    rf"(?P<suffix>{_CURRENCY_PATTERN}|%|(?:[^\W\d]|[°‰])(?:[^\W\d]|[/.]){{0,11}}(?:(?<=m)[23])?)?[-)]?",
    re.IGNORECASE,
)
# The mark that is not the decimal mark may group thousands. Indian grouping is by two digits above 1,000.
_NUMBER_TEMPLATE = (
    r"^[-+]?((\d+|[1-9]\d{0,2}([GROUP' ’]\d{3})+|[1-9]\d?(,\d\d)+GROUP\d{3})(MARK\d*)?|MARK\d+)"
    r"([eE][-+]?\d+)?$"
)
_NUMBER_PATTERNS: dict[DecimalMark, str] = {
    ".": _NUMBER_TEMPLATE.replace("MARK", r"\.").replace("GROUP", ","),
    ",": _NUMBER_TEMPLATE.replace("MARK", ",").replace("GROUP", r"\."),
}
_UNFORMATTED_NUMBER_PATTERN = r"^[-+]?\d*[.,]?\d+([eE][-+]?\d+)?$"


def match_regex(strings: pa.Array, pattern: str) -> np.ndarray:
    """Return a mask of the strings that contain a match of `pattern`."""
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)


def _is_ascii(strings: pa.Array) -> bool:
    return bool(pc.all(pc.string_is_ascii(strings), min_count=0).as_py())


def normalize_strings(strings: pa.Array) -> pa.Array:
    """Apply Unicode NFKC normalization, and strip surrounding whitespace."""
    if not _is_ascii(strings):
        strings = pc.utf8_normalize(strings, "NFKC")
    return pc.utf8_trim(strings, WHITESPACE)


def match_missing_markers(strings: pa.Array) -> np.ndarray:
    """Return a mask of the missing-value markers. In a column that contains "+", a dash is a value."""
    lowercase = pc.utf8_lower(strings)
    has_plus = pc.index(lowercase, pa.scalar("+", lowercase.type)).as_py() >= 0
    markers = [marker for marker in MISSING_MARKERS if not (has_plus and marker in ("-", "--", "–"))]
    is_marker = pc.is_in(lowercase, pa.array(markers)).to_numpy(zero_copy_only=False)
    return is_marker | match_regex(lowercase, _SPREADSHEET_ERROR_PATTERN)


def _is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY_PATTERN, unit, re.IGNORECASE))


def _detect_unit(sample: list[str]) -> str:
    """Return the most common currency in `sample`, or else its most common unit, which may be ""."""
    matches = (
        _NUMBER_WITH_UNIT.fullmatch(re.sub(r"[.,:]-+", "", value))
        for value in sample
        if len(value) < _MAX_NUMBER_LENGTH
    )
    unit_counts = Counter(match["prefix"] or match["suffix"] or "" for match in matches if match)
    units = [unit for unit, _ in unit_counts.most_common()]
    return next(filter(_is_currency, units), units[0] if units else "")


class NumberParser:
    """Determines which of a column's distinct strings are numbers under each decimal mark.

    `has_typed_numbers` means that other cells of the column have a numeric type, and so no unit.
    """

    def __init__(self, strings: pa.Array, has_typed_numbers: bool = False) -> None:
        if not _is_ascii(strings):
            strings = pc.replace_substring_regex(strings, "[−–‐]", "-")
        unit = _detect_unit(strings[:: len(strings) // _UNIT_SAMPLE_SIZE + 1].to_pylist())
        self.unit = unit if _is_currency(unit) or unit == "%" or not has_typed_numbers else ""
        has_valid_unit = np.ones(len(strings), bool)
        if self.unit:
            symbol = re.escape(self.unit)
            if not _is_currency(unit):
                has_valid_unit = match_regex(strings, f"{symbol}|^0$")
            # Accounting formats show zero as a dash next to the currency symbol.
            strings = pc.replace_substring_regex(strings, rf"^({symbol} *-+|-+ *{symbol})$", "0")
            strings = pc.replace_substring_regex(
                strings, rf"^([-+(]?) *{symbol} *| *{symbol}([-)]?)$", r"\1\2"
            )
        if match_regex(strings, r"[-)]$").any():
            strings = pc.replace_substring_regex(strings, r"(\d)[.,:]-+$", r"\1")  # "12.-" is 12.
            strings = pc.replace_substring_regex(strings, r"^\((.*)\)$|^(.*)-$", r"-\1\2")  # "(12)" is -12.
        self.stripped = strings
        self.is_valid_with = {
            mark: has_valid_unit & match_regex(strings, pattern) for mark, pattern in _NUMBER_PATTERNS.items()
        }
        self.is_number = self.is_valid_with["."] | self.is_valid_with[","]
        # The decimal marks under which all of the numbers are valid.
        self.consistent_marks = [
            mark for mark, is_valid in self.is_valid_with.items() if is_valid[self.is_number].all()
        ]

    @property
    def is_ambiguous(self) -> np.ndarray:
        """A mask of the strings, such as "1.215", whose value depends on an undetermined decimal mark."""
        return self.is_number & match_regex(self.stripped, "[.,]") & (len(self.consistent_marks) == 2)

    def parse_values(self, mark: DecimalMark) -> FloatArray:
        """Return each string's value under the decimal `mark`, or NaN if it is not a number."""
        is_valid = self.is_valid_with[mark]
        digits = pc.replace_substring(self.stripped.filter(is_valid), "," if mark == "." else ".", "")
        if mark == ",":
            digits = pc.replace_substring(digits, ",", ".")
        if match_regex(digits, "[' ’+]").any():
            digits = pc.replace_substring_regex(digits, "[' ’+]", "")
        values = np.full(len(self.stripped), np.nan)
        values[is_valid] = digits.cast(pa.float64()).to_numpy()
        return values / 100 if self.unit == "%" else values


def detect_numeric_columns(
    sample_columns: Sequence[Sequence[str]], separator: str
) -> tuple[DecimalMark | None, set[int]]:
    """Return the sample's only decimal mark, if any, and the indices of columns that pandas may convert."""
    marks: set[DecimalMark] = set()
    integer_indices, fractional_indices = set(), set()
    for index, cells in enumerate(sample_columns):
        strings = pa.array([cell for cell in cells if cell not in ("", "NA")], pa.string())
        parser = NumberParser(normalize_strings(strings))
        if len(parser.consistent_marks) == 1 and parser.is_number.mean() >= NUMERIC_FRACTION:
            marks.update(parser.consistent_marks)
        is_unformatted = len(strings) > 0 and match_regex(strings, _UNFORMATTED_NUMBER_PATTERN).all()
        if is_unformatted and parser.consistent_marks and not parser.is_ambiguous.any():
            if match_regex(strings, "[.,]").any():
                fractional_indices.add(index)
            else:
                integer_indices.add(index)
    # In a comma-separated file "1,2" may be a list, so it stays text until `decimal` is applied.
    if len(marks) != 1 or separator in marks:
        return None, integer_indices
    return marks.pop(), integer_indices | fractional_indices
