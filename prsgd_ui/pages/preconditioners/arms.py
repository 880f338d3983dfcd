"""The page's six arms: the paper's four methods, and SA-RMSProp with two constant gains."""

from typing import Any

from prsgd_core import Arm
from prsgd_core.facade.definitions import PAPER_METHODS
from prsgd_ui.plotting.curves import CurveStyle
from prsgd_ui.plotting.palette import METHOD_COLOURS

CONSTANT_GAIN_METHOD = "sa_rmsprop"
# The constant gain that the headline and the animation show.
HIGHEST_GAIN = 0.999
_DASHES_BY_GAIN = {0.5: "dash", HIGHEST_GAIN: "dot"}


def build_arms(**shared_values: Any) -> list[Arm]:
    """Build the six arms, each with the fields in `shared_values`."""
    return [
        *(Arm.from_dict({**shared_values, "method": method}) for method in PAPER_METHODS),
        *(
            Arm.from_dict(
                {**shared_values, "method": CONSTANT_GAIN_METHOD, "gain": "constant", "gain_scale": gain}
            )
            for gain in _DASHES_BY_GAIN
        ),
    ]


def has_constant_gain(arm: Arm) -> bool:
    return arm.gain == "constant"


def has_highest_gain(arm: Arm) -> bool:
    return has_constant_gain(arm) and arm.gain_scale == HIGHEST_GAIN


def get_style(arm: Arm) -> CurveStyle:
    """Return the label, colour and dash of one of the six arms."""
    colour = METHOD_COLOURS[arm.method]
    if has_constant_gain(arm):
        assert arm.gain_scale is not None
        return CurveStyle(f"RMSProp, ρ = {arm.gain_scale}", colour, _DASHES_BY_GAIN[arm.gain_scale])
    return CurveStyle(PAPER_METHODS[arm.method].title, colour)
