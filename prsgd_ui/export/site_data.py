"""Simulate a group of settings, and encode their content as a data file that site.js loads."""

import base64
import gzip
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from prsgd_core import simulate
from prsgd_ui.export.site_grids import SLIDER_FIELD
from prsgd_ui.export.site_markup import get_file_name, render_markdown
from prsgd_ui.page_model.content import PageContent
from prsgd_ui.page_model.links import SettingsPair
from prsgd_ui.page_model.packed_json import pack_json
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.previews import ArmOutputIndex, remove_label
from prsgd_ui.page_model.requests import SimulationOutput, SimulationRequest
from prsgd_ui.page_model.settings import PageSettings
from prsgd_ui.page_model.summaries import summarise_result
from prsgd_ui.pages.menu import HOME_PAGE
from prsgd_ui.plotting.charts import Json


@lru_cache(maxsize=32)  # All the threshold map's files have the same requests.
def _run_request(request: SimulationRequest) -> SimulationOutput[Any]:
    return SimulationOutput(request.reduce(simulate(request.experiment, workers=1)))


def _merge_requests(requests: Iterable[SimulationRequest]) -> list[SimulationRequest]:
    """Merge the requests that share their draws into one, which has each distinct arm once.

    A request with a custom reducer is only deduplicated, since its output cannot be split by arm.
    """
    merged: dict[str, SimulationRequest] = {}
    for request in requests:
        if request.reduce is not summarise_result:
            merged[request.key] = request
            continue
        earlier_arms = merged[request.draws_key].experiment.arms if request.draws_key in merged else ()
        distinct_arms = dict.fromkeys(map(remove_label, (*earlier_arms, *request.experiment.arms)))
        arms = [arm.model_copy(update={"label": str(index)}) for index, arm in enumerate(distinct_arms)]
        merged[request.draws_key] = SimulationRequest(request.experiment.replace(arms=arms))
    return list(merged.values())


def _convert_url(url: str) -> str:
    return url if url.startswith("#") else get_file_name(url.removeprefix("./") or HOME_PAGE.path)


def _convert_links(content: PageContent) -> PageContent:
    """Point the links at the site's files. Those with a query would need a new run, and are removed."""
    sections = []
    for section in content.sections:
        links = {label: _convert_url(url) for label, url in section.links.items() if "?" not in url}
        sections.append(replace(section, links=links))
    return replace(content, sections=sections)


def _get_slider_value(settings: PageSettings) -> float:
    return getattr(settings, SLIDER_FIELD, 0)


def _build_entry(
    page: Page[Any], settings: PageSettings, outputs: ArmOutputIndex, stops: Sequence[float]
) -> Json:
    """Return a `SiteEntry` (see frontend/payload.d.ts), whose slider has only the values in `stops`."""
    content = _convert_links(outputs.build_content(page, settings))
    slider = page.build_slider(settings)
    if slider:
        slider = replace(slider, span=(stops[0], stops[-1]), step=round(stops[1] - stops[0], 9), stops=stops)
    main_fields = settings.MAIN_FIELDS if page.build_requests(settings) else ()
    return {
        "value": _get_slider_value(settings),
        "boards": [content.to_json(answers) for answers in (False, True)],
        "sliders": [slider.to_json(answers) if slider else None for answers in (False, True)],
        "given": {name: settings.format_fields([name]) for name in main_fields},
        "unused": sorted(settings.get_unused_fields()),
        "notes": [render_markdown(column) for column in page.build_notes(settings)],
    }


def build_data_script(page: Page[Any], group: Sequence[PageSettings]) -> str:
    """Return a call of `prsgdLoaded` with the gzipped entries of the requested settings in `group`.

    The file is a script because a page at a file:// URL can load scripts, but cannot fetch data.
    """
    resolved_group = [SettingsPair.from_requested(requested).resolved for requested in group]
    requests = _merge_requests(
        request for settings in resolved_group for request in page.build_requests(settings).values()
    )
    outputs = ArmOutputIndex((request, _run_request(request)) for request in requests)
    stops = [_get_slider_value(settings) for settings in resolved_group]
    entries_json = pack_json([_build_entry(page, settings, outputs, stops) for settings in resolved_group])
    encoded = base64.b64encode(gzip.compress(entries_json.encode(), mtime=0)).decode()
    return f'prsgdLoaded("{encoded}");\n'
