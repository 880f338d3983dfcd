"""Conversion between a page's settings and its URL."""

from types import SimpleNamespace

import pytest

from prsgd_ui.page_model.client_sync import ClientSync
from prsgd_ui.page_model.links import SettingsPair, parse_link, remove_tracking_parameters
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.pages.shared.explorer_settings import ExplorerSettings
from prsgd_ui.streamlit_app.state import PageState, synchronise_page_state


def test_a_link_round_trips_every_field():
    settings = SettingsPair.from_requested(ExplorerSettings(beta=0.853, eta0=1e-7, seed=12, way="gain"))
    assert set(ExplorerSettings.model_fields) <= set(settings.to_query())
    assert parse_link(ExplorerSettings, settings.to_query()) == (settings, [])


def test_a_link_retains_its_automatic_values_when_the_defaults_change():
    settings = SettingsPair(ExplorerSettings(), ExplorerSettings(eta0=1.25, replications=24).resolve())
    assert parse_link(ExplorerSettings, settings.to_query()) == (settings, [])


def test_an_edited_link_discards_stale_automatic_values():
    edited_query = SettingsPair.from_requested(ExplorerSettings()).to_query() | {"d": "40"}
    expected = SettingsPair.from_requested(ExplorerSettings(d=40))
    assert parse_link(ExplorerSettings, edited_query) == (expected, [])


@pytest.mark.parametrize("invalid_value", ["", "nan", "-1", "1e999", "<b>x</b>", "auto~x"])
@pytest.mark.parametrize("name", [*ExplorerSettings.model_fields, "colour"])
def test_an_invalid_parameter_is_reported_by_name_and_ignored(name, invalid_value):
    settings, (error_message,) = parse_link(ExplorerSettings, {name: invalid_value})
    assert name in error_message
    assert settings.requested == ExplorerSettings()


def test_tracking_parameters_are_removed_and_misspelled_ones_retained():
    tracking_query = dict.fromkeys(["utm_source", "UTM_Campaign", "fbclid", "gclid", "mc_eid", "_gl"], "x")
    retained_query = dict.fromkeys([*ExplorerSettings.model_fields, "alhpa", "utm", "check"], "x")
    assert remove_tracking_parameters(tracking_query | retained_query) == retained_query


def test_the_previous_url_is_stale_just_after_a_change_and_later_means_back_navigation(monkeypatch):
    query = {"beta": "0.6"}
    clock = SimpleNamespace(seconds=0.0)
    # The browser never applies the server's updates, so it always sends `query`.
    query_params = SimpleNamespace(to_dict=query.copy, from_dict=lambda _: None)
    streamlit = SimpleNamespace(session_state={}, query_params=query_params)
    monkeypatch.setattr(f"{synchronise_page_state.__module__}.st", streamlit)

    def get_beta_at(seconds):
        clock.seconds = seconds
        rerun_state: PageState = synchronise_page_state(PAGES["explorer"])
        return rerun_state.settings.resolved.beta

    state: PageState = synchronise_page_state(PAGES["explorer"])
    state.sync = ClientSync(clock=lambda: clock.seconds)
    query.update(state.to_query())
    state.update_settings(beta=0.61)
    assert get_beta_at(0.0) == 0.61  # The rerun that the change triggers.
    assert get_beta_at(0.3) == 0.61  # A rerun with no callback.
    assert get_beta_at(2.0) == 0.6  # Back navigation.
