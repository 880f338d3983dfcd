"""Resolves the races between a page's state on the server and the browser's URL and updates."""

import time
from collections import deque
from collections.abc import Callable, Mapping

type Query = Mapping[str, str]

# Longer than a round trip, and shorter than a user takes to see a change and press Back.
STALE_QUERY_SECONDS = 1.0
_MAX_SUPERSEDED_QUERIES = 32


class ClientSync:
    """Decides whether the server's settings or those in a request are the newer.

    Attributes:
        is_dirty: A control has changed since the last full run, so the request's URL is out of date.
        reset_count: The number of resets and presets. The browser drops a lost update that predates one.
        acknowledged_stamp: The stamp of the last update received. The browser resends an update until
            it sees its stamp here.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.is_dirty = False
        self.reset_count = 0
        self.acknowledged_stamp: float | None = None
        self._clock = clock
        self._was_reset_in_request = False
        # The last query written to the browser, unless one has been read from it since.
        self._last_written_query: Query | None = None
        # Each query that a recent change replaced, with the time of that change.
        self._superseded_queries: deque[tuple[Query, float]] = deque(maxlen=_MAX_SUPERSEDED_QUERIES)

    def mark_dirty(self) -> None:
        self.is_dirty = True

    def record_change(self, previous_query: Query) -> None:
        """Record that a change of settings has superseded `previous_query`."""
        self._superseded_queries.append((previous_query, self._clock()))

    def record_reset(self) -> None:
        """Record that a reset or a preset has replaced all the settings."""
        self._was_reset_in_request = True
        self.reset_count += 1

    def should_apply_update(self, stamp: float) -> bool:
        """Return false for a repeated update, and for one in the same request as a reset.

        Streamlit runs a button's callback first, even if the update preceded the click.
        """
        return stamp != self.acknowledged_stamp and not self._was_reset_in_request

    def acknowledge_update(self, stamp: float) -> None:
        self.acknowledged_stamp = stamp

    def begin_run(self, url_query: Query, server_query: Query) -> None:
        """Mark the state dirty if `url_query` was superseded within STALE_QUERY_SECONDS.

        Two quick key presses that cancel out run no callback, and would otherwise look like Back.
        """
        now = self._clock()
        if url_query != server_query and any(
            url_query == query and now - superseded_at < STALE_QUERY_SECONDS
            for query, superseded_at in self._superseded_queries
        ):
            self.mark_dirty()

    def end_run(self) -> None:
        self.is_dirty = False
        self._was_reset_in_request = False

    def should_read_url(self, url_query: Query, server_query: Query) -> bool:
        """Return whether `url_query` comes from navigation, and so overrides `server_query`."""
        return bool(url_query) and not self.is_dirty and url_query != server_query

    def should_write_url(self, url_query: Query, server_query: Query) -> bool:
        """Return whether the browser's URL differs from `server_query`, or will after a write in transit."""
        return url_query != server_query or self._last_written_query not in (None, server_query)

    def record_url_read(self) -> None:
        self._last_written_query = None

    def record_url_write(self, query: Query) -> None:
        self._last_written_query = query

    def leave_page(self) -> None:
        """Discard unfinished synchronisation, so that it cannot override the next link to this page."""
        self.is_dirty = False
        self._last_written_query = None
