"""Builds a regression's standardised design matrix from a sheet, with a report of the import."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from prsgd_core.problems.population import INTERCEPT
from prsgd_core.settings import SettingsError, truncate_repr
from prsgd_core.tables.columns import Column
from prsgd_core.tables.header import normalize_name
from prsgd_core.tables.notes import ExclusionReason, ImportNote, NoteKind, format_note, format_values
from prsgd_core.tables.report import ImportReport
from prsgd_core.tables.response import Response, ResponseKind, encode_response
from prsgd_core.tables.selection import select_features_and_rows
from prsgd_core.tables.sheet import DecimalMark, Sheet, check_limit
from prsgd_core.tables.summary_rows import find_summary_rows
from prsgd_core.tables.type_inference import get_column_names, read_columns
from prsgd_core.typing import FloatArray

_BLOCK_ROWS = 5000
# A standardised term is collinear if its residual variance given the earlier terms is at most this.
_COLLINEARITY_TOLERANCE = 1e-9
_MIN_RELATIVE_WEIGHT = 1e-4
_FEWER_FEATURES_REMEDY = "name fewer columns in `features`"


@dataclass(frozen=True, eq=False)
class Design:
    """`table` has one row (1, features, response) per observation.

    The features and the response are standardised by `means` and `deviations`, which are 0 and 1 for a
    class or a count. `columns` is the source column of each term. If `report` has errors, the design omits
    the columns that caused them.
    """

    terms: list[str]
    columns: list[str]
    table: FloatArray
    means: FloatArray
    deviations: FloatArray
    positive_class: str | None
    report: ImportReport

    @property
    def notes(self) -> list[str]:
        """The text of the import notes. The first gives the numbers of rows used and dropped."""
        return [format_note(note) for note in self.report.notes]

    @property
    def excluded_columns(self) -> list[str]:
        """The columns that feature selection excluded."""
        return [
            name
            for note in self.report.get_notes(NoteKind.EXCLUDED_COLUMNS)
            if note.reason not in (ExclusionReason.REQUESTED, ExclusionReason.NESTED_TYPE)
            for name in note.columns
        ]


class _Term(NamedTuple):
    """A numeric column or, if `level` is set, the indicator of that level."""

    column: Column
    level: float | None = None

    def encode_values(self, values: FloatArray) -> np.ndarray:
        return values if self.level is None else values == self.level


def _resolve_names(
    parameter: str, requested: tuple[str, ...], sheet: Sheet, report: ImportReport
) -> list[str]:
    """Return the columns that `parameter` names, ignoring case where that is unambiguous."""
    column_names = [name for name in get_column_names(sheet) if name]
    resolved, unknown = [], []
    for name in map(normalize_name, requested):
        matches = [candidate for candidate in column_names if candidate.casefold() == name.casefold()]
        if name in matches:
            resolved.append(name)
        elif len(matches) == 1:
            resolved += matches
        else:
            unknown.append(name)
    if unknown:
        report.add_error(
            f"`{parameter}` names {format_values(unknown, 8)}, which is not a column. "
            f"The columns are {format_values(column_names, 30)}.",
            context=report.get_notes(NoteKind.SHEET, NoteKind.ENCODING),
        )
    return list(dict.fromkeys(resolved))


def _select_data_rows(
    sheet: Sheet, columns: list[Column], annotation_rows: list[int], report: ImportReport
) -> np.ndarray:
    """Return a mask of the rows that are not annotations or summaries, and clear the others' cell errors."""
    row_mask = np.ones(len(sheet.cells), bool)
    skipped_rows = {
        NoteKind.ANNOTATION_ROWS: annotation_rows,
        NoteKind.SUMMARY_ROWS: find_summary_rows(sheet, columns, report),
    }
    for kind, row_indices in skipped_rows.items():
        if row_indices:
            row_mask[row_indices] = False
            report.notes.append(ImportNote(kind, row_numbers=tuple(sheet.cells.index[row_indices].tolist())))
    for row_number in sheet.cells.index[~row_mask]:
        for column in columns:
            column.non_numeric_cells.pop(row_number, None)
    return row_mask


