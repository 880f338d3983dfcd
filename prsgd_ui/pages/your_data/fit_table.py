"""The notes on how a table was read, and the fit to all its rows."""

import math
import re

import pandas as pd

from prsgd_core import TableProblem
from prsgd_ui.page_model.content import Section

_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


def format_coefficient(value: float, standard_error: float) -> str:
    """Format both to the error's second digit, with a power of ten if the data's units make them extreme."""
    magnitude = max(abs(value), standard_error)
    if not 0 < magnitude < math.inf:
        return f"{value:g}"
    exponent = 0 if 1e-4 <= magnitude < 1e7 else math.floor(math.log10(magnitude))
    scale = 10.0**exponent
    resolution = max(standard_error / scale, 1e-6 * (magnitude / scale))
    decimals = max(0, 1 - math.floor(math.log10(resolution)))
    text = f"{value / scale:z,.{decimals}f} ± {standard_error / scale:,.{decimals}f}".replace("-", "−")
    return f"({text})×10{str(exponent).translate(_SUPERSCRIPTS)}" if exponent else text


def replace_fields_with_labels(message: str) -> str:
    """Replace each field of `TableProblem` that `message` names in backticks by its control's label."""
    schemas = TableProblem.get_field_schemas()
    return re.sub(rf"`({'|'.join(schemas)})`", lambda match: f"“{schemas[match[1]]['title']}”", message)


def build_coefficient_export(problem: TableProblem) -> pd.DataFrame:
    """Return the coefficients, with the response, model and positive class that determine their signs."""
    return problem.coefficients().assign(
        response=problem.response, model=problem.model, positive=problem.design.positive_class
    )


def build_import_section(problem: TableProblem) -> Section:
    """List the model and the notes on how its table was read."""
    penalty = f"a penalty of {problem.penalty:g}, which shrinks x*" if problem.penalty else "no penalty"
    notes = [f"A {problem.model} model of {problem.response!r}, with {penalty}.", *problem.design.notes]
    return Section("What was read", table=[[replace_fields_with_labels(note)] for note in notes])


def build_coefficient_section(problem: TableProblem) -> Section:
    """Tabulate x* in the data's units."""
    header = ["Term", "x* in the data's units ± sandwich (HC0) standard error"]
    rows = [
        [term, format_coefficient(value, standard_error)]
        for term, value, standard_error in problem.coefficients().to_numpy()
    ]
    return Section("Coefficients", table=[header, *rows])
