"""`TableProblem`: a regression whose population is the rows of a user's table."""

import codecs
import errno
import re
from dataclasses import replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, WithJsonSchema, field_validator, model_validator

from prsgd_core.problems import TABLE_LOSSES
from prsgd_core.problems.empirical import NoOptimumError, build_empirical_population
from prsgd_core.problems.population import Population
from prsgd_core.settings import Settings, SettingsError, make_choice_field, truncate_repr
from prsgd_core.tables.categories import is_categorical
from prsgd_core.tables.design import Design, build_design
from prsgd_core.tables.notes import format_values
from prsgd_core.tables.reading import read_sheet
from prsgd_core.tables.sheet import Sheet, TableLimits, check_limit

_TEXT_ENCODING_PREFIX = re.compile("utf|ascii|cp|iso|mac|koi|gb|big5|euc|shift|tis|johab|kz|mbcs|oem")
_MIN_EIGENVALUE = 1e-10
_MIN_RELATIVE_NOISE = 1e-20
_MIN_RELATIVE_WEIGHT = 0.02


class TableProblem(Settings):
    """The rows are the population. An intercept comes first, and runs start from its fit alone.

    The features and a linear response are standardised, so nothing depends on their zero or units.
    """

    kind: Literal["table"] = Field(default="table", title="Problem", description="The problem.")
    path: str | None = Field(
        default=None,
        title="Path",
        description="A CSV, .xlsx, .xls or Parquet file; in an experiment file, relative to that file.",
    )
    data: Annotated[Any, WithJsonSchema({"allows": "a pandas DataFrame"})] = Field(
        default=None,
        exclude=True,
        repr=False,
        title="Data",
        description="From Python, a DataFrame in place of a path.",
    )
    response: str = Field(title="Response", description="The column to predict.")
    model: str = make_choice_field(
        {name: loss.title for name, loss in TABLE_LOSSES.items()},
        ...,
        "Model",
        "Least squares, logistic regression on two classes, or Poisson regression on counts.",
    )
    features: tuple[str, ...] | None = Field(
        default=None,
        fail_fast=True,
        title="Features",
        description="The columns to predict from; if unset, all that suit a regression.",
        json_schema_extra={"allows": "a list of column names"},
    )
    exclude: tuple[str, ...] | None = Field(
        default=None,
        fail_fast=True,
        title="Leave out",
        description="Columns not to predict from.",
        json_schema_extra={"allows": "a list of column names"},
    )
    positive: str | None = Field(
        default=None,
        title="Counted as 1",
        description="Which of a response's two values is 1; if unset, the later in declared or sorted order.",
        json_schema_extra={"allows": "a value of the response"},
    )
    penalty: float = Field(
        default=0.0,
        ge=0,
        le=10**6,
        title="Penalty",
        description="λ in ½λ‖x‖², on all the standardised coefficients.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, title="Decimal mark", description="Needed only if no number in the file determines it."
    )
    sheet: str | None = Field(
        default=None,
        title="Sheet",
        description="A workbook's sheet, by name; if unset, the largest visible one that has the response.",
    )
    encoding: str | None = Field(
        default=None,
        title="Encoding",
        description="A text file's encoding; needed only if it is neither Unicode nor Western Windows.",
        json_schema_extra={"allows": 'the name of an encoding, such as "cp1250"'},
    )

    @field_validator("path", mode="before")
    @classmethod
    def _convert_path(cls, value: Any) -> Any:
        return str(value) if isinstance(value, Path) else value

    @field_validator("positive", "sheet", mode="before")
    @classmethod
    def _convert_number(cls, value: Any) -> Any:
        return str(value).lower().removesuffix(".0") if isinstance(value, Real | np.bool_) else value

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, value: str | None) -> str | None:
        try:
            # Python's codecs also include compression and escaping, which are not text encodings.
            if value is not None and not _TEXT_ENCODING_PREFIX.match(codecs.lookup(value).name):
                raise LookupError
        except LookupError:
            raise ValueError("not an encoding") from None
        return value

    @field_validator("data")
    @classmethod
    def _convert_data(cls, value: Any) -> Sheet | None:
        if isinstance(value, pd.DataFrame):
            check_limit(value.size, TableLimits.cells, "cells")
            indices = frozenset(index for index, dtype in enumerate(value.dtypes) if is_categorical(dtype))
            return Sheet(value.set_axis(range(1, len(value) + 1)), categorical_indices=indices)
        if value is not None and not isinstance(value, Sheet):
            raise ValueError("not a table")
        return value

    @model_validator(mode="after")
    def _validate_fit(self) -> Self:
        """Fit at construction, so that all data errors are raised together and before any run."""
        error_messages = list(self.design.report.error_messages)
        try:
            self.population  # noqa: B018
        except SettingsError as error:
            error_messages.append(str(error))
        if error_messages:
            raise SettingsError("\n".join(error_messages))
        return self

    def _load_sheet(self) -> Sheet:
        if self.data is not None:
            return self.data
        if self.path is None:
            raise SettingsError("path is missing; it must name a CSV, .xlsx, .xls or Parquet file.")
        try:
            if not Path(self.path).is_file():
                raise FileNotFoundError(errno.ENOENT, "there is no such file")
            return read_sheet(Path(self.path), TableLimits(), self.response, self.sheet, self.encoding)
        except OSError as error:
            raise SettingsError(f"path = {self.path!r} cannot be read: {error.strerror}.") from None

    @cached_property
    def design(self) -> Design:
        return build_design(
            self._load_sheet(),
            TABLE_LOSSES[self.model].response,
            response=self.response,
            features=self.features,
            exclude=self.exclude or (),
            positive=self.positive,
            decimal=self.decimal,
            is_penalised=self.penalty > 0,
        )

    @property
    def terms(self) -> list[str]:
        return self.design.terms

    def _format_dominant_columns(self, direction: np.ndarray) -> str:
        """Return the columns with a material weight in `direction`, in descending order of weight."""
        weights = abs(direction[1:])
        names = [
            self.design.columns[1 + index]
            for index in np.argsort(-weights)
            if weights[index] > _MIN_RELATIVE_WEIGHT * weights.max()
        ]
        return format_values(list(dict.fromkeys(names)), 8)

    @cached_property
    def population(self) -> Population:
        table, loss = self.design.table, TABLE_LOSSES[self.model]
        eigenvalues, eigenvectors = np.linalg.eigh(table[:, :-1].T @ table[:, :-1] / len(table))
        if eigenvalues[0] + self.penalty < _MIN_EIGENVALUE:
            raise SettingsError(
                f"These columns are collinear: {self._format_dominant_columns(eigenvectors[:, 0])}. "
                "Add one to `exclude`, or set `penalty` to 0.01."
            )
        try:
            population = build_empirical_population(table, loss, self.penalty)
        except NoOptimumError as error:
            raise SettingsError(
                f"{loss.no_optimum_message} "
                f"{self._format_dominant_columns(error.direction)}, so the coefficients "
                "would be infinite. Set `penalty` to 0.01, or add any column that leaks the response to "
                "`exclude`."
            ) from None
        if np.trace(population.noise_covariance) < _MIN_RELATIVE_NOISE * table[:, -1].var():
            raise SettingsError(
                f"The response {truncate_repr(self.response)} is an exact function of "
                f"{self._format_dominant_columns(population.optimum)}, so there is no noise; "
                "add that column to `exclude`."
            )
        intercept = build_empirical_population(table[:, [0, -1]], loss, self.penalty).optimum
        return replace(population, start=np.r_[intercept, population.start[1:]])

    def coefficients(self) -> pd.DataFrame:
        """x* in the data's own units, with the standard errors of the sandwich (HC0) on these rows."""
        design, population = self.design, self.population
        to_data_units = np.diag(np.r_[1, 1 / design.deviations[:-1]])
        to_data_units[0, 1:] = -design.means[:-1] / design.deviations[:-1]
        estimates = design.deviations[-1] * (to_data_units @ population.optimum)
        estimates[0] += design.means[-1]
        variances = np.diag(to_data_units @ population.sandwich @ to_data_units.T) / len(design.table)
        # With single-row levels, rounding error can make a zero variance negative.
        standard_errors = design.deviations[-1] * np.sqrt(variances.clip(0))
        return pd.DataFrame({"term": design.terms, "estimate": estimates, "se": standard_errors})