def _make_terms(features: list[Column], row_mask: np.ndarray, report: ImportReport) -> list[_Term]:
    """Return a term per numeric column, and per level of a categorical column except its first."""
    terms, reference_terms = [], []
    for column in features:
        if column.levels and row_mask.any():
            reference_level, *other_levels = np.unique(column.get_values(row_mask))
            terms += [_Term(column, level) for level in other_levels]
            reference_terms.append(column.format_term(reference_level))
        else:
            terms.append(_Term(column))
    if reference_terms:
        report.notes.append(ImportNote(NoteKind.REFERENCE_LEVELS, terms=tuple(reference_terms)))
    return terms


def _validate_size(
    response: Response, terms: list[_Term], row_mask: np.ndarray, sheet: Sheet, report: ImportReport
) -> None:
    """Raise if the design exceeds a limit, or if its complete rows cannot identify the coefficients."""
    row_count = int(row_mask.sum())
    remedy = _FEWER_FEATURES_REMEDY
    for name, term_count in Counter(term.column.name for term in terms).most_common(1):
        if term_count > 1:
            remedy += f", or add {truncate_repr(name)} ({term_count + 1:,} levels) to `exclude`"
    try:
        check_limit(len(terms), sheet.limits.features, "features after encoding", remedy)
        check_limit(len(terms) * row_count, sheet.limits.cells, "cells after encoding", remedy)
    except SettingsError as error:
        report.add_error(str(error))
        raise report.make_exception() from None
    if row_count < len(terms) + 3:
        message = (
            f"{row_count} complete rows are too few for {len(terms) + 1} coefficients; "
            f"add rows, or {_FEWER_FEATURES_REMEDY}."
        )
    elif response.is_valid and response.column.is_constant(row_mask):
        message = (
            f"The response {truncate_repr(response.column.name)} is constant in the complete rows; "
            "add columns with missing values to `exclude`."
        )
    else:
        return
    report.add_error(message, context=report.get_notes(NoteKind.MISSING_VALUES))
    raise report.make_exception()


