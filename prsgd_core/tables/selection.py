"""Selects the feature columns and the rows of a regression, and records each exclusion."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from prsgd_core.tables.columns import Column, format_column_error
from prsgd_core.tables.notes import (
    MAX_TEXT_LEVELS,
    ExclusionReason,
    ImportNote,
    NoteKind,
    format_reason,
    format_values,
)
from prsgd_core.tables.report import ImportReport
from prsgd_core.tables.response import ResponseKind

# Patterns for the output of `_split_name`. A code may recur in its column; a counter may not.
_CODE_NAME = re.compile(
    r"(^| )(id|pid|uid|code|zip|zipcode|postcode|plz|fips)$|^id |[a-z]nummer$|^(user|customer|patient)id$"
    r"|(sample|serial|record|case|customer|account|patient|subject|ticket|order|invoice|phone)"
    r" (no|nr|num\w*)$"
)
_COUNTER_NAME = re.compile(
    r"(row|rownames?|rownum|index|idx|obs|observation|order|case|record|serial|subject|key|instant"
    r"|unnamed \d+)? ?(no|nr|num|number|nummer|names?)?|.* (no|nr)"
)
_DATE_NAME = re.compile(r"\b(date|datum|fecha|dato)\b")
# Spreadsheet day numbers, and YYYYMMDD.
_SERIAL_DATE_RANGES = ((2e4, 6e4), (1.9e7, 2.1e7))
# The rows of separating levels are dropped only while they are less than this fraction of all rows.
_MAX_SEPARATED_FRACTION = 0.05
_BINARY_SAMPLE_ROWS = 100
_MAX_MISSING_MARKER_NOTES = 20


def _split_name(name: str) -> str:
    """Return a snake-case or camel-case name as lower-case words separated by spaces."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _is_empty(column: Column, _row_mask: np.ndarray) -> bool:
    return not column.is_present.any() and not column.non_numeric_cells


def _is_constant(column: Column, row_mask: np.ndarray) -> bool:
    return not column.non_numeric_cells and column.is_constant(row_mask)


def _is_serial_date(column: Column, row_mask: np.ndarray) -> bool:
    """Return whether the column's name and values both indicate dates stored as numbers."""
    if not _DATE_NAME.search(_split_name(column.name)):
        return False
    values = column.get_present_values(row_mask)
    return any(((lower < values) & (values < upper)).all() for lower, upper in _SERIAL_DATE_RANGES)


def _is_identifier(column: Column, row_mask: np.ndarray) -> bool:
    """Return whether the column's name and values both indicate numeric identifiers."""
    words = _split_name(column.name)
    is_code = bool(_CODE_NAME.search(words))
    if column.levels is not None or not (is_code or _COUNTER_NAME.fullmatch(words)):
        return False
    values = column.get_present_values(row_mask)
    distinct_count = len(np.unique(values))
    is_integer = bool((values == np.round(values)).all())
    return is_integer and (
        distinct_count == len(values) > 2 or (is_code and distinct_count > MAX_TEXT_LEVELS)
    )


