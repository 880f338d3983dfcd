"""Check the generated blocks, links, experiment files and scorecard count in the docs."""

import re
from pathlib import Path
from urllib.parse import parse_qsl, urlparse

import pytest
from typer.testing import CliRunner

from prsgd_core.paper.results import shipped
from prsgd_core.paper.scorecard import scorecard
from prsgd_ui.cli import app
from prsgd_ui.page_model.links import parse_link
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.streamlit_app import presentation
from tools.generate_reference import regenerate_sections

ROOT = Path(__file__).parents[2]
DOC_PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
DOC_TEXT = "\n".join(DOC_PAGES.values())


def list_anchors(markdown):
    """Return the anchor that GitHub generates for each heading in `markdown`."""
    headings = re.findall(r"^#+ (.+)", markdown, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("path", DOC_PAGES, ids=lambda path: path.name)
def test_generated_blocks_are_current(path):
    assert regenerate_sections(DOC_PAGES[path]) == DOC_PAGES[path]


@pytest.mark.parametrize("path", DOC_PAGES, ids=lambda path: path.name)
def test_relative_links_resolve(path):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", DOC_PAGES[path]):
        relative_path, _, anchor = link.partition("#")
        target_path = (path.parent / relative_path).resolve() if relative_path else path
        assert target_path.exists(), link
        if anchor:
            assert anchor in list_anchors(DOC_PAGES[target_path]), link


@pytest.mark.parametrize(
    "content", re.findall(r"```toml\n(.*?)```", DOC_TEXT, re.DOTALL), ids=lambda content: content[:9]
)
def test_example_experiment_files_run(content, tmp_path):
    (tmp_path / "people.csv").write_text("age,ill\n20,no\n30,yes\n40,no\n50,yes\n60,yes\n")
    (tmp_path / "experiment.toml").write_text(content)
    result = CliRunner().invoke(app, ["run", str(tmp_path / "experiment.toml")])
    assert result.exit_code == 0
    assert "coverage_random_scaling" in result.stdout


@pytest.mark.parametrize("link", re.findall(r"`(/\w*\?[^`]+)`", DOC_TEXT))
def test_example_links_parse_without_errors(link):
    url = urlparse(link)
    page = PAGES[url.path.removeprefix("/") or "explorer"]
    parameters = dict(parse_qsl(url.query, keep_blank_values=True))
    _, presentation_errors = presentation.Presentation.parse_query(page, parameters)
    assert presentation_errors == []

    settings_parameters = {
        name: value for name, value in parameters.items() if name not in presentation.QUERY_PARAMETERS
    }
    _, settings_errors = parse_link(page.settings_type, settings_parameters)
    assert settings_errors == []


def test_documented_scorecard_count_matches_shipped_results():
    verdicts = scorecard(shipped()).verdict
    expected_counts = (str(sum(verdicts == "agrees")), str(len(verdicts)))
    assert set(re.findall(r"(\d+) of (\d+) (?:published )?numbers", DOC_TEXT)) == {expected_counts}
