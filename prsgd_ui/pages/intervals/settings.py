"""The Intervals page's settings and experiments: three cases against n, and one of them against η₀."""

from enum import StrEnum

from pydantic import Field

from prsgd_core import Arm, BreastCancerProblem, Experiment
from prsgd_core.facade.definitions import (
    INTERVALS,
    SYNTHETIC_PROBLEMS,
    Problem,
    inherit_field,
    make_choice_field,
)
from prsgd_core.facade.diagnosis import estimate_required_replications
from prsgd_core.facade.execution import estimate_cpu_seconds
from prsgd_ui.page_model.fields import (
    declare_stops,
    make_alpha_field,
    make_beta_field,
    make_condition_number_field,
    make_dimension_field,
    make_method_field,
    require_field,
)
from prsgd_ui.page_model.settings import LinearSettings, ResolvedSimulationSettings
from prsgd_ui.page_model.sizing import REPLICATION_COUNTS, STEP_COUNTS, fill_default_sizes
from prsgd_ui.pages.shared.explorer_settings import ExplorerSettings


class Case(StrEnum):
    """How the preconditioner evolves. The values are those of `sweep_case` in links."""

    STABILIZING = "settled"
    CONSTANT_GAIN = "constant"
    FEEDBACK = "feedback"


SWEEP_PROBLEMS = {
    "linear": "Least squares",
    "logistic": "Logistic regression",
    "poisson": "Poisson regression",
    "quantile": "Median regression",
    "breast_cancer": "Breast cancer data",
}
SWEEP_ETA0 = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)
_CASE_PHRASES = {
    Case.STABILIZING: "with a stabilizing gain",
    Case.CONSTANT_GAIN: "with the constant gain",
    Case.FEEDBACK: "with feedback",
}
_MAX_AUTO_SWEEP_N = 5_000
# The fields that a sweep copies from a case's arm, whose step sizes and ridge are tuned for least squares.
_SWEEP_FIELDS = ("method", "alpha", "gain", "gain_scale", "perturbation", "beta", "strength")
_TARGET_CPU_SECONDS = 5
_PREFERRED_STEP_COUNTS = (100_000, 70_000, 40_000, 20_000)


