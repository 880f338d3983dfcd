"""Synthetic tables for OnlineRegression, and statsmodels' reference fit. The benchmark uses them too."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit


def generate_table(model, row_count, seed, feature_count=10):
    """Return X, y and the true coefficients: raw units, skewed columns, a level at 0.5%, and 2% events."""
    rng = np.random.default_rng(seed)
    age = rng.normal(45, 12, row_count)
    columns = {
        "age": age,
        "income": np.exp(rng.normal(10 + 0.02 * (age - 45), 1)),
        "year": rng.integers(2000, 2025, row_count),
        "dose": rng.exponential(1e-4, row_count),
        "common": rng.random(row_count) < 0.4,
        "rare": rng.random(row_count) < 0.005,
    }
    columns |= {f"z{j}": rng.standard_normal(row_count) for j in range(feature_count - len(columns))}
    X = pd.DataFrame(columns, dtype=float)
    slopes = np.r_[0.03, -4e-6, 0.02, 2000, -0.4, 0.5, np.resize([0.5, -0.5], feature_count - 6)]
    slopes[6:] /= np.sqrt(max(feature_count - 6, 1))
    true_coefficients = np.r_[-45.7 if model == "logistic" else -41.5, slopes]
    linear_predictor = true_coefficients[0] + X.to_numpy() @ slopes
    if model == "logistic":
        y = rng.random(row_count) < expit(linear_predictor)
    elif model == "poisson":
        y = rng.poisson(np.exp(linear_predictor) * rng.gamma(2, 0.5, row_count))
    else:
        y = linear_predictor + rng.standard_t(5, row_count) * (1 + X.common)
    return X, np.asarray(y, float), true_coefficients


def fit_reference(model, X, y):
    """Return statsmodels' coefficients and HC0 covariance. Its solvers require standardized columns."""
    X = np.asarray(X, float)
    means, deviations = X.mean(axis=0), X.std(axis=0)
    design = sm.add_constant((X - means) / deviations)
    if model == "logistic":
        fit = sm.Logit(y, design).fit(cov_type="HC0", disp=0)
    elif model == "poisson":
        # IRLS stops early when an outlier's mean underflows, so Newton's method continues from its result.
        start = sm.GLM(y, design, sm.families.Poisson()).fit().params
        fit = sm.Poisson(y, design).fit(start, maxiter=200, cov_type="HC0", disp=0)
    else:
        fit = sm.OLS(y, design).fit(cov_type="HC0")
    to_data_units = np.diag(np.r_[1, 1 / deviations])
    to_data_units[0, 1:] = -means / deviations
    covariance = to_data_units @ np.asarray(fit.cov_params()) @ to_data_units.T
    return to_data_units @ np.asarray(fit.params), covariance


def measure_errors(summary, reference):
    """Return the largest coefficient error, in standard errors, and the largest relative error of an se."""
    coefficients, covariance = reference
    standard_errors = np.sqrt(np.diag(covariance))
    coefficient_errors = abs(summary.estimate - coefficients) / standard_errors
    return coefficient_errors.max(skipna=False), abs(summary.se / standard_errors - 1).max(skipna=False)
