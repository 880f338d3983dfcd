"""Run a page's simulations without a server, and inspect its content."""

from functools import cache

import numpy as np

from prsgd_core import simulate
from prsgd_ui.page_model.requests import SimulationOutput

_OUTPUTS_BY_KEY = {}


def run_request(request):
    """Return the finished output of `request`, which is simulated once per test session."""
    if request.key not in _OUTPUTS_BY_KEY:
        _OUTPUTS_BY_KEY[request.key] = SimulationOutput(request.reduce(simulate(request.experiment)))
    return _OUTPUTS_BY_KEY[request.key]


def run_requests(page, settings):
    """Return the finished outputs for the resolved `settings`, by request name."""
    return {name: run_request(request) for name, request in page.build_requests(settings).items()}


def render_page(page, settings):
    """Return the resolved settings, the outputs and the content for `settings`, a dict of field values."""
    resolved_settings = page.settings_type(**settings).resolve()
    outputs = run_requests(page, resolved_settings)
    return resolved_settings, outputs, page.build_content(resolved_settings, outputs)


@cache
def render_default_page(page):
    """Return `render_page(page, {})`, which tests share and must not modify."""
    return render_page(page, {})


def get_charts(content):
    """Return the charts of all sections by name."""
    return {chart.name: chart for section in content.sections for chart in section.charts}


def get_series(chart, name):
    """Return the y values by x of the first trace called `name`."""
    trace = next(trace for trace in chart.traces if trace["name"] == name)
    return dict(zip(trace["x"], trace["y"], strict=True))


def has_data(chart):
    """Return whether the chart or one of its frames has a finite value."""
    traces = [trace for layer in (chart, *chart.frames) for trace in layer.traces]
    return any(np.isfinite(np.array(trace.get("z", trace["y"]), dtype=float)).any() for trace in traces)
