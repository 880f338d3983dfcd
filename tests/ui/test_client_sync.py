"""The races between a page's state and the browser, without Streamlit."""

import pytest

from prsgd_ui.page_model.client_sync import STALE_QUERY_SECONDS, ClientSync

OLD_QUERY = {"beta": "0.6"}
NEW_QUERY = {"beta": "0.7"}


def test_only_a_different_nonempty_url_is_read():
    sync = ClientSync()
    assert sync.should_read_url(OLD_QUERY, NEW_QUERY)
    assert not sync.should_read_url(NEW_QUERY, NEW_QUERY)
    assert not sync.should_read_url({}, NEW_QUERY)


@pytest.mark.parametrize("finish", [ClientSync.end_run, ClientSync.leave_page])
def test_a_control_overrides_the_url_until_the_run_or_the_visit_ends(finish):
    sync = ClientSync()
    sync.mark_dirty()
    assert not sync.should_read_url(OLD_QUERY, NEW_QUERY)
    finish(sync)
    assert sync.should_read_url(OLD_QUERY, NEW_QUERY)


@pytest.mark.parametrize(
    ("elapsed_seconds", "url_query", "expected_dirty"),
    [
        (0.9 * STALE_QUERY_SECONDS, OLD_QUERY, True),
        (STALE_QUERY_SECONDS, OLD_QUERY, False),
        (0, {"beta": "1"}, False),
        (0, NEW_QUERY, False),
    ],
)
def test_only_a_recently_superseded_url_is_stale(elapsed_seconds, url_query, expected_dirty):
    now = 0.0
    sync = ClientSync(clock=lambda: now)
    sync.record_change(OLD_QUERY)
    sync.record_change(NEW_QUERY)
    now = elapsed_seconds
    sync.begin_run(url_query, NEW_QUERY)
    assert sync.is_dirty == expected_dirty


def test_a_resent_update_is_applied_once():
    sync = ClientSync()
    assert sync.should_apply_update(0.25)
    sync.acknowledge_update(0.25)
    sync.end_run()
    assert not sync.should_apply_update(0.25)
    assert sync.should_apply_update(0.5)


def test_a_reset_overrides_only_an_update_in_the_same_request():
    sync = ClientSync()
    sync.record_reset()
    assert not sync.should_apply_update(0.25)
    sync.end_run()
    assert sync.should_apply_update(0.5)
    assert sync.reset_count == 1


def test_the_url_is_written_only_if_it_differs():
    sync = ClientSync()
    assert sync.should_write_url(OLD_QUERY, NEW_QUERY)
    sync.record_url_write(NEW_QUERY)
    assert not sync.should_write_url(NEW_QUERY, NEW_QUERY)


@pytest.mark.parametrize("discard_write", [ClientSync.record_url_read, ClientSync.leave_page])
def test_a_reverted_change_rewrites_the_url_while_a_write_is_in_transit(discard_write):
    sync = ClientSync()
    sync.record_url_write(NEW_QUERY)
    assert sync.should_write_url(OLD_QUERY, OLD_QUERY)
    discard_write(sync)
    assert not sync.should_write_url(OLD_QUERY, OLD_QUERY)
