"""The simulations of Start here, all of plain SGD on least squares with d = 1, and their reducers.

The page has no download and states no diagnosis, so its reducers keep arrays rather than a `RunSummary`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prsgd_core import Arm, Experiment, LinearProblem, Result
from prsgd_core.facade.definitions import make_log_checkpoints
from prsgd_core.facade.diagnosis import ORACLE
from prsgd_core.typing import FloatArray
from prsgd_ui.page_model.requests import SimulationRequest

SCALED_REQUEST = "scaled"
COVERAGE_REQUEST = "intervals"
FEEDBACK_REQUEST = "feedback"
THRESHOLD_REQUEST = "threshold"

ALPHA = 0.7
STEP_COUNT = 2000
THRESHOLD_STEP_COUNT = 10**6
REPLICATIONS = 100
SCALE_FACTORS = (0.5, 0.6, 0.8, 1, 1.3, 1.6, 2, 2.5, 3)
STRENGTHS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
BETAS = (0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1, 1.05, 1.1)
# Both are small enough to be stable at the largest of `SCALE_FACTORS`.
_ETA0 = 3
_MAX_STEP = 0.125
PLAIN_ARM = Arm(method="identity", alpha=ALPHA, eta0=_ETA0, max_step=_MAX_STEP)


def _make_feedback_arm(strength: float, beta: float = 0.3) -> Arm:
    """Make the arm with feedback of this `strength`, which at 0 is `PLAIN_ARM`."""
    return PLAIN_ARM.replace(perturbation="feedback", strength=strength, beta=beta) if strength else PLAIN_ARM


STRONG_FEEDBACK_ARM = _make_feedback_arm(max(STRENGTHS))


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Each arm's first replication at every checkpoint, and the final errors of all its replications.

    Attributes:
        checkpoints: (checkpoints,).
        iterate_errors: xₜ − x*, (arms, checkpoints).
        average_errors: x̄ₜ − x*, (arms, checkpoints).
        final_errors: x̄ₙ − x*, (arms, replications).
    """

    checkpoints: np.ndarray
    iterate_errors: FloatArray
    average_errors: FloatArray
    final_errors: FloatArray


class Intervals(NamedTuple):
    """One arm's intervals at the last checkpoint, relative to x*. Both arrays are (replications,)."""

    centres: FloatArray
    half_widths: FloatArray


@dataclass(frozen=True, eq=False)
class FinalIntervals:
    """The oracle's intervals for `PLAIN_ARM` and `STRONG_FEEDBACK_ARM`, and the latter's corrected ones."""

    plain: Intervals
    feedback: Intervals
    corrected_feedback: Intervals


@dataclass(frozen=True, eq=False)
class Remainders:
    """The remainders, whose mean is the bias because the error's other term has mean zero.

    Attributes:
        checkpoints: (checkpoints,).
        values: Rₙ, (arms, replications, checkpoints).
        half_widths: Of the oracle's interval, which every arm and replication shares, (checkpoints,).
    """

    checkpoints: np.ndarray
    values: FloatArray
    half_widths: FloatArray


def extract_trajectories(result: Result) -> Trajectories:
    """Reduce a run to its trajectories, rounded to the precision of a chart."""
    average_errors = result.error[..., 0]
    return Trajectories(
        checkpoints=result.checkpoints,
        iterate_errors=result.iterate_error[:, 0, :, 0].round(3),
        average_errors=average_errors[:, 0].round(3),
        final_errors=average_errors[:, :, -1],
    )


def extract_final_intervals(result: Result) -> FinalIntervals:
    """Reduce the run of `PLAIN_ARM` and `STRONG_FEEDBACK_ARM` to its last intervals."""

    def select_intervals(arm: Arm, interval: str) -> Intervals:
        arm_index = result.experiment.arms.index(arm)
        return Intervals(
            result.centres(interval)[arm_index, :, -1, 0], result.half_widths(interval)[arm_index, :, -1, 0]
        )

    return FinalIntervals(
        plain=select_intervals(PLAIN_ARM, ORACLE),
        feedback=select_intervals(STRONG_FEEDBACK_ARM, ORACLE),
        corrected_feedback=select_intervals(STRONG_FEEDBACK_ARM, "corrected"),
    )


def extract_remainders(result: Result) -> Remainders:
    """Reduce a run to its remainders and the oracle's half-widths."""
    return Remainders(result.checkpoints, result.remainder[..., 0], result.half_widths(ORACLE)[0, 0, :, 0])


def _build_experiment(arms: list[Arm], **changes: object) -> Experiment:
    defaults = {"n": STEP_COUNT, "replications": REPLICATIONS, "problem": LinearProblem(d=1)}
    return Experiment.from_dict({**defaults, "arms": arms, **changes})


def build_all_requests() -> dict[str, SimulationRequest]:
    """Build the page's requests. Their arms follow the order of `SCALE_FACTORS`, `STRENGTHS` and `BETAS`."""
    dense_checkpoints = (1, *range(8, STEP_COUNT + 1, 8))
    scaled = _build_experiment(
        [PLAIN_ARM.replace(eta0=_ETA0 * factor, max_step=_MAX_STEP * factor) for factor in SCALE_FACTORS],
        checkpoints=dense_checkpoints,
    )
    coverage = _build_experiment(
        [PLAIN_ARM, STRONG_FEEDBACK_ARM], intervals=["corrected"], checkpoints=[STEP_COUNT]
    )
    feedback = _build_experiment(
        [_make_feedback_arm(strength) for strength in STRENGTHS], checkpoints=dense_checkpoints
    )
    threshold = _build_experiment(
        [_make_feedback_arm(0.7, beta) for beta in BETAS],
        n=THRESHOLD_STEP_COUNT,
        replications=32,
        checkpoints=make_log_checkpoints(THRESHOLD_STEP_COUNT, 4),
    )
    return {
        SCALED_REQUEST: SimulationRequest(scaled, extract_trajectories, partial=False),
        COVERAGE_REQUEST: SimulationRequest(coverage, extract_final_intervals, partial=False),
        FEEDBACK_REQUEST: SimulationRequest(feedback, extract_trajectories, partial=False),
        THRESHOLD_REQUEST: SimulationRequest(threshold, extract_remainders, partial=False),
    }
