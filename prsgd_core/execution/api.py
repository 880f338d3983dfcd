"""The public functions that run an experiment, on simulated or on user-supplied data."""

from concurrent.futures import Executor
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from prsgd_core.engine.draw_reader import DrawReader
from prsgd_core.engine.plan import Plan
from prsgd_core.execution.executors import ProgressCallback, resolve_worker_count
from prsgd_core.execution.rule_runner import (
    Rules,
    convert_rule,
    index_rule_keys,
    run_plans_with_rules,
    set_rule_names,
)
from prsgd_core.execution.simulation import ExperimentPlans
from prsgd_core.experiment import Experiment
from prsgd_core.results.result import Result
from prsgd_core.settings import SettingsError, validate_integer
from prsgd_core.typing import FloatArray

_MAX_DRAWN_VALUES = 10**9
_VALUES_PER_BLOCK = 4096


def _run_experiment(
    experiment: Experiment,
    rows: FloatArray | None,
    workers: int | None,
    executor: Executor | None,
    progress: ProgressCallback | None,
    rules: Rules | None,
) -> Result:
    """Run `experiment` on `rows` of shape (replications, n, d + 1), or on random draws if that is None."""
    rules = rules or {}
    rule_keys = index_rule_keys(experiment, rules) if rules else {}
    rules_by_index = {index: convert_rule(key, rules[key], experiment) for index, key in rule_keys.items()}
    experiment.check_inputs(rules_by_index, has_data=rows is not None)
    rule_names = {index: type(rules[key]).__name__ for index, key in rule_keys.items()}
    runner = partial(run_plans_with_rules, rules=rules_by_index, workers=resolve_worker_count(workers))
    experiment_plans = ExperimentPlans(set_rule_names(experiment, rule_names), rows=rows)
    plan_records = runner(experiment_plans.plans, executor=executor, progress=progress)
    return experiment_plans.build_result(plan_records, runner)


def simulate(
    experiment: Experiment,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: ProgressCallback | None = None,
    rules: Rules | None = None,
) -> Result:
    """Run every arm on the same draws.

    Args:
        experiment: The experiment to run.
        workers: The number of threads, by default one per core. With `executor`, the number of workers to
            split the batches for. The result does not depend on it.
        executor: A `concurrent.futures.Executor` to use instead of threads. The result does not depend on it.
        progress: Called in the calling thread with the completed fraction. If it raises, the run stops.
        rules: A `Rule`, `Optimiser` or `CompiledRule` for some arms, keyed by label or index. The arm
            supplies the step sizes, the clip, the burn-in and the perturbation; its method only determines
            the values of "auto" settings.

    Example:
        >>> result = simulate(Experiment(n=1000, replications=8, arms=[{"method": "sa_rmsprop"}]))
        >>> result.error.shape  # Arms, replications, checkpoints and d.
        (1, 8, 11, 5)

    References:
        An and Huo, arXiv:2604.23498, section 2.
    """
    return _run_experiment(experiment, None, workers, executor, progress, rules)


def replay(
    experiment: Experiment,
    a: ArrayLike,
    y: ArrayLike,
    *,
    workers: int | None = None,
    progress: ProgressCallback | None = None,
    rules: Rules | None = None,
) -> Result:
    """Run every arm on the supplied data instead of random draws.

    Args:
        experiment: The experiment to run. Its problem still supplies the loss, x*, H and S.
        a: The covariates, of shape (replications, n, d).
        y: The responses, of shape (replications, n).
        workers: As for `simulate`.
        progress: As for `simulate`.
        rules: As for `simulate`.

    Example:
        >>> experiment = Experiment(n=2, problem={"d": 1}, arms=[{"eta0": 1}])
        >>> replay(experiment, [[[1], [1]]], [[3, 0]]).iterate_error.tolist()  # x₂ = 3, and x* = 0.5.
        [[[[2.5]]]]
    """
    covariates, responses = np.asarray(a, dtype=float), np.asarray(y, dtype=float)
    n, d = experiment.n, experiment.problem.population.d
    if covariates.shape[1:] != (n, d) or not len(covariates):
        raise SettingsError(f"a has shape {covariates.shape}; it must be (replications, n = {n}, d = {d}).")
    if responses.shape != covariates.shape[:2]:
        raise SettingsError(f"y has shape {responses.shape}; it must be {covariates.shape[:2]}, to match a.")
    for name, values in (("a", covariates), ("y", responses)):
        if not np.isfinite(values).all():
            raise SettingsError(f"{name} contains NaN or infinity; every value must be finite.")
    rows = np.concatenate([covariates, responses[..., None]], axis=-1)
    experiment = experiment.replace(replications=len(covariates), replayed=True)
    return _run_experiment(experiment, rows, workers, None, progress, rules)


def draws(experiment: Experiment, replication: int = 0) -> tuple[FloatArray, FloatArray]:
    """Return the data of one replication: covariates of shape (n, d) and responses of shape (n,).

    Args:
        experiment: The experiment, whose problem, seed and n determine the draws.
        replication: The zero-based index of the replication.

    Example:
        >>> a, y = draws(Experiment(n=100, problem={"kind": "logistic", "d": 3}, arms=[{}]))
        >>> a.shape, sorted(set(y.tolist()))
        ((100, 3), [0.0, 1.0])
    """
    experiment.check_inputs(range(len(experiment.arms)))  # The draws do not depend on any rule.
    replication = validate_integer("replication", replication, 0, experiment.replications - 1)
    population, n = experiment.problem.population, experiment.n
    column_count = population.d + 1
    validate_integer("n", n, 1, _MAX_DRAWN_VALUES // column_count)
    block_length = max(1, _VALUES_PER_BLOCK // column_count)
    plan = Plan(population, arms=(), checkpoints=(n,), replications=1, seed=experiment.seed)
    reader = DrawReader(plan, range(replication, replication + 1), block_length)
    rows = np.empty((n, column_count))
    for start in range(0, n, block_length):
        rows[start : start + block_length] = reader.read_block(min(block_length, n - start))[:, 0]
    return rows[:, :-1].copy(), rows[:, -1].copy()
