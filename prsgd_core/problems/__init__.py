"""The registry of losses. Each is defined in one module, with a synthetic problem that uses it."""

from prsgd_core.problems.covariates import SyntheticProblem
from prsgd_core.problems.linear import LinearProblem
from prsgd_core.problems.logistic import LogisticProblem
from prsgd_core.problems.poisson import PoissonProblem
from prsgd_core.problems.quantile import QuantileProblem

SYNTHETIC_PROBLEMS: frozendict[str, type[SyntheticProblem]] = frozendict(
    {
        "linear": LinearProblem,
        "logistic": LogisticProblem,
        "poisson": PoissonProblem,
        "quantile": QuantileProblem,
    }
)
# Immutable, because the kernel compiles in a branch for each loss and selects it by index.
LOSSES = frozendict({name: problem.LOSS for name, problem in SYNTHETIC_PROBLEMS.items()})
TABLE_LOSSES = {name: loss for name, loss in LOSSES.items() if loss.value}
