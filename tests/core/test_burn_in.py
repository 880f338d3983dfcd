"""Burn-in steps are excluded from the average and from every interval."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prsgd_core import Experiment, simulate
from prsgd_core.execution.simulation import Simulation
from prsgd_core.intervals import INTERVALS
from support import textbook

STEP_COUNT = 300


@settings(max_examples=12)
@given(
    st.sampled_from([1, 64, 99, 100, 101, 250]),
    st.sampled_from([1, 3]),
    st.sampled_from([(), tuple(INTERVALS)]),
)
def test_every_estimate_uses_only_the_steps_after_the_burn_in(burn_in, d, intervals):
    arm = {"method": "sa_rmsprop", "eta0": 1, "max_step": 0.1}
    arms = [arm | {"burn_in": burn_in}, arm]
    experiment = Experiment(
        n=STEP_COUNT,
        checkpoints=[100, STEP_COUNT],
        replications=3,
        intervals=intervals,
        batch_scale=1,
        problem={"d": d},
        arms=arms,
    )
    result = simulate(experiment)
    a, y = textbook.draw_all_replications(experiment)
    averaged_count = STEP_COUNT - burn_in
    reference = textbook.run_textbook(experiment, experiment.arms[1], a, y)
    population = experiment.problem.population
    delta = reference.delta[burn_in:STEP_COUNT]
    g = reference.g[burn_in:]
    np.testing.assert_allclose(result.error[0, :, 1], delta.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(
        result.remainder[0, :, 1], g.mean(axis=0) @ population.inverse_hessian, atol=1e-9
    )
    np.testing.assert_allclose(result.error[1, :, 1], reference.delta[:STEP_COUNT].mean(axis=0), atol=1e-9)
    summary = result.summary()
    assert list(summary.n) == [n for n in (100, STEP_COUNT) if n > burn_in] + [100, STEP_COUNT]
    assert not summary.diverged.any()
    assert summary.nmse.iloc[-3] == pytest.approx(averaged_count * np.mean(delta.mean(axis=0) ** 2))
    if not intervals:
        return
    inverse_hessian = np.linalg.inv(a[:, burn_in:].mT @ a[:, burn_in:] / averaged_count)
    centred_sums = np.cumsum(delta - delta.mean(axis=0), axis=0)
    batch_starts = (np.arange(1, 9) ** (2 / 0.3)).astype(int)
    batch_offsets = (
        batch_starts[np.searchsorted(batch_starts, np.arange(1, averaged_count + 1), side="right") - 1] - 1
    )
    batch_sums = centred_sums - np.concatenate([np.zeros_like(centred_sums[:1]), centred_sums])[batch_offsets]
    expected = {
        "plugin": np.einsum("rjk,trk,trl,rjl->rj", inverse_hessian, g, g, inverse_hessian) / averaged_count,
        "random_scaling": (centred_sums**2).sum(axis=0) / averaged_count**2,
        "batch_means": (batch_sums**2).sum(axis=0) / (np.arange(1, averaged_count + 1) - batch_offsets).sum(),
    }
    for name, variances in expected.items():
        np.testing.assert_allclose(result.variances[name][0, :, 1], variances, rtol=1e-6)


def test_results_are_independent_of_pauses_and_other_arms_burn_ins():
    arms = [{"method": "sa_ons", "eta0": 1, "max_step": 0.05, "burn_in": burn_in} for burn_in in (37, 500)]
    experiment = Experiment(
        n=900,
        replications=3,
        taylor=True,
        intervals=list(INTERVALS),
        problem={"kind": "breast_cancer"},
        arms=arms,
    )
    paused = Simulation(experiment)
    single_arm_result = simulate(experiment.replace(arms=arms[1:]))
    for batch in paused.batches:
        for step in [*range(0, batch.total_steps, 37), batch.total_steps]:
            batch.run_to(step)
    paused_result = paused.build_result()
    assert np.array_equal(paused_result.taylor[1:], single_arm_result.taylor, equal_nan=True)
    for name, variances in single_arm_result.variances.items():
        assert np.array_equal(paused_result.variances[name][1:], variances, equal_nan=True)
