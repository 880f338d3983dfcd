"""Lanczos matrix powers, against an eigendecomposition."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from prsgd_core.kernel import lanczos
from prsgd_core.kernel.jit import jit_entry_point
from prsgd_core.kernel.simd import LANE_COUNT, allocate_aligned_zeros, broadcast, get_vector_pointer


@jit_entry_point
def apply_power(packed, power, h, out, scratch):
    lanczos.apply_power(
        get_vector_pointer(packed),
        len(h),
        power,
        get_vector_pointer(h),
        get_vector_pointer(out),
        broadcast(1e-10),
        get_vector_pointer(scratch),
    )


def test_the_quadrature_gives_inverse_roots():
    eigenvalues = np.geomspace(1e-13, 1, 500)
    shifts, weights = lanczos.ROOT_QUADRATURE.T
    np.testing.assert_allclose(
        (weights / (eigenvalues[:, None] + shifts)).sum(axis=1), eigenvalues**-0.5, rtol=1e-9
    )


@settings(max_examples=60)
@given(
    d=st.integers(1, 40),
    power=st.sampled_from([0.5, 1.0]),
    decades=st.integers(0, 8),
    scale=st.sampled_from([1e-9, 1.0, 1e9]),
    seed=st.integers(0, 1000),
)
def test_powers_match_an_eigendecomposition(d, power, decades, scale, seed):
    """Integer exponents repeat eigenvalues, which ends the recurrence early. Lane 3 has h = 0."""
    rng = np.random.default_rng(seed)
    eigenvectors = np.linalg.qr(rng.normal(size=(LANE_COUNT, d, d))).Q
    exponents = rng.uniform(0, decades, (LANE_COUNT, 1, d))
    exponents[::2] = exponents[::2].round()
    eigenvalues = scale * 10**-exponents
    h = rng.normal(size=(d, LANE_COUNT))
    h[:, 3] = 0
    packed = np.ascontiguousarray(((eigenvectors * eigenvalues) @ eigenvectors.mT)[:, *np.tril_indices(d)].T)
    out = allocate_aligned_zeros(d)
    apply_power(packed, power, h, out, allocate_aligned_zeros(lanczos.count_scratch_rows(d)) + np.nan)
    expected = np.einsum("kij,jk->ik", (eigenvectors * eigenvalues**-power) @ eigenvectors.mT, h)
    assert (np.linalg.norm(out - expected, axis=0) <= 1e-6 * np.linalg.norm(expected, axis=0)).all()
