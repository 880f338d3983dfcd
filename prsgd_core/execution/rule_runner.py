"""Validation of the `rules` argument, and execution of plans in which rules replace some arms' methods."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, cast

import numpy as np

from prsgd_core.custom.reference_loop import run_rule
from prsgd_core.custom.rules import CompiledRule, Optimiser, OptimiserAsRule, Rule
from prsgd_core.engine.plan import Plan
from prsgd_core.execution.executors import ProgressCallback, run_plans
from prsgd_core.experiment import Experiment
from prsgd_core.measurements.plan_records import PlanRecords
from prsgd_core.measurements.snapshots import Snapshots
from prsgd_core.settings import SettingsError, truncate_repr

# Keyed by an arm's name or index.
Rules = Mapping[Any, Rule | Optimiser | CompiledRule]


def _has_methods(instance: object, *method_names: str) -> bool:
    return all(callable(getattr(instance, name, None)) for name in method_names)


def convert_rule(key: object, rule: Any, experiment: Experiment) -> Rule | CompiledRule:
    """Validate `rule`, the value of `rules[key]`, and return it in a form that can be run."""
    if isinstance(rule, CompiledRule):
        return rule.freeze_values()  # A result may run it again later, for an interval at another level.
    if _has_methods(rule, "start", "apply", "update"):
        return rule
    if _has_methods(rule, "start", "step"):
        return OptimiserAsRule(rule, experiment.problem.population.start)
    raise SettingsError(
        f"rules[{truncate_repr(key)}] must be a Rule (with the methods start, apply and update), an "
        f"Optimiser (with start and step) or a CompiledRule; got {type(rule).__name__}."
    )


def set_rule_names(experiment: Experiment, rule_names: Mapping[int, str | None]) -> Experiment:
    """Return a copy of `experiment` with `Arm.rule` set from `rule_names`, which is keyed by arm index."""
    arms = tuple(
        arm.model_copy(update={"rule": rule_names[index]}) if index in rule_names else arm
        for index, arm in enumerate(experiment.arms)
    )
    return experiment.model_copy(update={"arms": arms})


def index_rule_keys(experiment: Experiment, rules: Rules) -> dict[int, Any]:
    """Validate the keys of `rules`, and return them by the index of the arm that each identifies."""
    # A rule changes an unlabelled arm's name, and the same `rules` must be valid for `result.experiment`.
    names_without_rules = set_rule_names(experiment, dict.fromkeys(range(len(experiment.arms)))).names
    arm_indices: dict[int | str, int] = {
        key: index
        for names in (names_without_rules, experiment.names)
        for index, name in enumerate(names)
        for key in (index, name)
    }
    for key in rules:
        if key not in arm_indices:
            raise SettingsError(
                f"rules has the key {truncate_repr(key)}; each key must be an arm's label or an index from 0 "
                f"to {len(experiment.arms) - 1}."
            )
        if ignored_fields := experiment.arms[arm_indices[key]].update_fields:
            raise SettingsError(
                f"rules[{truncate_repr(key)}] replaces the method's update, so {', '.join(ignored_fields)} "
                "would have no effect; remove that from the arm and implement it in the rule."
            )
    return {arm_indices[key]: key for key in rules}


def _build_engine_plan(
    plan: Plan, arm_indices: Sequence[int], compiled_rules: Mapping[int, CompiledRule]
) -> Plan:
    """Return `plan` with only the arms at `arm_indices`, and with `compiled_rules` as their methods."""
    arms = list(plan.arms)
    for index, rule in compiled_rules.items():
        arms[index] = rule.compile_arm(arms[index], plan.population)
    return replace(plan, arms=tuple(arms[index] for index in arm_indices))


def _merge_arm_records(parts: Sequence[PlanRecords], arm_indices: Sequence[int]) -> PlanRecords:
    """Concatenate `parts`, whose arms have the indices `arm_indices`, and restore the plan's arm order."""
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(arm_indices)
    records = np.concatenate([part.records for part in parts], axis=1)[:, order]
    inverses = [arm_inverses for part in parts for arm_inverses in part.inverses]
    return PlanRecords(records, [inverses[index] for index in order])


def run_plans_with_rules(
    plans: Sequence[Plan],
    rules: Mapping[int, Rule | CompiledRule],
    workers: int | None,
    executor: Executor | None = None,
    progress: ProgressCallback | None = None,
) -> list[PlanRecords]:
    """Run `plans` as `run_plans` does, with `rules` in place of the methods of the arms at their indices.

    Built-in methods and compiled rules run in the engine. The other rules then run in the calling thread, and
    if there are any, `progress` reports on them alone.
    """
    if not (rules and plans):
        return run_plans(plans, workers, executor, progress)
    compiled_rules = {index: rule for index, rule in rules.items() if isinstance(rule, CompiledRule)}
    numpy_rules = {index: rule for index, rule in rules.items() if not isinstance(rule, CompiledRule)}
    engine_arm_indices = [index for index in range(len(plans[0].arms)) if index not in numpy_rules]

    engine_records = []
    if engine_arm_indices:
        engine_plans = [_build_engine_plan(plan, engine_arm_indices, compiled_rules) for plan in plans]
        engine_records = run_plans(engine_plans, workers, executor, None if numpy_rules else progress)

    completed_run_count = 0

    def report_progress(run_fraction: float) -> None:
        if progress:
            progress((completed_run_count + run_fraction) / len(numpy_rules) / len(plans))

    plan_records = []
    for plan_index, plan in enumerate(plans):
        parts = [engine_records[plan_index]] if engine_arm_indices else []
        for index, rule in numpy_rules.items():
            with np.errstate(all="ignore"):  # The result counts diverged replications, so do not warn.
                parts.append(run_rule(plan, index, rule, report_progress))
            completed_run_count += 1
        merged = _merge_arm_records(parts, [*engine_arm_indices, *numpy_rules])
        if plan.tracked_count:
            for index, compiled_rule in compiled_rules.items():
                snapshots = cast(Snapshots, merged.inverses[index])
                merged.inverses[index] = compiled_rule.measure_trace(snapshots, plan.population)
        plan_records.append(merged)
    return plan_records
