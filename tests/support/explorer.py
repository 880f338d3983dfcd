"""Run only the Explorer's main request, for tests that do not need its sweep over β."""

from prsgd_ui.page_model.requests import SimulationRequest
from prsgd_ui.pages.explorer.arms import MainArms
from prsgd_ui.pages.explorer.headline import build_headline
from prsgd_ui.pages.shared.explorer_settings import ExplorerSettings
from support.pages import run_request


def run_main_arms(settings):
    """Return the `FinalArms` of the resolved `settings`."""
    output = run_request(SimulationRequest(settings.build_main_experiment()))
    return MainArms.from_output(settings, output).get_final_arms()


def render_headline(**fields):
    """Return the finished headline for these field values, and the chosen arm's diagnosis."""
    settings = ExplorerSettings(**fields).resolve()
    arms = run_main_arms(settings)
    return build_headline(settings, arms), arms.chosen.diagnosis
