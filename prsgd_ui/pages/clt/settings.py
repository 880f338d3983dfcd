"""The CLT page's settings, and its experiments on least squares and on logistic regression."""

from collections.abc import Sequence

from pydantic import Field

from prsgd_core import Arm, BreastCancerProblem, Experiment
from prsgd_core.facade.definitions import inherit_field, make_log_checkpoints
from prsgd_core.facade.diagnosis import compute_drift_spectrum
from prsgd_core.facade.execution import estimate_cpu_seconds
from prsgd_ui.page_model.fields import (
    declare_slider,
    make_alpha_field,
    make_dimension_field,
    make_method_field,
    require_field,
)
from prsgd_ui.page_model.settings import LinearSettings, ResolvedSimulationSettings
from prsgd_ui.page_model.sizing import fill_default_sizes, select_within_budget
from prsgd_ui.page_model.step_parameters import round_significant
from prsgd_ui.pages.shared.explorer_settings import ExplorerSettings

OPTIMAL_ALPHA = 0.667  # α* = 2/3 of Corollary 5.6, as it is run.
SWEEP_ALPHAS = (0.55, 0.6, OPTIMAL_ALPHA, 0.75, 0.85)
LOGISTIC_STEP_COUNT = 10_000
_LINEAR_CPU_SECONDS = 0.3
_LOGISTIC_CPU_SECONDS = 0.9
_LOGISTIC_SWEEP_CPU_SECONDS = 1.6
# The Taylor term is expensive, so its runs have fewer replications.
_TERMS_REPLICATION_COUNTS = (48, 32, 16, 8)
_DISTANCE_REPLICATION_COUNTS = (1536, 1024, 512, 256, 128)


def _build_logistic_arm(method: str, alpha: float, label: str) -> Arm:
    """Build an arm for the breast cancer data, whose bounded gradients allow a cap that rarely binds."""
    arm = Arm.from_dict({"method": method, "alpha": alpha, "ridge": 0.05})
    eta0 = round_significant(0.5 / compute_drift_spectrum(BreastCancerProblem().population, arm).min_rate)
    return arm.replace(eta0=eta0, max_step=eta0 / 5, label=label)


class CltSettings(LinearSettings):
    """One method and α. The problem's fields and the sizes apply only to the runs on least squares."""

    MAIN_FIELDS = ("level", "alpha", "method", "d", "condition_number")

    d: int = make_dimension_field(5, minimum=2)
    noise: str = inherit_field(LinearSettings, "noise", default="heteroskedastic")
    level: float = Field(
        default=0.95,
        ge=0.5,
        le=0.995,
        title="Confidence level",
        description="Rescales the same intervals, with no new run.",
        json_schema_extra=declare_slider(0.005),
    )
    alpha: float = make_alpha_field(0.67)
    method: str = make_method_field("sa_rmsprop")
    at: int | None = inherit_field(
        LinearSettings,
        "n",
        ge=1,
        le=10**9,
        title="n shown",
        description="The position of the slider over the charts.",
    )

    def _build_explorer_settings(self, noise: str) -> ExplorerSettings:
        """Build the Explorer's settings, with resolved step sizes, whose baseline this page runs."""
        return ExplorerSettings.from_shared_fields(self, noise=noise).resolve_steps()

    def resolve(self) -> ResolvedCltSettings:
        sized = fill_default_sizes(
            self,
            _LINEAR_CPU_SECONDS,
            self.problem.population,
            [self._build_explorer_settings(self.noise).build_baseline_arm()],
            steps=(30_000, 10_000),
            replications=(400, 200, 104, 48, 16, 8),
        )
        return ResolvedCltSettings.from_shared_fields(sized, at=self.at or sized.n)


class ResolvedCltSettings(ResolvedSimulationSettings, CltSettings):
    """The CLT page's settings with a number for every field."""

    at: int = require_field(CltSettings, "at")

    def build_linear_experiment(self, noise: str) -> Experiment:
        """Build the experiment on least squares with `noise`."""
        explorer_settings = self._build_explorer_settings(noise)
        return explorer_settings.build_experiment(
            [explorer_settings.build_baseline_arm().replace(label=noise)],
            checkpoints=make_log_checkpoints(self.n, 3, start=10),
        )

    def _build_logistic_experiment(
        self,
        name: str,
        replication_counts: Sequence[int],
        checkpoints: Sequence[int],
        *,
        sweep: bool,
        taylor: bool,
    ) -> Experiment:
        problem = BreastCancerProblem()
        label_prefix = f"{name} by" if sweep else name
        arms = [
            _build_logistic_arm(self.method, alpha, f"{label_prefix} alpha={alpha:g}")
            for alpha in (SWEEP_ALPHAS if sweep else (self.alpha,))
        ]
        observers = ["taylor"] if taylor else []
        replications = select_within_budget(
            _LOGISTIC_SWEEP_CPU_SECONDS if sweep else _LOGISTIC_CPU_SECONDS,
            replication_counts,
            lambda count: estimate_cpu_seconds(
                problem.population, arms, LOGISTIC_STEP_COUNT, count, observers
            ),
        )
        return self.build_experiment_for_problem(
            problem,
            arms,
            n=LOGISTIC_STEP_COUNT,
            replications=replications,
            checkpoints=checkpoints,
            taylor=taylor,
        )

    def build_terms_experiment(self, *, sweep: bool) -> Experiment:
        """Build the logistic experiment that records the Taylor term. A `sweep` runs `SWEEP_ALPHAS`."""
        checkpoints = make_log_checkpoints(LOGISTIC_STEP_COUNT, 10)
        return self._build_logistic_experiment(
            "terms", _TERMS_REPLICATION_COUNTS, checkpoints, sweep=sweep, taylor=True
        )

    def build_distance_experiment(self, *, sweep: bool) -> Experiment:
        """Build the logistic experiment for the distance. A `sweep` records only the last step."""
        checkpoints = (LOGISTIC_STEP_COUNT,) if sweep else make_log_checkpoints(LOGISTIC_STEP_COUNT, 3)
        return self._build_logistic_experiment(
            "distance", _DISTANCE_REPLICATION_COUNTS, checkpoints, sweep=sweep, taylor=False
        )
