"""Copy a finished build into the output directory, which never holds a temporary directory."""

import shutil
from pathlib import Path

from prsgd_core.facade.execution import remove_temporary_files, write_atomically
from prsgd_ui.export import site_markup


def publish_site(build_directory: Path, output_directory: Path) -> None:
    """Replace the site in `output_directory`. If interrupted, every page's assets still exist."""
    build_assets = build_directory / site_markup.ASSET_DIRECTORY_NAME
    output_assets = output_directory / site_markup.ASSET_DIRECTORY_NAME
    assets = {output_assets / path.relative_to(build_assets): path for path in build_assets.rglob("*")}
    remove_temporary_files(output_directory)
    # New files go first, since no published page references them. site.js marks the directory as prsgd's.
    for target in sorted(assets, key=lambda path: (path.exists(), path != output_assets / "site.js")):
        if assets[target].is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, assets[target].read_bytes())
    for page in build_directory.iterdir():
        if page.is_file():
            write_atomically(output_directory / page.name, page.read_bytes())
    for stale_path in sorted(set(output_assets.rglob("*")) - assets.keys(), reverse=True):
        if stale_path.is_dir(follow_symlinks=False):
            stale_path.rmdir()
        else:
            stale_path.unlink()
    # A killed build of an earlier release left its hidden build directory here.
    for abandoned_assets in list(
        output_directory.glob(f".prsgd-????????/{site_markup.ASSET_DIRECTORY_NAME}")
    ):
        shutil.rmtree(abandoned_assets.parent)
