"""The Your data page's settings, and the sizes of its runs."""

from pydantic import Field

from prsgd_core import Arm, LinearProblem
from prsgd_core.facade.definitions import AUTO_FIELDS, INTERVALS, PAPER_METHODS
from prsgd_core.facade.diagnosis import PAIR_COUNT, estimate_required_replications
from prsgd_core.facade.execution import estimate_cpu_seconds
from prsgd_ui.page_model.fields import make_alpha_field, make_auto_field
from prsgd_ui.page_model.settings import ResolvedSimulationSettings, SimulationSettings
from prsgd_ui.page_model.sizing import STEP_COUNTS, select_within_budget

_TARGET_CPU_SECONDS = 4.0
_MAX_AUTO_CPU_SECONDS = 20.0  # Above it, n falls below `_PREFERRED_MIN_N`.
_MAX_CPU_SECONDS = 60.0  # Above it, the replications are reduced.
_PREFERRED_MIN_N = 20_000
_REPLICATION_INCREMENT = 128
_MIN_INTERVAL_COUNT = 4096
_EXAMPLE_COEFFICIENT_COUNT = 11
_STEP_DEPENDENCIES = "the table, n and each method"


class YourDataSettings(SimulationSettings):
    """The paper's four methods, with every interval. The table belongs to the page, and is not in a link."""

    MAIN_FIELDS = ("alpha", "n", "replications", "eta0", "max_step", "burn_in")
    HIDDEN_FIELDS = ("uploaded",)

    alpha: float = make_alpha_field()
    eta0: float | None = make_auto_field("eta0", _STEP_DEPENDENCIES, gt=0, le=10**9)
    max_step: float | None = make_auto_field("max_step", _STEP_DEPENDENCIES, gt=0, le=10**9)
    burn_in: int | None = make_auto_field("burn_in", _STEP_DEPENDENCIES, ge=0, le=10**9)
    ridge: float | None = make_auto_field("ridge", "the table", gt=0, le=10**9)
    uploaded: int = Field(
        default=0, ge=0, le=500, description="The upload's number of coefficients, or 0 for none."
    )

    @property
    def coefficient_count(self) -> int:
        """The dimension of the upload, or else of the example."""
        return self.uploaded or _EXAMPLE_COEFFICIENT_COUNT

    def build_arms(self) -> list[Arm]:
        """Build an arm for each method, labelled with its title. A step field that is None is "auto"."""
        step_values = AUTO_FIELDS | {
            name: value for name, value in self if name in AUTO_FIELDS and value is not None
        }
        return [
            Arm.from_dict({"method": name, "label": method.title, "alpha": self.alpha, **step_values})
            for name, method in PAPER_METHODS.items()
        ]

    def estimate_seconds(self, n: int, replications: int) -> float:
        """Estimate a run's CPU time from `coefficient_count` alone."""
        d = self.coefficient_count
        # Real columns are correlated, which makes the full-matrix methods more expensive.
        proxy_population = LinearProblem(d=d, condition_number=100 if d > 1 else 1).population
        # Gradient input is costed like resampled rows: it never uses the cheaper lagged preconditioner.
        arms = [arm.replace(input="gradient") for arm in self.build_arms()]
        return estimate_cpu_seconds(proxy_population, arms, n, replications, tuple(INTERVALS))

    def limit_replications(
        self, n: int, replications: int, budget_seconds: float = _MAX_AUTO_CPU_SECONDS
    ) -> int:
        """Reduce `replications` in steps of 128 until a run of `n` steps is within `budget_seconds`."""
        candidates = range(replications, 0, -_REPLICATION_INCREMENT)
        return select_within_budget(budget_seconds, candidates, lambda count: self.estimate_seconds(n, count))

    def is_too_expensive(self, n: int) -> bool:
        """Return whether a run of `n` steps exceeds the maximum CPU time even at 128 replications."""
        return self.estimate_seconds(n, _REPLICATION_INCREMENT) > _MAX_CPU_SECONDS

    def resolve(self) -> ResolvedYourDataSettings:
        """Reduce n before the replications, unlike other pages: too few replications are inconclusive."""
        d = self.coefficient_count
        # Real coefficients are correlated, so the test of the mean gets about `_MIN_INTERVAL_COUNT` or more.
        target_replications = self.replications or max(
            estimate_required_replications(d, pair_count=PAIR_COUNT),
            _REPLICATION_INCREMENT * round(_MIN_INTERVAL_COUNT / _REPLICATION_INCREMENT / d),
        )

        def select_n(budget_seconds: float) -> int:
            return select_within_budget(
                budget_seconds, STEP_COUNTS, lambda n: self.estimate_seconds(n, target_replications)
            )

        preferred_n = max(select_n(_TARGET_CPU_SECONDS), _PREFERRED_MIN_N)
        n = self.n or min(preferred_n, select_n(_MAX_AUTO_CPU_SECONDS))
        replications = self.replications or self.limit_replications(n, target_replications, _MAX_CPU_SECONDS)
        return ResolvedYourDataSettings.from_shared_fields(self, n=n, replications=replications)


class ResolvedYourDataSettings(ResolvedSimulationSettings, YourDataSettings):
    """The settings with numbers for the sizes. The step fields may stay None, as they differ by method."""

    @property
    def checkpoints(self) -> list[int]:
        """The steps to measure, ending at `n`. They are round numbers, since `holds_from` is one of them."""
        round_steps = (digit * 10**power for power in range(2, 10) for digit in (1, 2, 5))
        return [*(step for step in round_steps if step < self.n), self.n]
