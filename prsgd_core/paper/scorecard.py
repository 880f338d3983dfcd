"""The comparison of our results with the paper's section 6 and supplement B, and its companion study."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from prsgd_core.paper.results import Reproduction, SlopeWindow
from prsgd_core.paper.scoring import Estimate, ScorecardRow, score_order, score_value
from prsgd_core.paper.study import DIMENSIONS, REGIMES, study
from prsgd_core.theory import exponents

_METHOD_ARMS = ("Plain SGD", "SA-AdaGrad", "SA-RMSProp", "SA-ONS")
_GAIN_ARMS = ("SA-RMSProp", "constant gain 0.5", "constant gain 0.999")
ASSUMED_SETTINGS_NOTE = (
    "Guessed, because the paper leaves them out: x*, the noise and Q₀ (taken from the authors' companion "
    "study); the checkpoints (five a decade, from 5,000 in the linear studies); and on the breast cancer "
    "data η₀ = 1, α = 0.7 and ridge 1. Supplement B writes the violation study's gain as 1/t; we use "
    "section 6's 1/(t+1)."
)
_FINAL_STEP = 5_000_000
_MEASURE_LABELS = {"coverage": "Coverage", "nmse": "NMSE", "scaled_remainder": "√n‖Rₙ‖"}
# The published slopes, for each of `DIMENSIONS`.
_TABLE_2_SLOPES = {
    "Plain SGD": ("−0.28", "−0.28", "−0.32"),
    "SA-AdaGrad": ("−0.27", "−0.29", "−0.36"),
    "SA-RMSProp": ("−0.31", "−0.29", "−0.31"),
    "SA-ONS": ("−0.27", "−0.30", "−0.40"),
}
_TRANSIENT_NMSE = {"Plain SGD": "1.39", "SA-RMSProp": "1.55", "SA-AdaGrad": "1.68", "SA-ONS": "2.40"}
_TABLE_3_SLOPES = dict(zip(_GAIN_ARMS, ("−0.21", "−0.02", "−0.03"), strict=True))
_TABLE_3_REMAINDERS = dict(zip(_GAIN_ARMS, ("0.21", "0.72", "1.04"), strict=True))
# The published value and its standard error, for each of `_GAIN_ARMS`.
_STRESS_TEST_VALUES = {
    "coverage": (("0.949", 0.007), ("0.894", 0.011), ("0.810", 0.013)),
    "nmse": (("1.031", 0.054), ("1.447", 0.071), ("2.152", 0.107)),
    "scaled_remainder": (("0.573", 0.021), ("3.976", 0.118), ("6.632", 0.190)),
}


class _EstimateLookup:
    """Our estimates by study and arm. An estimate is None if a truncated run did not reach it."""

    def __init__(self, reproduction: Reproduction) -> None:
        self._studies = reproduction.studies

    def _build_estimate(self, study_name: str, rows: pd.DataFrame, column: str) -> Estimate | None:
        if rows.empty:
            return None
        value, standard_error = rows.iloc[0][[column, f"{column}_se"]]
        replication_ratio = self._studies[study_name].experiment.replications / study(study_name).replications
        return Estimate(value, standard_error, standard_error * math.sqrt(replication_ratio))

    def get_measure(self, study_name: str, arm: str, measure: str, n: int) -> Estimate | None:
        summary = self._studies[study_name].summary
        rows = summary[(summary["arm"] == arm) & (summary["n"] == n)]
        return self._build_estimate(study_name, rows, measure)

    def get_slope(self, study_name: str, arm: str, window: SlopeWindow) -> Estimate | None:
        tables = self._studies[study_name]
        if tables.experiment.n != study(study_name).n:
            return None
        rows = tables.slopes[(tables.slopes["arm"] == arm) & (tables.slopes["window"] == window)]
        return self._build_estimate(study_name, rows, "slope")


def _score_designs() -> Iterator[ScorecardRow]:
    source = "Section 6"
    populations = [study(f"general_d{d}").problem.population for d in DIMENSIONS]
    condition_numbers = [Estimate(population.condition_number) for population in populations]
    yield score_value(source, "κ(H) of the linear designs", "1.0 to 5.5", condition_numbers)
    relative_differences = []
    for population in populations:
        difference = np.linalg.norm(population.noise_covariance - population.hessian)
        relative_differences.append(Estimate(float(difference / np.linalg.norm(population.hessian))))
    yield score_value(source, "‖S − H‖/‖H‖, general regime", "1.1 to 2.0", relative_differences)
    breast_cancer = study("breast_cancer").problem.population
    yield score_value(source, "Breast cancer: d", "11", [Estimate(breast_cancer.d)])
    yield score_value(source, "Breast cancer: κ(H)", "4.3", [Estimate(breast_cancer.condition_number)])
    yield score_value(source, "Threshold at α = 0.7", "0.85", [Estimate(exponents.compute_threshold(0.7))])


def _score_linear_studies(lookup: _EstimateLookup) -> Iterator[ScorecardRow]:
    study_names = [f"{regime}_d{d}" for regime in REGIMES for d in DIMENSIONS]
    for measure, published_final, published_transient in (
        ("coverage", "0.92 to 0.95", "0.81 to 0.90"),
        ("nmse", "1.00 to 1.19", "1.39 to 2.40"),
    ):
        label = _MEASURE_LABELS[measure]
        estimates = [
            lookup.get_measure(name, arm, measure, _FINAL_STEP)
            for name in study_names
            for arm in _METHOD_ARMS
        ]
        yield score_value("Figure 1", f"{label} at n = 5×10⁶, all 24 cells", published_final, estimates)
        estimates = [lookup.get_measure("general_d50", arm, measure, 200_000) for arm in _METHOD_ARMS]
        claim = f"{label} at d = 50, n = 2×10⁵"
        yield score_value("Figure 1", claim, published_transient, estimates, "Read as S ≠ H.")

    nmse = {arm: lookup.get_measure("general_d50", arm, "nmse", 200_000) for arm in _TRANSIENT_NMSE}
    for arm, published in _TRANSIENT_NMSE.items():
        yield score_value("Figure 1", f"NMSE at d = 50, n = 2×10⁵, {arm}", published, [nmse[arm]])
    yield score_order("Figure 1", "Order of NMSE at d = 50, n = 2×10⁵", nmse)

    remainders = {
        arm: lookup.get_measure("general_d50", arm, "scaled_remainder", 200_000) for arm in _TRANSIENT_NMSE
    }
    yield score_order("Figure 4", "Order of √n‖Rₙ‖ at d = 50", remainders, "Read at n = 2×10⁵.")
    slopes = [
        lookup.get_slope(f"general_d{d}", arm, SlopeWindow.LATE) for d in (5, 20) for arm in _METHOD_ARMS
    ]
    note = "“Largely flattened”, read as a slope above −0.1. Proposition 5.1's rate is −0.15."
    yield score_value("Figure 4", "Slope of √n‖Rₙ‖ past n = 10⁵, d = 5 and 20", "−0.10 to 0.00", slopes, note)

    for arm, published_slopes in _TABLE_2_SLOPES.items():
        for d, published in zip(DIMENSIONS, published_slopes, strict=True):
            slope = lookup.get_slope(f"general_d{d}", arm, SlopeWindow.FULL)
            yield score_value("Table 2", f"Slope, {arm}, d = {d}", published, [slope])


def _subtract_estimates(minuend: Estimate | None, subtrahend: Estimate | None) -> Estimate | None:
    """Return the difference of the values, with the standard errors of `minuend` alone."""
    if minuend is None or subtrahend is None:
        return None
    return replace(minuend, value=minuend.value - subtrahend.value)


def _score_breast_cancer_study(lookup: _EstimateLookup) -> Iterator[ScorecardRow]:
    note = "Stated as approximate; the step size is guessed."
    for measure, n, published in (("nmse", 100_000, "1.00"), ("coverage", 150_000, "0.95")):
        estimates = [lookup.get_measure("breast_cancer", arm, measure, n) for arm in _METHOD_ARMS]
        claim = f"{_MEASURE_LABELS[measure]} at n = {n:,}, four methods"
        yield score_value("Figure 2", claim, published, estimates, note)
    sgd_nmse, *other_nmse = (lookup.get_measure("breast_cancer", arm, "nmse", 50_000) for arm in _METHOD_ARMS)
    differences = [_subtract_estimates(nmse, sgd_nmse) for nmse in other_nmse]
    note = "“Indistinguishable”, read as within one curve's error."
    yield score_value("Figure 2", "NMSE less plain SGD's at n = 50,000", "0.00", differences, note)


def _divide_estimates(numerator: Estimate | None, denominator: Estimate | None) -> Estimate | None:
    """Return the ratio. Its standard error assumes independence, so it is an overestimate."""
    if numerator is None or denominator is None:
        return None
    ratio = numerator.value / denominator.value
    standard_error = ratio * math.hypot(
        numerator.standard_error / numerator.value, denominator.standard_error / denominator.value
    )
    return Estimate(ratio, standard_error, standard_error)


def _score_violation_study(lookup: _EstimateLookup) -> Iterator[ScorecardRow]:
    remainders = {
        arm: lookup.get_measure("violation", arm, "scaled_remainder", _FINAL_STEP) for arm in _GAIN_ARMS
    }
    for arm, remainder in remainders.items():
        slope = lookup.get_slope("violation", arm, SlopeWindow.SECOND_HALF)
        yield score_value("Table 3", f"Slope, {arm}", _TABLE_3_SLOPES[arm], [slope])
        yield score_value("Table 3", f"√n‖Rₙ‖ at n = 5×10⁶, {arm}", _TABLE_3_REMAINDERS[arm], [remainder])
    sa_remainder, *constant_gain_remainders = remainders.values()
    ratios = [_divide_estimates(remainder, sa_remainder) for remainder in constant_gain_remainders]
    yield score_value("Figure 3", "A constant gain's remainder over SA-RMSProp's", "3 to 5", ratios)
    for measure, published in (("coverage", "0.95"), ("nmse", "1.00")):
        estimates = [lookup.get_measure("violation", arm, measure, _FINAL_STEP) for arm in _GAIN_ARMS]
        claim = f"{_MEASURE_LABELS[measure]} at n = 5×10⁶, three gains"
        yield score_value("Figure 5", claim, published, estimates, "Stated as approximate.")


def _score_stress_test(lookup: _EstimateLookup) -> Iterator[ScorecardRow]:
    for measure, published_values in _STRESS_TEST_VALUES.items():
        for arm, (published, standard_error) in zip(_GAIN_ARMS, published_values, strict=True):
            estimate = lookup.get_measure("stress", arm, measure, 50_000_000)
            if estimate is not None:
                estimate = replace(estimate, published_standard_error=standard_error)
            claim = f"{_MEASURE_LABELS[measure]} at n = 5×10⁷, {arm}"
            row = score_value("Stress test", claim, published, [estimate])
            yield replace(row, published=f"{published} ± {standard_error:.3f}")


def scorecard(reproduction: Reproduction) -> pd.DataFrame:
    """Compare each published number or claim with our results, by the rule in `paper.scoring`.

    Args:
        reproduction: Our results, from `reproduce` or `shipped`.

    Returns:
        One row per comparison, with the columns `source`, `claim`, `published`, `ours`, `verdict` and `note`.

    >>> from prsgd_core.paper.results import shipped
    >>> scorecard(shipped()).query("verdict == 'differs'")["source"].tolist()
    ['Figure 4']

    References:
        An and Huo, arXiv:2604.23498, section 6 and supplement B.
    """
    lookup = _EstimateLookup(reproduction)
    rows = [
        *_score_designs(),
        *_score_linear_studies(lookup),
        *_score_breast_cancer_study(lookup),
        *_score_violation_study(lookup),
        *_score_stress_test(lookup),
    ]
    return pd.DataFrame([row.to_record() for row in rows])
