"""Resolution of the "auto" fields, and the test of whether a run's transient has decayed."""

from prsgd_core.tuning.transient import start_up

__all__ = ["start_up"]
