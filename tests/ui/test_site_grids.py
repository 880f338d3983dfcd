"""Which settings the static site holds, and which files a build replaces."""

from itertools import chain, pairwise

import pytest
from typer.testing import CliRunner

from prsgd_ui.cli import app
from prsgd_ui.export import site_data, site_markup
from prsgd_ui.export.site_grids import build_grids
from prsgd_ui.pages.lessons import LESSONS
from prsgd_ui.pages.menu import HOME_PAGE, PAGES


def test_the_explorers_full_grid_covers_every_main_control():
    axes = build_grids(HOME_PAGE, is_quick=False)[0].axes
    assert set(axes) == set(HOME_PAGE.settings_type.MAIN_FIELDS)
    expected_lengths = {"method": 4, "d": 3, "condition_number": 3, "corrected": 2}
    assert {name: len(axes[name]) for name in expected_lengths} == expected_lengths
    for name in ("alpha", "beta"):
        assert {round(upper - lower, 9) for lower, upper in pairwise(axes[name])} == {0.05}


@pytest.mark.parametrize("is_quick", [False, True])
@pytest.mark.parametrize("page_path", PAGES)
def test_the_grids_hold_the_defaults_and_every_lesson(page_path, is_quick):
    page = PAGES[page_path]
    groups = [group for grid in build_grids(page, is_quick) for group in grid.build_groups()]
    all_settings = set(chain.from_iterable(groups))
    lesson_values = [lesson.settings for lesson in LESSONS.values() if lesson.page == page.path]
    for values in ({}, *lesson_values):
        assert page.settings_type(**values) in all_settings


def test_a_build_replaces_only_the_files_of_an_earlier_build(tmp_path, monkeypatch):
    def build_site():
        return CliRunner().invoke(app, ["site", "--quick", "--out", str(tmp_path)])

    monkeypatch.setattr(site_data, "build_data_script", lambda page, group: f"// {len(group)}")
    (tmp_path / "index.html").write_text("my own page")
    rejected = build_site()
    assert rejected.exit_code == 2
    assert "index.html" in rejected.output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my own page"]

    (tmp_path / "index.html").rename(tmp_path / "mine.html")
    assert build_site().exit_code == 0
    (tmp_path / site_markup.ASSET_DIRECTORY_NAME / "stale.js").touch()
    earlier_paths = set(tmp_path.rglob("*"))
    with monkeypatch.context() as patch:
        patch.setattr(site_data, "build_data_script", lambda *_: 1 / 0)
        assert build_site().exit_code != 0
    assert set(tmp_path.rglob("*")) == earlier_paths
    assert build_site().exit_code == 0
    assert [path.name for path in earlier_paths - set(tmp_path.rglob("*"))] == ["stale.js"]
    assert (tmp_path / "mine.html").read_text() == "my own page"
