"""Edge cases of the statistics that the pages plot. Their doctests cover the typical cases."""

import numpy as np
import pytest

from prsgd_core import Arm, Experiment, SettingsError, simulate
from prsgd_core.analysis.limit_distribution import measure_distance_to_normal
from prsgd_core.analysis.threshold_map import compute_map_measures, find_zero_crossings
from prsgd_core.diagnosis import slope_test


def test_zero_crossing_is_the_first_downward_crossing_between_conclusive_cells():
    betas = [0.5, 0.6, 0.7, 0.8]
    slopes = np.array([[0.1, -0.1, 0.3, -0.1], [0.4, 0.3, 0.2, 0.1]]).T
    standard_errors = np.full((4, 2), 0.02)
    crossings, crossing_errors = find_zero_crossings(betas, slopes, standard_errors)
    np.testing.assert_allclose(crossings, [0.55, np.nan])
    np.testing.assert_allclose(crossing_errors, [0.01, np.nan])

    is_conclusive = np.array([[True, False, True, True]] * 2).T
    crossings, crossing_errors = find_zero_crossings(betas, slopes, standard_errors, is_conclusive)
    np.testing.assert_allclose(crossings, [0.775, np.nan])
    np.testing.assert_allclose(crossing_errors, [0.005, np.nan])


def test_map_measures_reject_a_step_that_is_not_a_checkpoint():
    arms = [{"perturbation": "feedback"}]
    result = simulate(Experiment(n=1000, replications=8, checkpoints=[100, 1000], arms=arms))
    with pytest.raises(SettingsError, match="checkpoints"):
        compute_map_measures(result, [500], [])


def test_distance_to_normal_omits_checkpoints_within_the_burn_in():
    arms = [{"burn_in": 500}, {"burn_in": 0}]
    result = simulate(Experiment(n=1000, replications=16, checkpoints=[100, 1000], arms=arms))
    table = measure_distance_to_normal(result)
    assert table[["arm", "n"]].equals(result.summary()[["arm", "n"]])
    assert np.isfinite(table["distance"]).all()


@pytest.mark.parametrize(
    ("beta", "slope", "slope_se", "expected_reason"),
    [
        (1.0, -0.15, 0.01, None),
        (1.0, 0.1, 0.01, slope_test.SlopeAmbiguity.TOO_FEW_STEPS),
        (1.0, 0.1, 0.2, slope_test.SlopeAmbiguity.TOO_FEW_REPLICATIONS),
        (0.92, 0.1, 0.01, slope_test.SlopeAmbiguity.NEAR_THRESHOLD),
        (0.92, -0.07, 0.01, None),
        (0.87, -0.07, 0.01, slope_test.SlopeAmbiguity.NEAR_THRESHOLD),
    ],
)
def test_inconclusive_reason_depends_on_beta_and_slope_error(beta, slope, slope_se, expected_reason):
    row = {"slope": slope, "slope_se": slope_se, "bound": 0.85 - beta, "prediction": 0.85 - beta}
    arm = Arm(alpha=0.7, perturbation="feedback", beta=beta)
    assert slope_test.find_slope_ambiguity(arm, row) == expected_reason
