"""Three mechanisms by which real SGD stabilizes at rate β, each with a baseline that has its step sizes."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Self

from prsgd_core import Arm
from prsgd_core.facade.analysis import SLOPE_SPAN
from prsgd_core.facade.definitions import inherit_field
from prsgd_ui.pages.shared.explorer_settings import ExplorerSettings


class MechanismLabels(NamedTuple):
    """A mechanism's chart title, and its noun phrase in a sentence."""

    title: str
    phrase: str


MECHANISM_LABELS = {
    "alternating": MechanismLabels("(b) That Mₜ in real SGD", "an alternating Mₜ"),
    "gain": MechanismLabels("(c) A gain exponent", "a gain exponent"),
    "feedback": MechanismLabels("(d) Feedback", "feedback"),
}
# Automatic steps are capped up to about this step, and their slopes are assessed at any n.
_TOLERATED_CAPPED_STEPS = 1000


class MechanismSettings(ExplorerSettings):
    """The Explorer's settings for one mechanism, extended to any strength, including none."""

    strength: float = inherit_field(Arm, "strength")
    is_unperturbed: bool = False

    def build_arm(self, beta: float, label: str | None = None) -> Arm:
        arm = super().build_arm(beta, label)
        return arm.unperturbed.replace(label=label) if self.is_unperturbed else arm


class ConstructionMismatch(Enum):
    """A way in which an arm's settings lack the construction's α or β, so that it cannot test them."""

    NO_GAIN = auto()  # Plain SGD has no accumulator.
    NO_PERTURBATION = auto()  # c_M is 0.
    CAPPED_STEPS = auto()  # The step size is still at its cap in the slope's window.


def compute_last_capped_step(arm: Arm) -> float:
    """Return the step t at which η₀/tᵅ falls to the cap."""
    steps = arm.resolved_steps
    return float((steps.eta0 / steps.max_step) ** (1 / arm.alpha))


@dataclass(frozen=True)
class Mechanism:
    """A mechanism's arm and baseline.

    Attributes:
        name: Its key in `MECHANISM_LABELS`, and the label of `arm`.
        has_separate_baseline: Whether its steps differ from those of the baseline that the others share,
            as they do for a gain that forgets quickly.
    """

    name: str
    arm: Arm
    baseline: Arm
    has_separate_baseline: bool

    @classmethod
    def from_settings(cls, settings: MechanismSettings, shared_baseline: Arm) -> Self:
        """Build the mechanism `settings.way`, with `shared_baseline` if that has the same steps."""
        arm = settings.build_arm(settings.beta, settings.way)
        if arm.resolved_steps == shared_baseline.resolved_steps:
            return cls(settings.way, arm, shared_baseline, has_separate_baseline=False)
        baseline = settings.build_baseline_arm().replace(label=f"baseline for {settings.way}")
        return cls(settings.way, arm, baseline, has_separate_baseline=True)

    def find_mismatch(self, n: int) -> ConstructionMismatch | None:
        """Return why a run of `n` steps cannot test the construction's exponents, whatever it measures."""
        if self.name == "gain" and not self.arm.definition.has_accumulator:
            return ConstructionMismatch.NO_GAIN
        if self.name != "gain" and self.arm.perturbation == "none":
            return ConstructionMismatch.NO_PERTURBATION
        if round(compute_last_capped_step(self.arm), -3) > max(n / SLOPE_SPAN, _TOLERATED_CAPPED_STEPS):
            return ConstructionMismatch.CAPPED_STEPS
        return None


def list_arms(mechanisms: Collection[Mechanism]) -> list[Arm]:
    """Return the mechanisms' arms, followed by their distinct baselines."""
    baselines = dict.fromkeys(mechanism.baseline for mechanism in mechanisms)
    return [*(mechanism.arm for mechanism in mechanisms), *baselines]