def _build_table(
    terms: list[_Term], response: Column, row_mask: np.ndarray, standardise_response: bool
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the `table`, `means` and `deviations` of a `Design`."""
    variables = [*terms, _Term(response)]
    means, deviations = np.zeros(len(variables)), np.ones(len(variables))
    for index, term in enumerate(variables if standardise_response else terms):
        values = term.encode_values(term.column.get_values(row_mask))
        means[index], deviations[index] = values.mean(), values.std()
    pa.default_memory_pool().release_unused()  # Lowers the peak: parsing leaves freed memory in the pool.
    row_indices = np.flatnonzero(row_mask)
    table = np.empty((len(row_indices), len(variables) + 1))
    # Fill by blocks of rows, since writing each column of a row-major array would traverse all of it.
    for start in range(0, len(row_indices), _BLOCK_ROWS):
        block_rows = row_indices[start : start + _BLOCK_ROWS]
        block = np.ones((len(variables) + 1, len(block_rows)))
        for index, term in enumerate(variables):
            values = term.encode_values(term.column.values.take(block_rows))
            block[1 + index] = (values - means[index]) / deviations[index]
        table[start : start + _BLOCK_ROWS] = block.T
    return table, means, deviations


def _find_collinear_terms(table: FloatArray) -> dict[int, list[int]]:
    """Map each term that is a linear combination of earlier terms to those terms. R's `lm` drops the same."""
    gram = (table.T @ table / len(table))[1:-1, 1:-1]
    residual_gram = gram.copy()
    independent, dependencies = [], {}
    for index in range(len(gram)):
        pivot = residual_gram[index, index]
        if pivot > _COLLINEARITY_TOLERANCE:
            residual_gram -= np.outer(residual_gram[index], residual_gram[index] / pivot)
            independent.append(index)
        else:
            weights = abs(np.linalg.solve(gram[np.ix_(independent, independent)], gram[independent, index]))
            dependencies[index] = [
                earlier
                for earlier, weight in zip(independent, weights, strict=True)
                if weight > _MIN_RELATIVE_WEIGHT * weights.max()
            ]
    return dependencies


def _explains_missing_features(note: ImportNote) -> bool:
    """Return whether `note` records an excluded column, or another sheet that may have the features."""
    if note.kind is NoteKind.SHEET:
        return bool(note.other_values)
    return note.kind in (NoteKind.EXCLUDED_COLUMNS, NoteKind.UNNAMED_COLUMNS)


def build_design(
    sheet: Sheet,
    kind: ResponseKind,
    *,
    response: str,
    features: tuple[str, ...] | None,
    exclude: tuple[str, ...],
    positive: str | None,
    decimal: DecimalMark | None,
    is_penalised: bool,
) -> Design:
    """Build the design for these `TableProblem` parameters.

    Errors that still allow a partial design are left in its report, so that the fit can add its own.
    """
    if len(sheet.cells) == 0:
        raise SettingsError("The table has a header, but no rows below it.")
    report = ImportReport(list(sheet.notes))
    has_explicit_features = features is not None
    columns, annotation_rows = read_columns(sheet, decimal)
    response_names = _resolve_names("response", (response,), sheet, report)
    feature_names = [*columns] if features is None else _resolve_names("features", features, sheet, report)
    excluded_names = tuple(_resolve_names("exclude", exclude, sheet, report))
    if not response_names:
        raise report.make_exception()
    (response_name,) = response_names
    if has_explicit_features and response_name in feature_names:
        report.add_error(f"`features` includes the response {truncate_repr(response_name)}; remove it.")
    if excluded_names:
        report.notes.append(
            ImportNote(NoteKind.EXCLUDED_COLUMNS, columns=excluded_names, reason=ExclusionReason.REQUESTED)
        )
    if not has_explicit_features and (unnamed_count := sheet.cells.shape[1] - len(columns)):
        report.notes.append(ImportNote(NoteKind.UNNAMED_COLUMNS, count=unnamed_count))

    candidates = [columns[name] for name in feature_names if name not in (response_name, *excluded_names)]
    row_mask = _select_data_rows(sheet, [columns[response_name], *candidates], annotation_rows, report)
    target = encode_response(columns[response_name], row_mask, kind, positive, report)
    if not (row_mask & target.column.is_present).any():
        raise report.make_exception()
    selected, row_mask = select_features_and_rows(
        target.column,
        candidates,
        row_mask,
        kind,
        report,
        has_explicit_features=has_explicit_features,
        keep_separating_levels=is_penalised or not target.is_valid,
    )
    report.notes += dict.fromkeys(note for column in (target.column, *selected) for note in column.notes)
    if not selected and features != () and not report.error_messages:
        report.add_error(
            "No feature column remains; add a numeric or categorical column.",
            context=[note for note in report.notes if _explains_missing_features(note)],
        )
        raise report.make_exception()

    terms = _make_terms(selected, row_mask, report)
    _validate_size(target, terms, row_mask, sheet, report)
    term_names = [term.column.format_term(term.level) for term in terms]
    table, means, deviations = _build_table(
        terms, target.column, row_mask, standardise_response=kind == "number" and target.is_valid
    )
    dependencies = {} if is_penalised else _find_collinear_terms(table)
    for index, earlier_indices in dependencies.items():
        if has_explicit_features and terms[index].level is None:
            earlier_names = [term_names[earlier] for earlier in earlier_indices]
            report.add_error(
                f"{truncate_repr(term_names[index])} is collinear with {format_values(earlier_names)}; "
                "remove it from `features`, or set `penalty`."
            )
    if not target.is_valid:
        raise report.make_exception()
    retained = [index for index in range(len(terms)) if index not in dependencies]
    if dependencies:
        dropped_names = tuple(term_names[index] for index in dependencies)
        report.notes.append(ImportNote(NoteKind.COLLINEAR_TERMS, terms=dropped_names))
        table = table.take([0, *(1 + index for index in retained), -1], axis=1)
    return Design(
        terms=[INTERCEPT, *(term_names[index] for index in retained)],
        columns=[INTERCEPT, *(terms[index].column.name for index in retained)],
        table=table,
        means=means[[*retained, -1]],
        deviations=deviations[[*retained, -1]],
        positive_class=target.positive_class,
        report=report,
    )
