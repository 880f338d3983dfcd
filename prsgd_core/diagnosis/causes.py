"""The causes of a coverage failure, and the anomalies that a run can show without identifying a cause."""

from enum import Enum, StrEnum, auto


class Cause(StrEnum):
    """The values of the `cause` column of `Result.verdicts`."""

    TRANSIENT = "start-up"
    CONDITIONING = "conditioning"
    LONG_STEPS = "long steps"
    UNSTABILIZED_PRECONDITIONER = "a preconditioner that does not settle"
    NONLINEAR_STEP = "a step that is not linear in the gradient"
    CLIPPING = "clipping"
    SHORT_PATH = "too short a path"
    SHORT_SEPARATE_RUNS = "too short separate runs"
    RARE_ROWS = "rare rows"
    TOO_FEW_ROWS = "too few rows"
    UNEXPLAINED = "unexplained"


class Anomaly(Enum):
    """A measurement that is reported with `Cause.UNEXPLAINED`."""

    ASCENT_DIRECTION = auto()  # The rule's step increases the loss.
    SHRINKAGE = auto()  # The iterates converge to a point between x* and 0.
    SHIFTED_LIMIT = auto()  # The iterates converge to some other point than x*.
    EXCESS_NOISE = auto()  # The mean gradient noise has a larger variance than S/n.
