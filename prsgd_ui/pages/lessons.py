"""The lessons: page presets that each pose a question before the run and answer it afterwards.

tests/ui/test_lessons.py runs each lesson and checks the claims of its answer.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from prsgd_ui.pages.preconditioners.page import SA_ONS_WINS_PRESET


@dataclass(frozen=True)
class Lesson:
    """A question and its answer, for the page whose path is `page` at the field values `settings`."""

    title: str
    page: str
    settings: Mapping[str, Any]
    question: str
    answer: str


_PAPER_LESSONS = {
    "normal": Lesson(
        "Averaging makes SGD normal",
        "clt",
        {},
        "We take the Polyak–Ruppert average of SGD's iterates and build 95% intervals from the central limit "
        "theorem. The noise is heteroskedastic. Will intervals that use only the curvature H⁻¹ get it right "
        "in the end?",
        "No. The error does become normal, and sandwich intervals cover about 95%. But H⁻¹ is the "
        "covariance only when S = H. Here it is too large, so its intervals are too wide and cover over 98% "
        "however long the run. With other noise they would be too narrow. See the dashed grey curve in the "
        "first chart under “When is the sandwich needed?”.",
    ),
    "below": Lesson(
        "Below the threshold",
        "explorer",
        {"beta": 0.6},
        "The preconditioner changes by about t to the power −0.6 at step t, following the sign of the error. "
        "It is bounded, and its changes die away. Does more data make the 95% intervals better or "
        "worse?",
        "Worse. The changes bias the average, and the bias shrinks more slowly than the intervals do. "
        "√n‖Rₙ‖ grows, and by n = 100,000 coverage is below 25%, while the baseline stays near 95%.",
    ),
    "above": Lesson(
        "Above the threshold",
        "explorer",
        {"beta": 1},
        "The same adversary now changes the preconditioner by 1/t a step. Its total movement is still "
        "unbounded. Do the intervals recover? And at which β will the slope of √n‖Rₙ‖ cross zero?",
        "They recover: √n‖Rₙ‖ shrinks and coverage is near 95%, as Theorem 3.4 promises. The slope crosses "
        "zero between β = 0.8 and 0.9, at the threshold (α+1)/2 = 0.85.",
    ),
    "cliff": Lesson(
        "Why coverage hides the line",
        "threshold_map",
        {"measure": "coverage", "alpha": 0.6, "beta": 0.75},
        "At α = 0.6, β = 0.75 is just below the threshold. Will its coverage look bad at "
        "n = 100,000? After the run, drag n to 10¹².",
        "Hardly: it is still above 80%. The bias grows only like n to the power 0.05, so it takes many "
        "decades to show. The first-order prediction has it below 60% at n = 10¹², as the cliff closes in "
        "on the line. It is the slope that marks the threshold, not the coverage.",
    ),
    "tight": Lesson(
        "Tight, yet not necessary",
        "proposition",
        {"beta": 0.6},
        "Proposition 3.5 makes √n·Rₙ grow with an Mₜ that alternates at β = 0.6. We put such an Mₜ into "
        "real SGD. Does the remainder still grow?",
        "No: it shrinks, and coverage stays near 95%. The same holds for a gain exponent of 0.6. The "
        "construction works because the error alternates in step with Mₜ, and real errors do not. Of the "
        "three real runs only feedback, which reads the error's sign, makes the remainder grow.",
    ),
    "constant": Lesson(
        "A gain that never stabilizes",
        "explorer",
        {"way": "constant", "rho": 0.999},
        "RMSProp with a constant gain of 0.999 forgets almost everything at each step. Will √n‖Rₙ‖ grow, "
        "shrink or level off?",
        "It levels off, within 10% of the predicted plateau. The preconditioner's noise adds variance but "
        "no bias, so NMSE stays above the baseline's, and coverage falls a little short without collapsing.",
    ),
    "newton": Lesson(
        "What a full matrix buys",
        "preconditioners",
        SA_ONS_WINS_PRESET,
        "The covariates are correlated, with κ = 73. All four methods have the same limit and the same step "
        "sizes. Which of them have valid intervals by n = 20,000?",
        "Only SA-ONS covers close to 95%. Its P undoes the correlation, so the transient decays at the same "
        "rate in every direction. Plain SGD and diagonal SA-RMSProp cover less than half the time, and "
        "SA-AdaGrad is between. The cause is the transient and not β: all three adaptive methods stabilize "
        "at β̂ near 1.",
    ),
}
_PRACTICE_LESSONS = {
    "intervals": Lesson(
        "Intervals without an oracle",
        "intervals",
        {},
        "The plug-in interval estimates the sandwich, and random scaling measures the path itself. Which "
        "of them survives a constant gain? Which survives feedback?",
        "Of the two, only random scaling survives the constant gain: it widens with the inflated variance, "
        "while the plug-in tracks the oracle and falls short with it. Neither survives feedback, which moves "
        "the centre. The corrected interval moves it back, and survives both; the next lesson shows how.",
    ),
    "corrected": Lesson(
        "Subtracting the remainder",
        "explorer",
        {"kind": "logistic", "corrected": True},
        "The adversary of lesson 2 now acts on a logistic regression. Each run also estimates its own "
        "remainder and Taylor term, from its gradients and Hessians, and subtracts them. How will the "
        "coverage of that corrected estimate depend on β?",
        "It hardly does. The plain average covers less than 25% at β = 0.6, while the corrected estimate "
        "covers about 95% at every β, with an NMSE near 1. The remainder still grows: it is subtracted, not "
        "prevented. This is our derivation and a measurement, not a theorem, and it costs Hessians and "
        "O(d²) a step. Choose the quantile problem under More settings, which has no sample Hessian, and the "
        "threshold rules again.",
    ),
    "optimisers": Lesson(
        "RMSProp as people run it",
        "optimisers",
        {},
        "PyTorch's RMSProp puts the current gradient into its own preconditioner. On real data, will the "
        "average of its iterates be right if we wait?",
        "No: at n = 100,000 it is still biased, and mean coverage is below 85% and falling. Adam's decay of "
        "0.999 leaves a smaller bias, so its mean coverage is near 95% so far; at n = 10⁶ it falls too. "
        "SA-RMSProp, whose preconditioner is predictable, shows no bias. The theorem applies only to it.",
    ),
    "mending": Lesson(
        "Fixing Adam",
        "optimisers",
        {"problem": "skewed"},
        "Under skewed noise, Adam's fixed decay leaves a bias. We let the decay tend to 1, so that the new "
        "gradient weighs t to the power −γ. The bias then dies away for any γ above 0. Is any such γ enough "
        "for valid intervals?",
        "No. The intervals narrow like 1/√n, so the bias must shrink faster, and we derive a second "
        "threshold at γ = ½. At n = 10⁶ the measured slope crosses zero a little above it, between 0.5 "
        "and 0.6. With γ = 0.3 the intercept's interval never covers, and with γ = 0.8 it covers about 95%. "
        "Subtracting the remainder fixes the fixed decay too, at the price of Hessians. Neither is proved.",
    ),
    "data": Lesson(
        "On real data",
        "your_data",
        {},
        "On the breast cancer data, each method gets the steps that suit it best. Which method then has the "
        "least error? And with no oracle, which intervals can be trusted?",
        "On this well-conditioned table there is nothing between the methods. The plug-in and the corrected "
        "interval hold with all four, at the oracle's width. Random scaling holds too, but is over a fifth "
        "wider. Zhu, Chen and Wu's growing batches fall short, but that is not true of all batch means: five "
        "equal batches cover about 95%. Now upload a table of your own.",
    ),
}
# By the value of `lesson` in a link, in teaching order.
LESSONS = _PAPER_LESSONS | _PRACTICE_LESSONS
COURSES = {"The paper, in about 20 minutes": _PAPER_LESSONS, "Past the paper": _PRACTICE_LESSONS}
TITLE = "A tour, one question at a time"
INTRODUCTION = "Each lesson takes two or three minutes. Predict, run, then move the controls."


def get_lesson_number(name: str) -> int:
    """Return the lesson's position in `LESSONS`, counting from 1."""
    return list(LESSONS).index(name) + 1


def get_next_lesson(name: str) -> str | None:
    """Return the name of the lesson after `name`, or None for the last."""
    return dict(pairwise(LESSONS)).get(name)
