"""The studies' result tables, and their serialisation as results.json."""

import json
import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any, Self

import pandas as pd

from prsgd_core.experiment import Experiment
from prsgd_core.paper.study import PACKAGE_DIRECTORY
from prsgd_core.results.result import Result


class SlopeWindow(StrEnum):
    """The range of checkpoints on which a slope is fitted. Each value appears in the column `window`."""

    FULL = "whole"
    SECOND_HALF = "second half"  # On a logarithmic scale.
    LATE = "from 100,000"


@dataclass(frozen=True, eq=False)
class StudyTables:
    """One study's tables. `slopes` has a row for each window and arm."""

    experiment: Experiment
    summary: pd.DataFrame
    slopes: pd.DataFrame

    @classmethod
    def from_result(cls, result: Result) -> Self:
        first_step, last_step = result.experiment.steps[0], result.experiment.steps[-1]
        window_starts = {
            SlopeWindow.FULL: first_step,
            SlopeWindow.SECOND_HALF: math.sqrt(first_step * last_step),
            SlopeWindow.LATE: 100_000,
        }
        slope_tables = [
            result.slopes((start, last_step)).assign(window=window.value)
            for window, start in window_starts.items()
        ]
        # The settings columns would duplicate the experiment, which is stored with the tables.
        settings_columns = result.settings.columns
        return cls(
            result.experiment,
            summary=result.summary().drop(columns=settings_columns),
            slopes=pd.concat(slope_tables, ignore_index=True).drop(columns=settings_columns),
        )

    def to_json(self) -> dict[str, Any]:
        tables = {"summary": self.summary.to_dict("list"), "slopes": self.slopes.to_dict("list")}
        return {"experiment": self.experiment.to_dict(), **tables}

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        return cls(
            Experiment.from_dict(document["experiment"]),
            pd.DataFrame(document["summary"]),
            pd.DataFrame(document["slopes"]),
        )


@dataclass(frozen=True, eq=False)
class Reproduction:
    """Every study's tables, with the command and version that produced them. Each experiment has its seed."""

    command: str
    version: str
    studies: dict[str, StudyTables]

    @property
    def provenance(self) -> str:
        seeds = ", ".join(sorted({str(tables.experiment.seed) for tables in self.studies.values()}))
        return f"Made by “{self.command}” with prsgd {self.version}, seed {seeds}"

    def dumps(self) -> bytes:
        """Serialise to the content of a results.json."""
        studies = {name: tables.to_json() for name, tables in self.studies.items()}
        return json.dumps(
            {"format": 1, "command": self.command, "version": self.version, "studies": studies}
        ).encode()

    @classmethod
    def loads(cls, content: bytes) -> Self:
        """Parse the content of a results.json."""
        document = json.loads(content)
        studies = {name: StudyTables.from_json(tables) for name, tables in document["studies"].items()}
        return cls(document["command"], document["version"], studies)


@cache
def shipped() -> Reproduction:
    """Load the results of a full run, which are included in the package.

    >>> int(shipped().studies["violation"].summary["n"].max())
    5000000
    """
    return Reproduction.loads((PACKAGE_DIRECTORY / "results.json").read_bytes())
