"""The part of a `Result` that pages keep: a record for each arm."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from prsgd_core import Arm, Result
from prsgd_core.facade.diagnosis import Diagnosis


@dataclass(frozen=True, eq=False)
class ArmSummary:
    """One arm of a run. It does not depend on the run's other arms.

    Attributes:
        name: Its entry in `Experiment.names`.
        arm: Its settings, with a number for each "auto".
        rows: Its rows of `Result.summary`, which are none during a burn-in.
        slope: Its row of `Result.slopes`.
        diagnosis: Its entry in `Result.diagnose`; None until the run has finished, or if not requested.
    """

    name: str
    arm: Arm
    rows: pd.DataFrame
    slope: dict[str, Any]
    diagnosis: Diagnosis | None

    @property
    def final_row(self) -> pd.Series:
        """The last of `rows`, followed by the columns of `slope`."""
        return pd.Series(self.rows.iloc[-1].to_dict() | self.slope)


@dataclass(frozen=True, eq=False)
class RunSummary:
    """A run's arms, in the experiment's order. A page that needs more of the result subclasses it."""

    arms: tuple[ArmSummary, ...]

    @property
    def diagnoses(self) -> dict[str, Diagnosis]:
        """The diagnoses by arm name, which are none until the run has finished."""
        return {arm.name: arm.diagnosis for arm in self.arms if arm.diagnosis}

    def build_summary_table(self) -> pd.DataFrame:
        """Return the rows of all the arms, as `Result.summary` does."""
        return pd.concat([arm.rows.assign(arm=arm.name) for arm in self.arms], ignore_index=True)

    def build_extra_tables(self) -> Iterator[pd.DataFrame]:
        """Yield the tables that a download joins to the summary, on `arm` and any column `n`."""
        yield pd.DataFrame([arm.slope | {"arm": arm.name} for arm in self.arms])


def is_finished(result: Result) -> bool:
    """Return whether `result` has reached its experiment's last checkpoint."""
    return bool(result.checkpoints[-1] == result.experiment.steps[-1])


def summarise_arms(result: Result, *, diagnose: bool = True) -> tuple[ArmSummary, ...]:
    """Return a summary of each arm at the checkpoints that `result` has reached.

    A page that shows no diagnosis saves its cost with `diagnose=False`.
    """
    experiment, summary = result.experiment, result.summary()
    slopes = result.slopes().to_dict("records")
    diagnoses = result.diagnose() if diagnose and is_finished(result) else [None] * len(slopes)
    return tuple(
        ArmSummary(name, arm, summary[summary["arm"] == name], slope, diagnosis)
        for name, arm, slope, diagnosis in zip(
            experiment.names, experiment.arms, slopes, diagnoses, strict=True
        )
    )


def summarise_result(result: Result) -> RunSummary:
    """Reduce a result to its arms' summaries. It is the default `SimulationRequest.reduce`."""
    return RunSummary(summarise_arms(result))