def _has_too_many_levels(column: Column, row_mask: np.ndarray) -> bool:
    """Return whether no value recurs or the levels exceed the limit, which is higher if they are declared."""
    values = column.get_present_values(row_mask)
    level_count = len(np.unique(values))
    max_levels = max(MAX_TEXT_LEVELS, len(values) // 2) if column.is_declared_category else MAX_TEXT_LEVELS
    return level_count > max_levels or level_count == len(values) > 2


def _is_sparse_category(column: Column, row_mask: np.ndarray) -> bool:
    return column.is_declared_category and _has_too_many_levels(column, row_mask)


def _is_high_cardinality_text(column: Column, row_mask: np.ndarray) -> bool:
    is_text = column.levels is not None and not column.is_declared_category
    return is_text and _has_too_many_levels(column, row_mask)


# In order of application.
_EXCLUSION_RULES: dict[ExclusionReason, Callable[[Column, np.ndarray], bool]] = {
    ExclusionReason.EMPTY: _is_empty,
    ExclusionReason.IDENTIFIER: _is_identifier,
    ExclusionReason.SERIAL_DATE: _is_serial_date,
    ExclusionReason.SPARSE_CATEGORY: _is_sparse_category,
    ExclusionReason.HIGH_CARDINALITY_TEXT: _is_high_cardinality_text,
    ExclusionReason.CONSTANT: _is_constant,
}
# The rules that an explicit `features` overrides.
_HEURISTIC_REASONS = {
    ExclusionReason.IDENTIFIER,
    ExclusionReason.SERIAL_DATE,
    ExclusionReason.SPARSE_CATEGORY,
}


def _find_incomplete_columns(response: Column, columns: list[Column], row_mask: np.ndarray) -> list[Column]:
    """Return the columns to exclude for their missing values, most incomplete first.

    Columns are excluded until half of the rows are complete. A column that is missing in a quarter of the
    rows is also excluded while some column is constant in the complete rows.
    """
    missing_counts = {column: np.count_nonzero(row_mask & ~column.is_present) for column in columns}
    remaining = sorted(columns, key=missing_counts.__getitem__)
    row_count = row_mask.sum()
    missing_per_row = np.sum(
        [~column.is_present for column in remaining if missing_counts[column]], axis=0, dtype=np.int16
    )
    excluded = []
    while remaining and missing_counts[remaining[-1]]:
        is_complete = row_mask & (missing_per_row == 0)
        leaves_constant_column = 4 * missing_counts[remaining[-1]] >= row_count and any(
            column.is_constant(is_complete) for column in (response, *remaining)
        )
        if 2 * is_complete.sum() >= row_count and not leaves_constant_column:
            break
        excluded.append(remaining.pop())
        missing_per_row -= ~excluded[-1].is_present
    return excluded


def _is_discrete(column: Column, row_mask: np.ndarray, sample_rows: np.ndarray) -> bool:
    """Return whether the column is categorical or binary. `sample_rows` avoids a sort of most others."""
    if column.levels:
        return True
    return (
        len(np.unique(column.values[sample_rows])) <= 2 and len(np.unique(column.get_values(row_mask))) == 2
    )


def _drop_separating_levels(
    response: Column, columns: list[Column], row_mask: np.ndarray, kind: ResponseKind, report: ImportReport
) -> np.ndarray:
    """Return `row_mask` without the rare levels that predict the response perfectly, as Stata's logit does.

    Such a level's coefficient is infinite, and in that limit the others are those of the remaining rows.
    """
    retained, min_row_count = row_mask.copy(), (1 - _MAX_SEPARATED_FRACTION) * row_mask.sum()
    sample_rows = np.flatnonzero(row_mask)[:_BINARY_SAMPLE_ROWS]
    discrete_columns = [column for column in columns if _is_discrete(column, row_mask, sample_rows)]
    terms: list[str] = []
    previous_term_count = -1
    while len(terms) > previous_term_count:  # Dropping one level's rows can make another level separating.
        previous_term_count = len(terms)
        for column in discrete_columns:
            groups = pd.Series(response.get_values(retained)).groupby(column.get_values(retained))
            is_separating = groups.max() == (groups.min() if kind == "class" else 0)
            retained_count, dropped_levels = retained.sum(), []
            for level, level_row_count in groups.size()[is_separating].items():
                if retained_count - level_row_count > min_row_count:
                    retained_count -= level_row_count
                    dropped_levels.append(level)
            retained &= ~np.isin(column.values, dropped_levels)
            terms += map(column.format_term, dropped_levels)
    if terms:
        dropped_count = int(row_mask.sum() - retained.sum())
        report.notes.append(ImportNote(NoteKind.SEPARATING_LEVELS, count=dropped_count, terms=tuple(terms)))
    return retained


def _report_missing_values(columns: list[Column], row_mask: np.ndarray, report: ImportReport) -> None:
    counts = {column.name: int(np.count_nonzero(row_mask & ~column.is_present)) for column in columns}
    descending_names = sorted(counts, key=counts.__getitem__)[::-1]
    if missing_counts := {name: counts[name] for name in descending_names if counts[name]}:
        report.notes.append(ImportNote(NoteKind.MISSING_VALUES, missing_counts=missing_counts))
    markers = sorted({marker for column in columns for marker in column.missing_markers})
    for marker in markers[:_MAX_MISSING_MARKER_NOTES]:
        names = tuple(column.name for column in columns if marker in column.missing_markers)
        report.notes.append(ImportNote(NoteKind.MISSING_MARKER, columns=names, value=marker))


def select_features_and_rows(
    response: Column,
    candidates: list[Column],
    row_mask: np.ndarray,
    kind: ResponseKind,
    report: ImportReport,
    *,
    has_explicit_features: bool,
    keep_separating_levels: bool,
) -> tuple[list[Column], np.ndarray]:
    """Return the feature columns, and the subset of `row_mask` to fit.

    With `has_explicit_features`, an unusable candidate is an error and not an exclusion.
    """
    is_nonempty = row_mask & np.any([column.is_present for column in (response, *candidates)], axis=0)
    row_mask = row_mask & response.is_present
    features = list(candidates)

    def exclude_columns(excluded: list[Column], reason: ExclusionReason) -> None:
        names = tuple(column.name for column in features if column in excluded)
        if names and has_explicit_features:
            report.add_error(
                f"`features` cannot include {format_values(names)} ({format_reason(reason)}); remove it."
            )
        elif names:
            report.notes.append(ImportNote(NoteKind.EXCLUDED_COLUMNS, columns=names, reason=reason))
        features[:] = [column for column in features if column not in excluded]

    for reason, is_excluded in _EXCLUSION_RULES.items():
        if not (has_explicit_features and reason in _HEURISTIC_REASONS):
            exclude_columns([column for column in features if is_excluded(column, row_mask)], reason)
    if not has_explicit_features:
        exclude_columns(
            _find_incomplete_columns(response, features, row_mask), ExclusionReason.TOO_MANY_MISSING
        )
    for column in features:
        if column.has_error:
            report.add_error(format_column_error(column, "add the column to `exclude`"))
    features = [column for column in features if not column.has_error]

    is_used = np.all([row_mask, *(column.is_present for column in features)], axis=0)
    _report_missing_values([response, *features], is_nonempty, report)
    incomplete_count = int(is_nonempty.sum() - is_used.sum())
    if kind != "number" and not keep_separating_levels:
        is_used = _drop_separating_levels(response, features, is_used, kind, report)
    used_count = int(is_used.sum())
    report.notes.insert(
        0, ImportNote(NoteKind.ROW_COUNTS, count=used_count, incomplete_count=incomplete_count)
    )
    if used_count > 2:  # With fewer rows, the error to report is the row count.
        constant_columns = [column for column in features if column.is_constant(is_used)]
        exclude_columns(constant_columns, ExclusionReason.CONSTANT_IN_USED_ROWS)
    return features, is_used
