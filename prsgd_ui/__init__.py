"""The dashboard, the command line, and figures of a result."""

lazy from prsgd_ui.plotting.figure import plot  # Lazy, so `prsgd --help` imports neither Numba nor Plotly.

__all__ = ["plot"]
