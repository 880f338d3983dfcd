"""The test of whether a run's transient has decayed, so that its results can be attributed to β."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from prsgd_core.arm import Arm
from prsgd_core.problems.population import Population
from prsgd_core.tuning.linearisation import compute_drift_spectrum

_MAX_EXPONENT = 700  # math.exp overflows near 710.


def format_rounded_down(value: float) -> str:
    """Format `value` without rounding it up to a minimum that it does not reach."""
    return f"{math.floor(value * 100) / 100:g}" if value >= 0.01 else f"{value:.1g}"


class PreconditionKind(Enum):
    """A quantity that must reach a minimum before a run can assess β. Each value is its symbol."""

    RELAXATION_COUNT = "K"
    PERTURBED_RELAXATION_COUNT = "K′"
    INITIAL_CONTRACTION = "η₀μ"


_FAILURE_DESCRIPTIONS = {
    PreconditionKind.RELAXATION_COUNT: "the transient still dominates",
    PreconditionKind.PERTURBED_RELAXATION_COUNT: "the perturbation prolongs the transient",
    PreconditionKind.INITIAL_CONTRACTION: "the transient still biases the slope",
}


class Precondition(NamedTuple):
    """A quantity's value in a run, and its required minimum."""

    kind: PreconditionKind
    value: float
    minimum: float

    @property
    def failure_description(self) -> str:
        """The consequence of a value below the minimum, as a clause."""
        return _FAILURE_DESCRIPTIONS[self.kind]

    @property
    def symbol(self) -> str:
        return self.kind.value

    def __str__(self) -> str:
        return (
            f"{self.failure_description} ({self.symbol} = "
            f"{format_rounded_down(self.value)}, needs {self.minimum:g})"
        )


@dataclass(frozen=True)
class Transient:
    """How far a run's transient has decayed, where μ = λ_min(P∞H). The two minimums are empirical."""

    relaxation_count: float  # K = n·ηₙ·μ, the run's length in relaxation times of the slowest mode.
    perturbed_relaxation_count: float  # K′, which is K under the worst-case perturbation.
    initial_contraction: float  # η₀μ
    required_step_count: float  # The n at which both K and K′ reach their minimum.

    MIN_RELAXATION_COUNT = 3.0
    MIN_INITIAL_CONTRACTION = 0.5

    def find_unmet_precondition(self, *, slope: bool) -> Precondition | None:
        """Return the first unmet precondition for assessing coverage, or the slope if `slope` is true."""
        min_count = self.MIN_RELAXATION_COUNT
        preconditions = [
            Precondition(PreconditionKind.RELAXATION_COUNT, self.relaxation_count, min_count),
            Precondition(
                PreconditionKind.PERTURBED_RELAXATION_COUNT, self.perturbed_relaxation_count, min_count
            ),
        ]
        if slope:
            preconditions.append(
                Precondition(
                    PreconditionKind.INITIAL_CONTRACTION,
                    self.initial_contraction,
                    self.MIN_INITIAL_CONTRACTION,
                )
            )
        for precondition in preconditions:
            if precondition.value < precondition.minimum:
                return precondition
        return None

    @property
    def judges_coverage(self) -> bool:
        """Whether the preconditions for assessing coverage are met."""
        return self.find_unmet_precondition(slope=False) is None

    @property
    def can_assess_slope(self) -> bool:
        """Whether the preconditions for assessing the slope are met."""
        return self.find_unmet_precondition(slope=True) is None


def start_up(population: Population, arm: Arm, n: float, slowest: float | None = None) -> Transient:
    """Compute how far an arm's transient has decayed at step n, and so whether a run can assess β.

    Args:
        population: A problem's `population`.
        arm: An arm with numeric step sizes, such as one of `result.experiment.arms`.
        n: The step count.
        slowest: μ = λ_min(P∞H), if it was measured on a custom rule.

    Example:
        >>> from prsgd_core import LinearProblem
        >>> [start_up(LinearProblem().population, Arm(eta0=0.2), n).judges_coverage for n in (1000, 10**5)]
        [False, True]

    References:
        docs/mathematics.md, "Only measured".
    """
    if slowest:
        min_rate = min_perturbed_rate = slowest
    else:
        spectrum = compute_drift_spectrum(population, arm)
        min_rate = spectrum.min_rate
        min_perturbed_rate = min_rate if arm.perturbation == "none" else spectrum.min_perturbed_rate
        if arm.perturbation == "alternating" and arm.strength >= 1:  # mₜ is at most m₂.
            min_perturbed_rate = min(min_perturbed_rate, min_rate / (1 + arm.strength * 2**-arm.beta))

    # Time is n·ηₙ = min(n·max_step, η₀·n^(1−α)), so both terms must reach `required_time`.
    schedule = arm.step_size
    elapsed_time = n * float(schedule.evaluate(n))
    required_time = Transient.MIN_RELAXATION_COUNT / min(min_rate, min_perturbed_rate)
    log_uncapped_count = math.log(required_time / schedule.scale) / (1 - arm.alpha)
    required_count = max(required_time / schedule.cap, math.exp(min(log_uncapped_count, _MAX_EXPONENT)))
    return Transient(
        elapsed_time * min_rate, elapsed_time * min_perturbed_rate, schedule.scale * min_rate, required_count
    )
