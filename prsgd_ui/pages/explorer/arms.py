"""The Explorer's arms, selected by name from the outputs of its requests."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import pandas as pd

from prsgd_core import Arm
from prsgd_core.facade.definitions import Problem
from prsgd_core.facade.diagnosis import Diagnosis
from prsgd_core.plateau import constant_gain_plateau, has_plateau
from prsgd_ui.page_model.fields import METHOD_NAMES
from prsgd_ui.page_model.requests import SimulationOutput
from prsgd_ui.page_model.summaries import ArmSummary, RunSummary
from prsgd_ui.pages.shared.explorer_settings import ResolvedExplorerSettings


@dataclass(frozen=True)
class MainArms:
    """The chosen arm and its baseline, at the checkpoints that their run has reached."""

    chosen: ArmSummary
    baseline: ArmSummary

    @classmethod
    def from_output(
        cls, settings: ResolvedExplorerSettings, output: SimulationOutput[RunSummary]
    ) -> Self | None:
        """Select the arms from the output of the main request; None before its first checkpoint."""
        if output.data is None:
            return None
        arms_by_name = {arm.name: arm for arm in output.data.arms}
        return cls(
            chosen=arms_by_name[settings.build_arm(settings.rate).name],
            baseline=arms_by_name[settings.build_baseline_arm().name],
        )

    def get_final_arms(self) -> FinalArms | None:
        """Return both arms' final rows and diagnoses; None until the run has finished."""
        if self.chosen.diagnosis is None or self.baseline.diagnosis is None:
            return None
        return FinalArms(
            chosen=FinalArm(self.chosen.final_row, self.chosen.diagnosis),
            baseline=FinalArm(self.baseline.final_row, self.baseline.diagnosis),
        )


@dataclass(frozen=True)
class FinalArm:
    """The `ArmSummary.final_row` and the diagnosis of an arm whose run has finished."""

    row: pd.Series
    diagnosis: Diagnosis


@dataclass(frozen=True)
class FinalArms:
    """The chosen arm and its baseline at the last checkpoint."""

    chosen: FinalArm
    baseline: FinalArm


def select_sweep_arms(
    settings: ResolvedExplorerSettings, outputs: Iterable[SimulationOutput[RunSummary]]
) -> dict[float, ArmSummary]:
    """Return the grid's arms that have finished, by ascending β."""
    arms_by_name = {arm.name: arm for output in outputs if output.data for arm in output.data.arms}
    names_by_beta = dict(zip(settings.betas, (arm.name for arm in settings.build_sweep_arms()), strict=True))
    return {beta: arms_by_name[name] for beta, name in sorted(names_by_beta.items()) if name in arms_by_name}


def format_chosen_label(settings: ResolvedExplorerSettings) -> str:
    """Format the chosen arm's method and stabilization rate, as in "SA-RMSProp, β = 0.6"."""
    rate = f"ρ = {settings.rho:g}" if settings.way == "constant" else f"β = {settings.beta:g}"
    return f"{METHOD_NAMES[settings.method]}, {rate}"


@lru_cache(maxsize=64)
def predict_plateau(problem: Problem, arm: Arm) -> pd.Series | None:
    """Return the predicted plateau of an arm with a constant gain, or None if no prediction applies."""
    return constant_gain_plateau(problem, arm) if has_plateau(problem, arm) else None
