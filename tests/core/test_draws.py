"""The random streams and samplers, against NumPy and the stated distributions."""

import numpy as np
import pytest
from scipy import stats

from prsgd_core import BreastCancerProblem, Experiment, LinearProblem, PoissonProblem, draws
from prsgd_core.kernel.exponential import exp
from prsgd_core.kernel.jit import jit_entry_point
from prsgd_core.kernel.numba_internals import LIMITS
from prsgd_core.kernel.rng import _resolve_rejection, _resolve_with_ziggurat, seed_streams
from prsgd_core.kernel.simd import cast_to_uint64_pointer, get_vector_pointer


def draw_rows(problem, n, replication=0):
    return draws(Experiment(n=n, problem=problem, arms=[{}]), replication)


def test_normals_match_numpy_on_the_same_words():
    a, y = draw_rows({"d": 1}, 1500, replication=5)
    actual = np.column_stack([a, y - 0.5 * a[:, 0]]).ravel()
    bit_generator = np.random.SFC64()
    accepted_count = 0
    words = seed_streams(0, 5, 1).view(np.uint64)[0, :4, 0]
    bit_generator.state = {**bit_generator.state, "state": {"state": words}}
    for value in actual:
        previous_state = bit_generator.state
        expected = np.random.Generator(bit_generator).standard_normal()
        if bit_generator.state["state"]["state"][3] - previous_state["state"]["state"][3] == 1:
            assert value == pytest.approx(expected, abs=1e-14)
            accepted_count += 1
        bit_generator.state = previous_state
        bit_generator.random_raw()
    assert accepted_count > 0.97 * len(actual)


def test_rejections_resolve_as_in_numbas_ziggurat():
    @jit_entry_point
    def resolve_both_ways(words, stream, reference_stream, out):
        for k in range(len(words)):
            out[k, 0] = _resolve_rejection(cast_to_uint64_pointer(get_vector_pointer(stream)) + 3, words[k])
            out[k, 1] = _resolve_with_ziggurat(
                cast_to_uint64_pointer(get_vector_pointer(reference_stream)) + 3, words[k]
            )

    words = np.random.default_rng(0).integers(2**61, size=10**7, dtype=np.uint64) & ~np.uint64(256)
    rejected_words = words[words >> 9 >= LIMITS[words & 255]]
    pairs = np.zeros((len(rejected_words), 2))
    resolve_both_ways(rejected_words, seed_streams(1, 0, 1)[0], seed_streams(1, 0, 1)[0], pairs)
    assert len(pairs) > 100_000
    assert (pairs[:, 0] == pairs[:, 1]).all()


def test_the_vectorised_exponential_matches_numpy():
    @jit_entry_point
    def apply_exp_in_place(values):
        for k in range(len(values)):
            get_vector_pointer(values)[k] = exp(get_vector_pointer(values)[k])

    arguments = np.r_[np.linspace(-720, 720, 8000), np.nan, np.inf, -np.inf, np.zeros(5)].reshape(-1, 8)
    actual = arguments.copy()
    apply_exp_in_place(actual)
    np.testing.assert_allclose(actual, np.exp(arguments.clip(-700, 700)), rtol=1e-13)


def test_normals_are_normal_in_the_body_and_the_tails():
    z = draw_rows({"d": 20}, 400_000)[0].ravel()
    edges = np.r_[-np.inf, np.linspace(-4.4, 4.4, 441), np.inf]
    assert stats.chisquare(np.histogram(z, edges)[0], len(z) * np.diff(stats.norm.cdf(edges))).pvalue > 1e-4


def test_replications_are_independent():
    z = np.array([draw_rows({"d": 1}, 20_000, r)[0][:, 0] for r in range(20)])
    assert abs(np.corrcoef(z)[np.triu_indices(20, 1)]).max() < 4.5 / np.sqrt(20_000)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("noise", ["homoskedastic", "heteroskedastic", "skewed"])
@pytest.mark.parametrize(
    "design",
    [{"correlation": -0.6}, {"condition_number": 30}, {"condition_number": 30, "shape": "correlated"}],
)
def test_draws_have_the_stated_hessian_and_noise(design, noise, intercept):
    problem = LinearProblem(d=4, noise=noise, intercept=intercept, **design)
    population = problem.population
    a, y = draw_rows(problem, 100_000)
    g = (a @ population.optimum - y)[:, None] * a
    for vectors, expected in ((a, population.hessian), (g, population.noise_covariance)):
        products = vectors[:, :, None] * vectors[:, None, :]
        assert (abs(products.mean(axis=0) - expected) <= 4.5 * stats.sem(products) + 1e-12).all()
    assert (abs(g.mean(axis=0)) < 4.5 * stats.sem(g)).all()
    if "condition_number" in design:
        assert population.spectrum[[0, -1]] == pytest.approx([1 / 30, 1])


def test_poisson_counts_are_poisson():
    y = draw_rows({"kind": "poisson", "d": 1, "intercept": True}, 200_000)[1].astype(int)
    probabilities = np.diff(stats.poisson.cdf(np.r_[-1:8, np.inf], np.exp(0.5)))
    assert stats.chisquare(np.bincount(y.clip(0, 8)), len(y) * probabilities).pvalue > 1e-4


def test_the_poisson_hessian_has_its_closed_form():
    population = PoissonProblem(d=4, correlation=-0.3).population
    x = population.optimum
    covariance = (-0.3) ** abs(np.arange(4)[:, None] - np.arange(4))
    expected = np.exp(x @ covariance @ x / 2) * (covariance + np.outer(covariance @ x, covariance @ x))
    np.testing.assert_allclose(population.hessian, expected, rtol=1e-12)


@pytest.mark.parametrize(("d", "relative_difference"), [(5, 1.956), (20, 1.516), (50, 1.121)])
def test_heteroskedastic_noise_matches_the_paper(d, relative_difference):
    population = LinearProblem(d=d, correlation=0.4, noise="heteroskedastic").population
    difference = np.linalg.norm(population.noise_covariance - population.hessian)
    assert difference / np.linalg.norm(population.hessian) == pytest.approx(relative_difference, abs=5e-4)


def test_breast_cancer_has_the_expected_population_and_uniform_draws():
    population = BreastCancerProblem().population
    assert population.condition_number == pytest.approx(4.3113, abs=5e-5)
    assert np.trace(population.sandwich) == pytest.approx(7.1512, abs=5e-5)
    _, counts = np.unique(
        draw_rows(BreastCancerProblem(), 60_000)[0] @ np.arange(11.0) ** 0.5, return_counts=True
    )
    assert len(counts) == 569
    assert stats.chisquare(counts).pvalue > 1e-4
