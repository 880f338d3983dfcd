"""The static site's HTML: a document for each page, the list of lessons, and Markdown with formulas."""

from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from string import Template
from typing import Any
from urllib.parse import quote

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from prsgd_ui.assets import ICON, read_asset
from prsgd_ui.export.html_report import encode_script_json
from prsgd_ui.export.site_grids import SettingsGrid
from prsgd_ui.page_model.page import Page
from prsgd_ui.pages import lessons
from prsgd_ui.pages.menu import HOME_PAGE, PAGES
from prsgd_ui.plotting import palette
from prsgd_ui.plotting.charts import Json

# The subdirectory of the scripts, styles and data files.
ASSET_DIRECTORY_NAME = "prsgd-files"
LESSONS_PATH = "lessons"


def _render_formula(latex: str, options: Mapping[str, Any]) -> str:
    return convert(latex, display="block" if options["display_mode"] else "inline")


_MARKDOWN = MarkdownIt().use(dollarmath_plugin, renderer=_render_formula)


@cache
def render_markdown(markdown: str) -> str:
    """Return HTML whose formulas are MathML, which browsers render without a script."""
    return _MARKDOWN.render(markdown)


def get_file_name(page_path: str) -> str:
    return "index.html" if page_path == HOME_PAGE.path else f"{page_path}.html"


def _get_lesson_url(lesson_name: str) -> str:
    return f"{get_file_name(lessons.LESSONS[lesson_name].page)}?lesson={lesson_name}"


def _render_link(url: str, label: str, is_current: bool = False) -> str:
    current_attribute = " aria-current=page" if is_current else ""
    return f'<a href="{url}"{current_attribute}>{escape(label)}</a>'


def _render_menu(current_path: str) -> str:
    titles_by_path = {}
    for page in PAGES.values():
        titles_by_path[page.path] = page.title
        if page is HOME_PAGE:
            titles_by_path[LESSONS_PATH] = "Lessons"
    return "".join(
        _render_link(get_file_name(path), title, is_current=path == current_path)
        for path, title in titles_by_path.items()
    )


def _render_document(
    page_path: str, title: str, heading: str, body_html: str, version: str, page_data: Json | None
) -> str:
    return Template(read_asset("site/template.html")).substitute(
        title=escape(title),
        icon=quote(ICON),
        folder=ASSET_DIRECTORY_NAME,
        version=version,
        menu=_render_menu(page_path),
        question=escape(heading),
        body=body_html,
        data=encode_script_json(page_data),
    )


def _render_lesson_card(lesson_name: str) -> str:
    lesson = lessons.LESSONS[lesson_name]
    label = f"{lessons.get_lesson_number(lesson_name)}. {lesson.title}"
    return f"<li>{_render_link(_get_lesson_url(lesson_name), label)}<p>{escape(lesson.question)}</p></li>"


def render_lesson_list(version: str) -> str:
    """Return the document that lists the lessons. `version` is the digest of the shared assets."""
    blocks = [f"<p>{escape(lessons.INTRODUCTION)}</p>"]
    for heading, course in lessons.COURSES.items():
        cards = "".join(_render_lesson_card(lesson_name) for lesson_name in course)
        blocks.append(f'<h2>{escape(heading)}</h2><ul class="lessons">{cards}</ul>')
    return _render_document(LESSONS_PATH, "Lessons", lessons.TITLE, "\n".join(blocks), version, None)


def _build_lesson_json(lesson_name: str) -> Json:
    next_name = lessons.get_next_lesson(lesson_name)
    return {
        **vars(lessons.LESSONS[lesson_name]),
        "name": lesson_name,
        "number": lessons.get_lesson_number(lesson_name),
        "next": _get_lesson_url(next_name) if next_name else None,
    }


def _render_lead(page: Page[Any]) -> str:
    if not page.lead:
        return ""
    link_html = ""
    if page.lead_link:
        path, label = page.lead_link
        link_html = _render_link(get_file_name(path), label)
    return f'<p class="lead">{link_html} <span>{escape(page.lead)}</span></p>'


def render_page(page: Page[Any], grid_files: Sequence[tuple[SettingsGrid, list[str]]], version: str) -> str:
    """Return the document of `page`.

    Args:
        page: An entry of `PAGES`.
        grid_files: Each of its grids, with a data file's name for each of `SettingsGrid.build_groups`.
        version: The digest of the shared assets.
    """
    schemas = page.settings_type.get_field_schemas()
    page_data = {  # SitePage in frontend/payload.d.ts.
        **palette.THEME,
        "folder": ASSET_DIRECTORY_NAME,
        "version": version,
        "defaults": dict(page.settings_type()),
        "main": page.settings_type.MAIN_FIELDS,
        "controls": {
            name: {keyword: schemas[name].get(keyword) for keyword in ("title", "description", "names")}
            for name in page.settings_type.get_control_fields()
        },
        "grids": [
            {"base": dict(grid.base_settings), "axes": grid.axes, "files": file_names}
            for grid, file_names in grid_files
        ],
        "lessons": {
            name: _build_lesson_json(name)
            for name, lesson in lessons.LESSONS.items()
            if lesson.page == page.path
        },
    }
    return _render_document(page.path, page.title, page.question, _render_lead(page), version, page_data)
