"""An experiment: one problem, any number of arms, and its file format."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import tomli_w
from pydantic import Field, SerializeAsAny, field_validator, model_validator

from prsgd_core import sweeps
from prsgd_core.arm import AUTO_FIELDS, Arm
from prsgd_core.engine.plan import TAYLOR_OBSERVER, Plan
from prsgd_core.experiment_file import MAX_FILE_BYTES, read_toml
from prsgd_core.intervals import INTERVALS
from prsgd_core.intervals.batch_means import BATCH_SCALE
from prsgd_core.intervals.interval import DEFAULT_LEVEL
from prsgd_core.kernel.block import Sampler
from prsgd_core.problems import SYNTHETIC_PROBLEMS
from prsgd_core.problems.breast_cancer import BreastCancerProblem
from prsgd_core.problems.covariates import SyntheticProblem
from prsgd_core.problems.linear import LinearProblem
from prsgd_core.problems.population import Population
from prsgd_core.settings import Settings, SettingsError, truncate_repr
from prsgd_core.tables.problem import TableProblem
from prsgd_core.tuning.resolution import resolve_arm

Problem = SyntheticProblem | BreastCancerProblem | TableProblem
PROBLEMS: frozendict[str, type[Problem]] = frozendict(
    {
        **SYNTHETIC_PROBLEMS,
        "breast_cancer": BreastCancerProblem,
        "table": TableProblem,
    }
)
MAX_RESULT_VALUES = 500_000_000
_BASE_VECTOR_COUNT = 3  # The sum of the errors, the sum of the gradients and the iterate's error.


def _quote_names(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


@lru_cache(maxsize=64)
def make_log_checkpoints(n: int, per_decade: int = 10, start: int = 100) -> tuple[int, ...]:
    """Return even, log-spaced checkpoints from `start` (from 2 if n < 3·`start`), followed by n."""
    start = start if n >= 3 * start else 2
    checkpoint_count = math.ceil(per_decade * math.log10(n / start) - 0.3)
    checkpoints = 2 * np.round(start * 10 ** (np.arange(checkpoint_count) / per_decade) / 2).astype(int)
    return (*sorted({int(checkpoint) for checkpoint in checkpoints if checkpoint < n}), n)


def _validate_arm(arm: Arm, population: Population, last_checkpoint: int) -> None:
    """Validate the fields of `arm` whose valid values depend on the problem or the checkpoints."""
    if arm.burn_in != "auto" and arm.burn_in >= last_checkpoint:
        raise SettingsError(
            f"burn_in = {arm.burn_in:,} leaves nothing to average; "
            f"it must be below the last checkpoint, {last_checkpoint:,}."
        )
    # A first gain of 1 overwrites Q₀ with one input, which has rank one unless it includes the penalty.
    is_first_input_only = arm.definition.full_matrix and arm.ridge == 0 and arm.first_gain == 1
    input_has_penalty = arm.input == "hessian" and population.penalty > 0
    if is_first_input_only and population.d > 1 and not input_has_penalty:
        raise SettingsError(
            "ridge = 0 with a first gain of 1 leaves a singular matrix; "
            "ridge or gain_shift must be above 0, or gain_scale below 1."
        )


def _build_arm_notes(arm: Arm, resolved_arm: Arm) -> list[str]:
    """Describe the fields that resolution changed, and those without effect."""
    notes = []
    uses_ridge = arm.definition.has_accumulator and not arm.rule
    assignments = []
    for field in (*AUTO_FIELDS, "accumulator_start"):
        value = getattr(resolved_arm, field)
        if value != getattr(arm, field) and (field != "ridge" or uses_ridge):
            rounded_value = float(f"{value:.4g}")
            assignments.append(f"{field} = {rounded_value:.10g}")
    if assignments:
        notes.append(f'"auto" chose {", ".join(assignments)}.')
    if arm.input != resolved_arm.input:
        notes.append("the loss has no sample Hessian, so the accumulator takes gradients.")
    if ineffective_fields := arm.ineffective_fields:
        notes.append(f"with its other settings, {', '.join(ineffective_fields)} can have no effect.")
    return notes


class Experiment(Settings):
    """One problem, the arms to compare on it, and what to measure.

    All arms use the same draws, which depend only on the problem, the seed and the replication.
    The arguments are the keys of an experiment file.

    >>> Experiment.from_dict({"n": 1000, "problem": {"d": 2}, "arms": [{"method": "sa_ons"}]}).n
    1000
    >>> len(Experiment(arms=[{"method": ["identity", "sa_ons"], "alpha": [0.6, 0.7]}]).arms)
    4
    """

    format: Literal[1] = Field(default=1, title="Format", description="The file format's version.")
    n: int = Field(
        default=100_000, ge=1, le=10**10, title="n, steps", description="The number of steps in each run."
    )
    replications: int = Field(
        default=128,
        ge=1,
        le=10**6,
        title="Replications",
        description="The number of independent runs of each arm.",
    )
    seed: int = Field(
        default=0, ge=0, le=2**63 - 1, title="Seed", description="The seed of all random draws."
    )
    checkpoints: tuple[Annotated[int, Field(ge=1)], ...] | None = Field(
        default=None,
        min_length=1,
        max_length=100_000,
        fail_fast=True,
        title="Checkpoints",
        description="The steps at which to measure; by default about ten per decade, from 100.",
        json_schema_extra={"allows": "an increasing list of 1 to 100,000 integers from 1 to n"},
    )
    taylor: bool = Field(
        default=False,
        title="Taylor term",
        description="Separate the martingale from the Taylor term on a non-quadratic loss. "
        "On a table it needs a pass over the rows at each step.",
    )
    intervals: tuple[str, ...] = Field(
        default=(),
        fail_fast=True,
        title="Intervals",
        description="Intervals to compute besides the oracle's.",
        json_schema_extra={"allows": f"a list of any of {_quote_names(INTERVALS)}, each once"},
    )
    batch_scale: float = Field(
        default=BATCH_SCALE,
        ge=1e-12,
        le=10**6,
        title="Batch scale",
        description="C, where the batches of batch_means start at ⌊C·k^(2/(1−α))⌋.",
    )
    replayed: bool = Field(
        default=False,
        exclude_if=lambda replayed: not replayed,
        title="Replayed",
        description="Whether the data came from `replay`, as `result.experiment` records it. "
        "The experiment then runs only with `replay`.",
    )
    problem: SerializeAsAny[Problem] = Field(
        default=LinearProblem(),
        title="Problem",
        description="The estimation problem.",
        json_schema_extra={"allows": "a [problem] table"},
    )
    arms: tuple[Arm, ...] = Field(
        min_length=1,
        max_length=sweeps.MAX_ARMS,
        fail_fast=True,
        title="Arms",
        description="The optimisers to compare. A list for any of an arm's keys means every combination.",
        json_schema_extra={"allows": "1 to 10,000 [[arms]] tables"},
    )

    @field_validator("problem", mode="wrap")
    @classmethod
    def _parse_problem(cls, value: Any, _handler: Any) -> Any:
        """Build the problem of the class that `kind` names."""
        if isinstance(value, Problem):
            return value
        if not isinstance(value, Mapping):
            raise ValueError("not a mapping")
        kind = value.get("kind", "linear")
        if not isinstance(kind, str) or kind not in PROBLEMS:
            raise SettingsError(
                f"kind = {truncate_repr(kind)} is not allowed; it must be one of {_quote_names(PROBLEMS)}."
            )
        return PROBLEMS[kind].from_dict(value)

    @field_validator("intervals")
    @classmethod
    def _validate_interval_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(names)) < len(names) or not set(names) <= INTERVALS.keys():
            raise ValueError("unknown or duplicate interval")
        return names

    @model_validator(mode="after")
    def _validate_checkpoints(self) -> Self:
        checkpoints = self.steps
        if checkpoints[-1] > self.n or any(later <= earlier for earlier, later in pairwise(checkpoints)):
            raise SettingsError(
                f"checkpoints = {truncate_repr(list(checkpoints))} is not allowed; "
                f"it must be strictly increasing, from 1 to n = {self.n:,}."
            )
        return self

    @model_validator(mode="after")
    def _validate_hessian_requirements(self) -> Self:
        loss = self.problem.population.loss
        if loss.has_hessian:
            return self
        reason = f"because the {loss.title.lower()} loss has no sample Hessian"
        if unsupported_names := [name for name in self.intervals if INTERVALS[name].needs_hessian]:
            supported_names = [name for name, interval in INTERVALS.items() if not interval.needs_hessian]
            raise SettingsError(
                f'intervals cannot include "{unsupported_names[0]}", {reason}; '
                f"use any of {_quote_names(supported_names)}."
            )
        if self.taylor:
            raise SettingsError(f"taylor = true is not allowed, {reason}.")
        return self

    @model_validator(mode="after")
    def _validate_result_size(self) -> Self:
        record_count = len(self.arms) * self.replications * len(self.steps)
        value_count = record_count * self.vector_count * self.problem.population.d + self.snapshot_value_count
        if value_count > MAX_RESULT_VALUES:
            raise SettingsError(
                f"The result would hold {value_count:,} numbers, and the limit is {MAX_RESULT_VALUES:,}; "
                "use fewer arms, replications or checkpoints, or a smaller d."
            )
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _expand_and_validate_arms(cls, values: Any, build_model: Callable[[Any], Self]) -> Self:
        """Expand sweeps into arms. Errors give an arm's index before the expansion."""
        definitions = sweeps.convert_to_list(values.get("arms")) if isinstance(values, dict) else None
        arm_groups = None
        if definitions is not None:
            arm_groups = sweeps.expand_sweeps(definitions)
            arms = definitions if arm_groups is None else list(chain.from_iterable(arm_groups))
            values = values | {"arms": arms}
        experiment = build_model(values)
        population = experiment.problem.population
        last_checkpoint = experiment.steps[-1]
        for index, arm_group in enumerate(arm_groups or [[arm] for arm in experiment.arms]):
            with sweeps.prefix_errors(index):
                for arm in arm_group:
                    _validate_arm(arm, population, last_checkpoint)
        return experiment

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> Self:
        """Read an experiment file. A table's path is relative to it."""
        with Path(path).open("rb") as file:
            values = read_toml(file.read(MAX_FILE_BYTES + 1))
        problem = values.get("problem")
        if isinstance(problem, dict) and isinstance(problem.get("path"), str):
            problem["path"] = str(Path(path).resolve().parent / problem["path"])
        return cls.from_dict(values)

    @classmethod
    def from_toml_bytes(cls, content: bytes) -> Self:
        """Parse the content of an untrusted experiment file, which must not refer to a path."""
        values = read_toml(content)
        problem = values.get("problem")
        if isinstance(problem, dict) and ("path" in problem or problem.get("kind") == "table"):
            raise SettingsError(
                'kind = "table" and path are not allowed here; upload the data itself, or use prsgd run.'
            )
        experiment = cls.from_dict(values)
        experiment.check_inputs()
        return experiment

    def check_inputs(self, rule_indices: Collection[int] = (), *, has_data: bool = False) -> None:
        """Raise if the run lacks a rule or replayed data that the experiment records but cannot hold."""
        if self.replayed and not has_data:
            raise SettingsError(
                "replayed = true, but an experiment does not hold the replayed data; call "
                "replay(experiment, a, y), or set replayed = false to use the problem's own draws."
            )
        for index, arm in enumerate(self.arms):
            if arm.rule and index not in rule_indices:
                raise SettingsError(
                    f"arms[{index}]: rule = {truncate_repr(arm.rule)}, but an experiment does not hold "
                    f"the rule's code; pass rules={{{index}: ...}} in Python, "
                    f"or remove rule to run {arm.method}."
                )

    def to_dict(self) -> dict[str, Any]:
        """Return every field, defaults included, so that a later change of defaults has no effect."""
        return self.model_dump(mode="json", exclude_none=True)

    def to_toml(self) -> str:
        """Serialise every field as the text of an experiment file."""
        if isinstance(self.problem, TableProblem) and self.problem.path is None:
            raise SettingsError(
                "path is missing, and a file cannot hold a DataFrame; save the data and set path."
            )
        return tomli_w.dumps(self.to_dict())

    def resolved(self) -> Self:
        """Return the same experiment with a number in place of each "auto"."""
        population = self.problem.population
        return self.replace(arms=[resolve_arm(population, arm, self.steps[-1]) for arm in self.arms])

    def notes(self) -> list[str]:
        """Describe how a table was imported, the values that "auto" selected, and fields without effect."""
        if isinstance(self.problem, TableProblem):
            notes = list(self.problem.design.notes)
        else:
            notes = self.problem.notes()
        if self.batch_scale != BATCH_SCALE and "batch_means" not in self.intervals:
            notes.append('batch_scale has no effect without "batch_means" in intervals.')
        for name, arm, resolved_arm in zip(self.names, self.arms, self.resolved().arms, strict=True):
            notes += [f"{name}: {note}" for note in _build_arm_notes(arm, resolved_arm)]
        return notes

    @property
    def steps(self) -> tuple[int, ...]:
        """The checkpoints in use."""
        return self.checkpoints or make_log_checkpoints(self.n)

    @property
    def observers(self) -> tuple[str, ...]:
        """The names of the observers, which read the trajectory at every step."""
        if self.taylor and not self.problem.population.loss.is_quadratic:
            return (*self.intervals, TAYLOR_OBSERVER)
        return self.intervals

    @property
    def vector_count(self) -> int:
        """The approximate number of d-vectors recorded for each arm, replication and checkpoint."""
        count = _BASE_VECTOR_COUNT + 1 if self.taylor else _BASE_VECTOR_COUNT
        for name in self.intervals:
            interval = INTERVALS[name]
            max_run_count = max(interval.get_run_count_distribution(DEFAULT_LEVEL), default=0)
            count += len(interval.outputs) + max_run_count
        return count

    def build_plan(self, diagnostics: bool = False, sampler: Sampler | None = None) -> Plan:
        """Build the engine's plan. Only the plan of a `resolved` experiment can run.

        Args:
            diagnostics: Whether to record snapshots of the preconditioners.
            sampler: A replacement for the population's sampler.
        """
        return Plan(
            self.problem.population,
            self.arms,
            self.steps,
            self.replications,
            self.seed,
            self.observers,
            self.batch_scale,
            tracked_count=self.tracked if diagnostics else 0,
            sampler=sampler,
        )

    @property
    def cache_key(self) -> str:
        """A string that is equal for two experiments only if their results are identical."""
        return self.model_dump_json() + self.problem.population.digest

    @property
    def names(self) -> list[str]:
        """Each arm's name, followed by its index if the name is not unique."""
        names = [arm.name for arm in self.arms]
        name_counts = Counter(names)
        return [f"{name} [{index}]" if name_counts[name] > 1 else name for index, name in enumerate(names)]

    @property
    def tracked(self) -> int:
        """The number of replications whose preconditioner is recorded, at up to d² values a checkpoint."""
        return min(self.replications, 64 if self.problem.population.d <= 20 else 16)

    @property
    def snapshot_value_count(self) -> int:
        """The number of values in the preconditioner snapshots, of which a checkpoint has two."""
        row_count = sum(arm.definition.count_snapshot_rows(self.problem.population.d) for arm in self.arms)
        return 2 * self.tracked * len(self.steps) * row_count
