"""The Markdown under the Your data page's charts."""

from prsgd_core.facade.diagnosis import (
    COEFFICIENT_RISK,
    PAIR_COUNT,
    get_min_replications,
    get_unacceptable_coverage,
)

NOTES = [
    rf"""
**Your rows are the population.** SGD draws them with replacement, so $x^*$ is the fit to the whole table,
with the penalty if there is one, and $H$ and $S$ are known exactly. The features are standardised, as is a
linear response, and an intercept is added. Coverage is of those coefficients. Runs start from the fit of
the intercept alone. The automatic steps are chosen knowing $x^*$, so they show each method at its best.

**“Holds” is measured, not proved.** It takes at least {get_min_replications()} replications. Its critical
value for the mean coverage is set so that chance gives a false “holds” to any of the {PAIR_COUNT} pairs of
method and interval in at most about one run in twenty. A pair with a coefficient that truly covers
{get_unacceptable_coverage():.0%} or less is said to hold in at most {COEFFICIENT_RISK:.0%} of runs. “Holds”
says nothing past the end of the run. The recommendation is the narrowest pair that still holds when all pairs
share that {COEFFICIENT_RISK:.0%}, which takes more replications. Pairs within Monte Carlo error of each other
go by a fixed order, so chance does not select among them.
""",
    r"""
**Your file** stays in this server's memory until a few minutes after this tab closes. It is not written
to disk, shown to anyone else, or put in the link. Text columns of up to 12 values become indicators.
Unless you name the features, other text, identifiers, constants and mostly empty columns are left out.

**The example** is Breast Cancer Wisconsin (Diagnostic), by Wolberg, Mangasarian, Street and Street,
CC BY 4.0.
""",
]
