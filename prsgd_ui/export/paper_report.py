"""The human-readable output of `prsgd paper`: CSV tables and an HTML report."""

from pathlib import Path

from prsgd_core.facade.execution import write_atomically
from prsgd_core.facade.paper import Reproduction, scorecard
from prsgd_ui.export.html_report import render_standalone_html
from prsgd_ui.page_model.exports import to_excel_csv
from prsgd_ui.pages.paper.figures import build_paper_content

_PAPER_TABLE_NUMBERS = (2, 3)


def write_report(reproduction: Reproduction, output_directory: Path, is_quick: bool) -> str:
    """Write the tables and report.html to `output_directory`, and return the report's headline."""
    scores = scorecard(reproduction)
    tables = {name: study_result.summary for name, study_result in reproduction.studies.items()}
    tables["scorecard"] = scores
    for number in _PAPER_TABLE_NUMBERS:
        tables[f"table_{number}"] = scores[scores["source"] == f"Table {number}"]
    for name, table in tables.items():
        write_atomically(output_directory / f"{name}.csv", to_excel_csv(table))
    title = "An and Huo's numerical study, rerun"
    if is_quick:
        title += " at a small size"
    content = build_paper_content(reproduction, links=False)
    write_atomically(output_directory / "report.html", render_standalone_html(title, content))
    return str(content.headline)
