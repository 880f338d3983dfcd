"""The fraction of diverged replications beyond which an arm's means are meaningless."""

from typing import Any

MAX_DIVERGED_FRACTION = 0.01  # Up to this fraction, diverged replications count only as misses.


def exceeds_divergence_limit(diverged_count: Any, replications: int) -> Any:
    """Return whether `diverged_count` is more than `MAX_DIVERGED_FRACTION` of `replications`."""
    return diverged_count / replications > MAX_DIVERGED_FRACTION