class IntervalsSettings(LinearSettings):
    """One method in each `Case`, and in one of them at each of `SWEEP_ETA0`."""

    MAIN_FIELDS = ("method", "alpha", "rho", "beta", "sweep_problem", "sweep_case")

    d: int = make_dimension_field(8)
    condition_number: float = make_condition_number_field(15)
    shape: str = inherit_field(LinearSettings, "shape", default="correlated")
    method: str = make_method_field("sa_rmsprop")
    alpha: float = make_alpha_field(0.6)
    rho: float = inherit_field(
        ExplorerSettings,
        "rho",
        default=0.999,
        json_schema_extra=declare_stops([0.001, 0.01, 0.1, 0.5, 0.9, 0.999]),
    )
    beta: float = make_beta_field(0.5, title="β of the feedback")
    sweep_problem: str = make_choice_field(
        SWEEP_PROBLEMS,
        "logistic",
        "Problem, against η₀",
        "The problem in the charts against η₀. The charts against n are always of least squares.",
    )
    sweep_case: str = make_choice_field(
        {
            Case.STABILIZING.value: "1/t gain",
            Case.CONSTANT_GAIN.value: "Constant gain",
            Case.FEEDBACK.value: "Feedback",
        },
        Case.STABILIZING.value,
        "Case, against η₀",
        "The preconditioner in the charts against η₀. The charts against n show all three.",
    )
    sweep_n: int | None = Field(
        default=None,
        ge=1000,
        le=10**9,
        title="n, against η₀",
        description="Steps in each run of the charts against η₀. "
        f"Left empty, it is n, up to {_MAX_AUTO_SWEEP_N:,}.",
    )

    @property
    def has_gain(self) -> bool:
        """Whether the method has a gain to hold constant. Plain SGD has none."""
        return self.method != "identity"

    def get_unused_fields(self) -> set[str]:
        unused_fields = super().get_unused_fields()
        return unused_fields if self.has_gain else unused_fields | {"rho"}

    @property
    def case_phrases(self) -> dict[Case, str]:
        """The cases that the page shows, each with a phrase such as "with feedback"."""
        if self.has_gain:
            return _CASE_PHRASES
        return {Case.STABILIZING: "with plain SGD", Case.FEEDBACK: _CASE_PHRASES[Case.FEEDBACK]}

    @property
    def case_titles(self) -> dict[Case, str]:
        """The title of each case's coverage chart and table row."""
        return {
            Case.STABILIZING: "A preconditioner that stabilizes" if self.has_gain else "Plain SGD",
            Case.CONSTANT_GAIN: f"Constant gain, ρ = {self.rho:g}",
            Case.FEEDBACK: f"Feedback, β = {self.beta:g}",
        }

    @property
    def swept_case(self) -> Case:
        """The case in the charts against η₀: `sweep_case`, if the method has it."""
        case = Case(self.sweep_case)
        return case if case in self.case_phrases else Case.STABILIZING

    def format_swept_case(self) -> str:
        """Format the phrase of `swept_case` with its parameter, as in "with feedback at β = 0.5"."""
        parameters = {Case.CONSTANT_GAIN: f" ρ = {self.rho:g}", Case.FEEDBACK: f" at β = {self.beta:g}"}
        return self.case_phrases[self.swept_case] + parameters.get(self.swept_case, "")

    def build_case_arms(self) -> dict[Case, Arm]:
        """Build an arm for every `Case`, shown or not, so that a released link's download keeps its rows."""
        # All three take the constant gain's step sizes, which are the smallest.
        constant_gain = ExplorerSettings.from_shared_fields(self, way="constant").resolve_steps()
        feedback = constant_gain.replace(way="feedback")
        # The labels are the values of the `arm` column in released downloads.
        labels = self.case_titles
        if self.has_gain:
            labels[Case.STABILIZING] = "A preconditioner that settles"
        else:
            labels[Case.CONSTANT_GAIN] = "Plain SGD again, as it has no gain"
        return {
            Case.STABILIZING: feedback.build_baseline_arm().replace(label=labels[Case.STABILIZING]),
            Case.CONSTANT_GAIN: constant_gain.build_arm(0, labels[Case.CONSTANT_GAIN]),
            Case.FEEDBACK: feedback.build_arm(self.beta, labels[Case.FEEDBACK]),
        }

    def build_sweep_problem(self) -> Problem:
        """Build the problem of the charts against η₀."""
        if self.sweep_problem == "breast_cancer":
            return BreastCancerProblem()
        if self.sweep_problem == "linear":
            return self.problem
        # Median regression's first covariate is its intercept, and a single random covariate has κ = 1.
        random_covariate_count = self.d - 1 if self.sweep_problem == "quantile" else self.d
        condition_number = self.condition_number if random_covariate_count > 1 else 1
        covariates = {"d": self.d, "condition_number": condition_number, "shape": self.shape}
        return SYNTHETIC_PROBLEMS[self.sweep_problem].from_dict(covariates)

    def resolve(self) -> ResolvedIntervalsSettings:
        population = self.problem.population
        arms = list(self.build_case_arms().values())
        intervals = tuple(INTERVALS)
        required_replications = estimate_required_replications(population.d, pair_count=len(intervals))
        # Reduce n within _PREFERRED_STEP_COUNTS if that affords the replications that "holds" requires.
        affordable_step_counts = [
            n
            for n in _PREFERRED_STEP_COUNTS
            if estimate_cpu_seconds(population, arms, n, required_replications, intervals)
            <= _TARGET_CPU_SECONDS
        ]
        sized = fill_default_sizes(
            self,
            _TARGET_CPU_SECONDS,
            population,
            arms,
            observers=intervals,
            steps=affordable_step_counts if affordable_step_counts and not self.replications else STEP_COUNTS,
            replications=(*range(required_replications, 128, -128), *REPLICATION_COUNTS),
        )
        n = ResolvedSimulationSettings.from_shared_fields(sized).n
        return ResolvedIntervalsSettings.from_shared_fields(
            sized, sweep_n=self.sweep_n or min(n, _MAX_AUTO_SWEEP_N)
        )


class ResolvedIntervalsSettings(ResolvedSimulationSettings, IntervalsSettings):
    """The Intervals page's settings with a number for every field."""

    sweep_n: int = require_field(IntervalsSettings, "sweep_n")

    def build_case_experiment(self) -> Experiment:
        """Build the experiment of all the cases on least squares, with every interval."""
        return self.build_experiment(list(self.build_case_arms().values()), intervals=tuple(INTERVALS))

    def build_sweep_experiment(self) -> Experiment:
        """Build the experiment of `swept_case` at each η₀, uncapped, with every interval of the loss."""
        problem = self.build_sweep_problem()
        has_hessian = problem.population.loss.has_hessian
        intervals = [
            name for name, interval in INTERVALS.items() if has_hessian or not interval.needs_hessian
        ]
        case_arm = self.build_case_arms()[self.swept_case]
        values = {name: getattr(case_arm, name) for name in case_arm.select_changed_fields(_SWEEP_FIELDS)}
        label_suffix = "" if self.swept_case is Case.STABILIZING else f", {self.format_swept_case()}"
        arms = [
            Arm.from_dict({"label": f"η₀ = {eta0:g}{label_suffix}", "eta0": eta0, **values})
            for eta0 in SWEEP_ETA0
        ]
        return self.build_experiment_for_problem(
            problem, arms, n=self.sweep_n, checkpoints=[self.sweep_n], intervals=intervals
        )
