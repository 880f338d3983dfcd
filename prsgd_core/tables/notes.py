"""Typed records of the decisions made while importing a table, and their text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from prsgd_core.settings import truncate_repr

# The most distinct values that an undeclared text column may have and still be encoded as indicators.
MAX_TEXT_LEVELS = 12
_DECIMAL_MARK_NAMES = {".": "point", ",": "comma"}


class ExclusionReason(Enum):
    """Why a column is not a feature."""

    REQUESTED = auto()
    NESTED_TYPE = auto()
    EMPTY = auto()
    IDENTIFIER = auto()
    SERIAL_DATE = auto()
    SPARSE_CATEGORY = auto()
    HIGH_CARDINALITY_TEXT = auto()
    CONSTANT = auto()
    TOO_MANY_MISSING = auto()
    CONSTANT_IN_USED_ROWS = auto()


class NoteKind(Enum):
    """What an `ImportNote` records. Each comment lists the fields that the kind sets."""

    ENCODING = auto()  # value
    SHEET = auto()  # value, other_values
    HEADER_ROW = auto()  # row_numbers
    ROW_NAMES = auto()
    MULTILINE_VALUES = auto()  # row_numbers
    SORTED_CATEGORIES = auto()  # columns
    UNIT = auto()  # columns, value
    DECIMAL_COMMAS = auto()
    OTHER_MARK_AS_TEXT = auto()  # columns, value (the file's decimal mark)
    OTHER_MARK_AS_NUMBERS = auto()  # columns, value (the file's decimal mark)
    MISSING_MARKER = auto()  # columns, value
    EXCLUDED_COLUMNS = auto()  # columns, reason
    UNNAMED_COLUMNS = auto()  # count
    ANNOTATION_ROWS = auto()  # row_numbers
    SUMMARY_ROWS = auto()  # row_numbers
    ROW_COUNTS = auto()  # count, incomplete_count
    MISSING_VALUES = auto()  # missing_counts
    SEPARATING_LEVELS = auto()  # count (of rows), terms
    POSITIVE_CLASS = auto()  # value, other_values
    REFERENCE_LEVELS = auto()  # terms
    COLLINEAR_TERMS = auto()  # terms


@dataclass(frozen=True)
class ImportNote:
    """One import decision. `kind` determines which other fields are set."""

    kind: NoteKind
    columns: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    row_numbers: tuple[int, ...] = ()
    value: str = ""
    other_values: tuple[str, ...] = ()
    count: int = 0
    incomplete_count: int = 0
    missing_counts: Mapping[str, int] = field(default_factory=dict, hash=False)
    reason: ExclusionReason | None = None


_REASON_LABELS = {
    ExclusionReason.REQUESTED: "listed in `exclude`",
    ExclusionReason.NESTED_TYPE: "lists or records",
    ExclusionReason.EMPTY: "empty",
    ExclusionReason.IDENTIFIER: "identifiers, by name and values",
    ExclusionReason.SERIAL_DATE: "dates stored as numbers",
    ExclusionReason.SPARSE_CATEGORY: "categories with fewer than two rows per level",
    ExclusionReason.HIGH_CARDINALITY_TEXT: (
        f"names, codes, dates or other text with more than {MAX_TEXT_LEVELS} values or no repeated value"
    ),
    ExclusionReason.CONSTANT: "constant",
    ExclusionReason.TOO_MANY_MISSING: "too many missing values",
    ExclusionReason.CONSTANT_IN_USED_ROWS: "constant in the rows used",
}


def format_values(values: Sequence[str | float], max_count: int = 100) -> str:
    """Format the first `max_count` values for a message, and count the rest."""
    remainder = f" and {len(values) - max_count:,} more" if len(values) > max_count else ""
    return ", ".join(map(truncate_repr, values[:max_count])) + remainder


def format_reason(reason: ExclusionReason) -> str:
    return _REASON_LABELS[reason]


def format_note(note: ImportNote) -> str:
    """Return the text of `note`. Names in backticks are `TableProblem` parameters."""
    columns, terms, rows = (
        format_values(note.columns),
        format_values(note.terms),
        format_values(note.row_numbers),
    )
    match note.kind:
        case NoteKind.ENCODING:
            hint = "" if note.value.startswith("utf") else "; if letters look wrong, set `encoding`"
            return f"The text was read as {note.value}{hint}."
        case NoteKind.SHEET:
            hint = f"; `sheet` can name {format_values(note.other_values)}" if note.other_values else ""
            return f"The sheet {note.value!r} was read{hint}."
        case NoteKind.HEADER_ROW:
            return f"The header is row {rows}; the rows above it were skipped."
        case NoteKind.ROW_NAMES:
            return "Each row has one more value than the header; the first was read as R's row name."
        case NoteKind.MULTILINE_VALUES:
            return f"A quoted value spans several lines in row {format_values(note.row_numbers, 10)}."
        case NoteKind.SORTED_CATEGORIES:
            return f"The levels of {columns} were sorted, as Parquet stores the order of string levels only."
        case NoteKind.UNIT if note.value == "%":
            return f"{columns} was read as fractions, so that 12% is 0.12."
        case NoteKind.UNIT:
            return f"{columns} was read in {note.value!r}."
        case NoteKind.DECIMAL_COMMAS:
            return "Commas in numbers were read as decimal marks."
        case NoteKind.OTHER_MARK_AS_TEXT | NoteKind.OTHER_MARK_AS_NUMBERS:
            mark_name = _DECIMAL_MARK_NAMES[note.value]
            reading = "as text" if note.kind is NoteKind.OTHER_MARK_AS_TEXT else "with its own decimal mark"
            return f"The file uses decimal {mark_name}s, but {columns} does not; it was read {reading}."
        case NoteKind.MISSING_MARKER:
            return f"{truncate_repr(note.value)} was read as missing in {columns}."
        case NoteKind.EXCLUDED_COLUMNS:
            assert note.reason is not None
            return f"Excluded ({format_reason(note.reason)}): {columns}."
        case NoteKind.UNNAMED_COLUMNS:
            return f"Unnamed columns excluded: {note.count}."
        case NoteKind.ANNOTATION_ROWS:
            return f"Skipped (text in the numeric columns): row {rows}."
        case NoteKind.SUMMARY_ROWS:
            return f"Skipped (totals or averages of the other rows): row {rows}."
        case NoteKind.ROW_COUNTS:
            return f"{note.count:,} rows used; {note.incomplete_count:,} dropped as incomplete."
        case NoteKind.MISSING_VALUES:
            counts = ", ".join(
                f"{truncate_repr(name)} ({count:,})" for name, count in note.missing_counts.items()
            )
            return f"Rows were dropped for missing values in {counts}."
        case NoteKind.SEPARATING_LEVELS:
            return (
                f"{note.count:,} of the rows were dropped, as the response is constant in their rare level, "
                f"whose coefficient would be infinite: {terms}. Set `penalty` to keep them."
            )
        case NoteKind.POSITIVE_CLASS:
            negative = format_values(note.other_values)
            return (
                f"In the response, {truncate_repr(note.value)} is 1 and {negative} is 0; "
                "`positive` sets which."
            )
        case NoteKind.REFERENCE_LEVELS:
            return f"Categorical columns were encoded as indicators, with the reference levels {terms}."
        case NoteKind.COLLINEAR_TERMS:
            return f"Dropped (collinear with earlier terms): {terms}."
