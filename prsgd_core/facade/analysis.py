"""Statistics of a result, the theory's exponents, and the formatting of estimates."""

from prsgd_core.analysis.bias import (
    DECAY_THRESHOLD,
    coefficient_bias,
    find_growth_sign_change,
    find_most_biased_coefficient,
    fit_bias_growth,
    measure_remainder_bias,
    predict_bias_growth,
)
from prsgd_core.analysis.error_terms import fit_term_slopes, measure_term_norms
from prsgd_core.analysis.limit_distribution import (
    compute_order_statistic_band,
    compute_sandwich_ratio,
    measure_distance_to_normal,
    measure_normal_coverage,
    predict_inverse_hessian_coverage,
)
from prsgd_core.analysis.spoilers import NEGLIGIBLE_BIAS, DominantTerm, spoilers
from prsgd_core.analysis.threshold_map import (
    MapMeasure,
    ZeroCrossings,
    compute_map_measures,
    find_zero_crossings,
)
from prsgd_core.analysis.wasserstein import compute_wasserstein_floor
from prsgd_core.formatting import format_estimate, format_signed
from prsgd_core.statistics import SLOPE_SPAN, compute_normal_quantile, estimate_mean, select_slope_window
from prsgd_core.theory.construction_slopes import compute_limit_slope, fit_construction_slope
from prsgd_core.theory.exponents import (
    compute_slope_bound,
    compute_threshold,
    get_stabilization_rate,
    predict_slope,
)
from prsgd_core.theory.proposition import Construction

__all__ = [
    "DECAY_THRESHOLD",
    "NEGLIGIBLE_BIAS",
    "SLOPE_SPAN",
    "Construction",
    "DominantTerm",
    "MapMeasure",
    "ZeroCrossings",
    "coefficient_bias",
    "compute_limit_slope",
    "compute_map_measures",
    "compute_normal_quantile",
    "compute_order_statistic_band",
    "compute_sandwich_ratio",
    "compute_slope_bound",
    "compute_threshold",
    "compute_wasserstein_floor",
    "estimate_mean",
    "find_growth_sign_change",
    "find_most_biased_coefficient",
    "find_zero_crossings",
    "fit_bias_growth",
    "fit_construction_slope",
    "fit_term_slopes",
    "format_estimate",
    "format_signed",
    "get_stabilization_rate",
    "measure_distance_to_normal",
    "measure_normal_coverage",
    "measure_remainder_bias",
    "measure_term_norms",
    "predict_bias_growth",
    "predict_inverse_hessian_coverage",
    "predict_slope",
    "select_slope_window",
    "spoilers",
]
