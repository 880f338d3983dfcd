"""Build the static site in the system's temporary directory, and then publish it."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import chain
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from prsgd_core import SettingsError
from prsgd_core.facade.execution import count_available_cores
from prsgd_ui.assets import PLOTLY_SCRIPT, bundle_script, read_asset
from prsgd_ui.export import site_data, site_markup
from prsgd_ui.export.publishing import publish_site
from prsgd_ui.export.site_grids import SettingsGrid, SettingsGroup, build_grids
from prsgd_ui.page_model.page import Page
from prsgd_ui.pages.menu import PAGES

_GENERATOR_TAG = b'<meta name="generator" content="prsgd">'


def _compute_digest(text: str) -> str:
    """Return a content hash for URLs, so that no browser mixes cached files of two builds."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _check_no_foreign_files(output_directory: Path) -> None:
    """Raise `SettingsError` if publishing would replace a file that prsgd did not write."""
    foreign_names = []
    for page_path in (*PAGES, site_markup.LESSONS_PATH):
        file = output_directory / site_markup.get_file_name(page_path)
        if file.exists() and not (file.is_file() and _GENERATOR_TAG in file.read_bytes()):
            foreign_names.append(file.name)
    asset_directory = output_directory / site_markup.ASSET_DIRECTORY_NAME
    if asset_directory.exists() and not (asset_directory / "site.js").exists():
        foreign_names.append(asset_directory.name)
    if foreign_names:
        raise SettingsError(
            f"{output_directory} already has {', '.join(foreign_names)}, which prsgd did not write and "
            "would replace; choose another directory."
        )


def _write_data_files(
    asset_directory: Path,
    grids: Iterable[SettingsGrid],
    worker_count: int,
    report_progress: Callable[[float], None],
) -> dict[SettingsGroup, str]:
    """Write a data file for each distinct group of settings in `grids`, and return the file names."""
    pages_by_group = {group: grid.page for grid in grids for group in grid.build_groups()}
    file_names = {}
    pool = ThreadPoolExecutor(worker_count)
    try:
        groups_by_future = {
            pool.submit(site_data.build_data_script, page, group): group
            for group, page in pages_by_group.items()
        }
        report_progress(0)
        for future in as_completed(groups_by_future):
            group = groups_by_future.pop(future)  # Frees the text once it is written.
            text = future.result()
            file_names[group] = f"{_compute_digest(text)}.js"
            (asset_directory / file_names[group]).write_bytes(text.encode())
            report_progress(len(file_names) / len(pages_by_group))
    finally:
        pool.shutdown(cancel_futures=True)
    return file_names


def _write_shared_assets(asset_directory: Path) -> str:
    """Write the scripts and styles that all pages load, and return their version."""
    texts_by_name = {
        "plotly.min.js": PLOTLY_SCRIPT.read_text(),
        "site.js": f"{bundle_script('site/main.js')}.startSite();\n",
        "site.css": read_asset("styles/site.css") + read_asset("styles/page-content.css"),
    }
    for name, text in texts_by_name.items():
        (asset_directory / name).write_bytes(text.encode())
    return _compute_digest("".join(texts_by_name.values()))


def _write_pages(
    build_directory: Path,
    grids_by_page: Mapping[Page[Any], Sequence[SettingsGrid]],
    file_names: Mapping[SettingsGroup, str],
    version: str,
) -> None:
    html_by_path = {site_markup.LESSONS_PATH: site_markup.render_lesson_list(version)}
    for page, grids in grids_by_page.items():
        grid_files = [(grid, [file_names[group] for group in grid.build_groups()]) for grid in grids]
        html_by_path[page.path] = site_markup.render_page(page, grid_files, version)
    for page_path, html in html_by_path.items():
        (build_directory / site_markup.get_file_name(page_path)).write_bytes(html.encode())


def write_site(
    output_directory: Path, is_quick: bool, worker_count: int | None, report_progress: Callable[[float], None]
) -> int:
    """Write the site, and return the number of settings that it holds.

    Args:
        output_directory: Files in it that are not part of the site are preserved.
        is_quick: Whether to use the small grids.
        worker_count: The number of threads; one per core if None.
        report_progress: Called with the fraction of the data files that are written.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    _check_no_foreign_files(output_directory)
    with tempfile.TemporaryDirectory(prefix="prsgd-site-") as temporary_name, threadpool_limits(1):
        build_directory = Path(temporary_name)
        asset_directory = build_directory / site_markup.ASSET_DIRECTORY_NAME
        asset_directory.mkdir()
        grids_by_page = {page: build_grids(page, is_quick) for page in PAGES.values()}
        file_names = _write_data_files(
            asset_directory,
            chain.from_iterable(grids_by_page.values()),
            worker_count or count_available_cores(),
            report_progress,
        )
        version = _write_shared_assets(asset_directory)
        _write_pages(build_directory, grids_by_page, file_names, version)
        publish_site(build_directory, output_directory)
    return sum(len(group) for group in file_names)
