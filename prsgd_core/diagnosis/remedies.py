"""Remedies as typed records. `messages.py` formats them."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Self

from prsgd_core.arm import AUTO_FIELDS, Arm
from prsgd_core.diagnosis.causes import Anomaly, Cause

_MAX_STEP_COUNT = 10**10


class RemedyKind(Enum):
    """The action that a `Remedy` asks for."""

    USE_AUTOMATIC_STEPS = auto()
    KEEP_AUTOMATIC_STEPS = auto()  # Resolve automatic steps again, because another remedy changes them.
    SET_STEP_SIZES = auto()
    SET_BURN_IN = auto()
    INCREASE_N = auto()
    USE_SA_RMSPROP = auto()
    USE_SA_ONS = auto()
    USE_DEFAULT_GAIN = auto()
    RESET_ACCUMULATOR_START = auto()
    REMOVE_PERTURBATION = auto()
    RAISE_BETA = auto()
    REMOVE_CLIP = auto()
    # The kinds below change no parameter: the user must edit the rule or inspect the data.
    MAKE_RULE_PREDICTABLE = auto()
    STABILIZE_RULE = auto()
    PRECONDITION_RULE = auto()
    CHECK_RULE_SIGN = auto()
    CHECK_WEIGHT_DECAY = auto()
    CHECK_OPTIMUM = auto()
    CHECK_ROW_DISTRIBUTION = auto()
    COMPARE_WITH_BASELINE = auto()


@dataclass(frozen=True)
class Remedy:
    """One action, and its `changes` to the arm's fields and the experiment's `n`."""

    kind: RemedyKind
    changes: frozendict[str, Any] = frozendict()


@dataclass(frozen=True)
class Failure:
    """The cause of a coverage failure, and the remedies to apply together.

    Attributes:
        alternative_interval: An interval that works with no change to the run.
        ruled_out: With `Cause.UNEXPLAINED`, the causes whose test of evidence was negative.
        anomalies: With `Cause.UNEXPLAINED`, what the run shows instead.
    """

    cause: Cause
    remedies: tuple[Remedy, ...] = ()
    alternative_interval: str | None = None
    ruled_out: tuple[Cause, ...] = ()
    anomalies: tuple[Anomaly, ...] = ()

    @property
    def changes(self) -> dict[str, Any]:
        """The merged changes of all remedies, as a new dict."""
        return merge_changes(self.remedies)

    def add_remedy(self, remedy: Remedy) -> Self:
        """Return a copy with `remedy` last, replacing any remedy of the same kind."""
        return replace(self, remedies=(*remove_kind(self.remedies, remedy.kind), remedy))


AUTOMATIC_STEPS = Remedy(RemedyKind.USE_AUTOMATIC_STEPS, frozendict(AUTO_FIELDS))
KEEP_AUTOMATIC_STEPS = Remedy(RemedyKind.KEEP_AUTOMATIC_STEPS, frozendict(AUTO_FIELDS))
REMOVE_CLIP = Remedy(RemedyKind.REMOVE_CLIP, frozendict(clip=None))
RAISE_BETA = Remedy(RemedyKind.RAISE_BETA, frozendict(beta=1))


def make_burn_in_remedy(n: int) -> Remedy:
    """Return a burn-in of n/2 steps."""
    return Remedy(RemedyKind.SET_BURN_IN, frozendict(burn_in=n // 2))


def make_longer_run_remedy(n: float) -> Remedy:
    """Return a run of `n` steps, rounded to two significant digits."""
    return Remedy(RemedyKind.INCREASE_N, frozendict(n=min(_MAX_STEP_COUNT, math.ceil(float(f"{n:.2g}")))))


def make_scaled_steps_remedy(arm: Arm, factor: float) -> Remedy:
    """Return the arm's `eta0` and effective `max_step` times `factor`, to three significant digits."""
    eta0, max_step = arm.resolved_steps.eta0, arm.resolved_steps.max_step
    changes = frozendict(
        eta0=float(f"{factor * eta0:.3g}"), max_step=float(f"{factor * min(eta0, max_step):.3g}")
    )
    return Remedy(RemedyKind.SET_STEP_SIZES, changes)


def remove_kind(remedies: tuple[Remedy, ...], kind: RemedyKind) -> tuple[Remedy, ...]:
    """Return `remedies` without those of `kind`."""
    return tuple(remedy for remedy in remedies if remedy.kind is not kind)


def merge_changes(remedies: tuple[Remedy, ...]) -> dict[str, Any]:
    """Merge the changes of `remedies`; a later value overrides an earlier one."""
    return {name: value for remedy in remedies for name, value in remedy.changes.items()}


def apply_remedies(arm: Arm, n: int, remedies: tuple[Remedy, ...]) -> tuple[Arm, int]:
    """Return the arm and `n` after `remedies`."""
    changes = merge_changes(remedies)
    n = changes.pop("n", n)
    return arm.replace(**changes), n
