"""The settings that the static site precomputes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from prsgd_ui.page_model.fields import METHOD_NAMES
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.settings import PageSettings
from prsgd_ui.pages.lessons import LESSONS
from prsgd_ui.pages.proposition import exact
from prsgd_ui.pages.threshold_map.grid import MEASURE_TITLES

# The values of each field that varies.
type Axes = Mapping[str, Sequence[Any]]
# The settings in one data file. They differ only in SLIDER_FIELD, so that a drag never waits for a file.
type SettingsGroup = tuple[PageSettings, ...]

SLIDER_FIELD = "beta"


def _make_axis(minimum: float, maximum: float) -> list[float]:
    """Return the values from `minimum` to `maximum` inclusive, in steps of 0.05."""
    return [hundredths / 100 for hundredths in range(round(100 * minimum), round(100 * maximum) + 1, 5)]


_SLIDER_AXES: Axes = {"corrected": [False, True], SLIDER_FIELD: _make_axis(0.4, 1.2)}
_EXPLORER_AXES: Axes = {
    "alpha": _make_axis(0.55, 0.95),
    "method": list(METHOD_NAMES),
    "d": [1, 5, 20],
    "condition_number": [1, 4, 30],
    **_SLIDER_AXES,
}
_QUICK_EXPLORER_AXES: Axes = {"alpha": [0.6, 0.7], "method": ["identity", "sa_rmsprop"], **_SLIDER_AXES}


@dataclass(frozen=True)
class SettingsGrid:
    """A page's settings at every combination of the values in `axes`, with `base_values` for other fields."""

    page: Page[Any]
    base_values: Mapping[str, Any] = field(default_factory=dict)
    axes: Axes = field(default_factory=dict)

    @property
    def base_settings(self) -> PageSettings:
        return self.page.settings_type.from_dict(self.base_values)

    def contains_settings(self, settings: PageSettings) -> bool:
        base_settings = self.base_settings
        return all(value in self.axes.get(name, [getattr(base_settings, name)]) for name, value in settings)

    def build_groups(self) -> list[SettingsGroup]:
        """Return the settings of each data file, in row-major order over every axis but SLIDER_FIELD.

        An unused field keeps its base value, so that equivalent groups are equal and are built once.
        """
        base_settings = self.base_settings
        file_axes = {name: values for name, values in self.axes.items() if name != SLIDER_FIELD}
        groups: list[SettingsGroup] = []
        for values in product(*file_axes.values()):
            settings = base_settings.replace(**dict(zip(file_axes, values, strict=True)))
            unused_values = {name: getattr(base_settings, name) for name in settings.get_unused_fields()}
            settings = settings.replace(**unused_values)
            if SLIDER_FIELD in self.axes:
                stops = self.axes[SLIDER_FIELD]
                groups.append(tuple(settings.replace(**{SLIDER_FIELD: stop}) for stop in stops))
            else:
                groups.append((settings,))
        return groups


def _get_main_axes(page: Page[Any], is_quick: bool) -> Axes:
    if page.path == "explorer":
        return _QUICK_EXPLORER_AXES if is_quick else _EXPLORER_AXES
    if page.path == "proposition" and not is_quick:
        return {SLIDER_FIELD: exact.BETAS}
    if page.path == "threshold_map" and not is_quick:
        defaults = page.settings_type().resolve()
        return {
            "measure": list(MEASURE_TITLES),
            "alpha": defaults.get_slider_stops("alpha"),
            SLIDER_FIELD: defaults.get_slider_stops(SLIDER_FIELD),
        }
    return {}


def build_grids(page: Page[Any], is_quick: bool) -> list[SettingsGrid]:
    """Return the page's main grid, and a grid for each of its lessons that no earlier grid contains."""
    grids = [SettingsGrid(page, axes=_get_main_axes(page, is_quick))]
    for lesson in LESSONS.values():
        if lesson.page != page.path:
            continue
        settings = page.settings_type.from_dict(lesson.settings)
        if not any(grid.contains_settings(settings) for grid in grids):
            axes = _SLIDER_AXES if page.build_slider(settings.resolve()) else {}
            grids.append(SettingsGrid(page, lesson.settings, axes))
    return grids
