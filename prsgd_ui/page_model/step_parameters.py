"""The automatic step parameters, rounded so that a link can hold them."""

from prsgd_core import Arm
from prsgd_core.facade.definitions import Population
from prsgd_core.facade.diagnosis import resolve_arm

STEP_FIELDS = ("eta0", "max_step", "ridge")


def round_significant(value: float) -> float:
    """Round to four significant digits, which are short in a link and equal on every platform."""
    return float(f"{value:.4g}")


def resolve_step_parameters(population: Population, arm: Arm, n: int = 1) -> dict[str, float]:
    """Return each of `STEP_FIELDS` of the resolved arm, rounded. The default `n` suits any run length."""
    resolved_arm = resolve_arm(population, arm.replace(burn_in=0), n)  # These pages have no burn-in.
    return {name: round_significant(float(getattr(resolved_arm, name))) for name in STEP_FIELDS}
