"""The Optimisers page's settings and their arms."""

from typing import Any, NamedTuple

from prsgd_core import Arm, BreastCancerProblem, Experiment, LinearProblem
from prsgd_core.facade.definitions import Problem, inherit_field, make_choice_field
from prsgd_core.facade.execution import estimate_cpu_seconds
from prsgd_ui.page_model.fields import declare_stops, make_alpha_field
from prsgd_ui.page_model.settings import ResolvedSimulationSettings, SimulationSettings
from prsgd_ui.page_model.sizing import REPLICATION_COUNTS, SizeOptions, fill_sizes


class _ProblemOption(NamedTuple):
    title: str
    problem: Problem
    default_n: int


_PROBLEM_OPTIONS = {
    "breast_cancer": _ProblemOption("Breast cancer", BreastCancerProblem(), 100_000),
    "skewed": _ProblemOption(
        "Skewed noise, with intercept", LinearProblem(noise="skewed", intercept=True), 1_000_000
    ),
    "symmetric": _ProblemOption("Normal noise, with intercept", LinearProblem(intercept=True), 1_000_000),
}
_DECAY_STOPS = declare_stops([0.5, 0.9, 0.97, 0.99, 0.997, 0.999, 0.9999])
_DECAY_EXPONENTS = [0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
_TARGET_CPU_SECONDS = 6.0
_FIXED_DECAY_INTERVALS = ("corrected",)


class OptimisersSettings(SimulationSettings):
    """SA-RMSProp and three classic optimisers with fixed decays, and Adam with a rising decay."""

    MAIN_FIELDS = ("problem", "alpha", "decay", "adam_decay", "momentum", "decay_exponent")

    problem: str = make_choice_field(
        {name: option.title for name, option in _PROBLEM_OPTIONS.items()},
        "breast_cancer",
        "Problem",
        "The first two have skewed gradient noise.",
    )
    alpha: float = make_alpha_field(0.6)
    decay: float = inherit_field(
        Arm, "decay", default=0.99, title="Decay of classic RMSProp", json_schema_extra=_DECAY_STOPS
    )
    adam_decay: float = inherit_field(
        Arm, "decay", default=0.999, title="Decay of Adam", json_schema_extra=_DECAY_STOPS
    )
    momentum: float = inherit_field(
        Arm,
        "momentum",
        default=0.9,
        title="Momentum of Adam",
        json_schema_extra=declare_stops([0, 0.5, 0.9, 0.99]),
    )
    decay_exponent: float = inherit_field(
        Arm,
        "decay_exponent",
        default=0.8,
        title="γ, Adam's rising decay",
        description="A second Adam has the decay 1 − 1/tᵞ, which tends to 1.",
        json_schema_extra=declare_stops(_DECAY_EXPONENTS),
    )
    eta0: float = inherit_field(Arm, "eta0", default=0.5, gt=0, le=10**6)
    max_step: float = inherit_field(Arm, "max_step", default=0.05, gt=0, le=10**6)

    @property
    def selected_problem(self) -> Problem:
        """The problem that the field `problem` names."""
        return _PROBLEM_OPTIONS[self.problem].problem

    @property
    def decay_exponents(self) -> list[float]:
        """The values of γ that are run. They include the slider's stops, so moving it needs no new run."""
        return sorted({*_DECAY_EXPONENTS, self.decay_exponent})

    def _build_arm(self, **method_values: Any) -> Arm:
        return Arm(alpha=self.alpha, eta0=self.eta0, max_step=self.max_step, **method_values)

    def build_fixed_decay_arms(self) -> list[Arm]:
        """Build an arm for each of the four methods."""
        return [
            self._build_arm(method="sa_rmsprop"),
            self._build_arm(method="classic_rmsprop", decay=self.decay),
            self._build_arm(method="adam", decay=self.adam_decay, momentum=self.momentum),
            self._build_arm(method="classic_adagrad"),
        ]

    def build_rising_decay_arms(self) -> list[Arm]:
        """Build an arm of Adam with the decay 1 − t^(−γ) for each of `decay_exponents`."""
        return [
            self._build_arm(method="adam", decay_exponent=exponent, momentum=self.momentum)
            for exponent in self.decay_exponents
        ]

    def resolve(self) -> ResolvedOptimisersSettings:
        population = self.selected_problem.population
        fixed_arms = self.build_fixed_decay_arms()
        rising_arms = self.build_rising_decay_arms()

        def estimate_seconds(n: int, replications: int) -> float:
            fixed_seconds = estimate_cpu_seconds(
                population, fixed_arms, n, replications, _FIXED_DECAY_INTERVALS
            )
            return fixed_seconds + estimate_cpu_seconds(population, rising_arms, n, replications)

        sized = fill_sizes(
            self,
            estimate_seconds,
            SizeOptions("n", (_PROBLEM_OPTIONS[self.problem].default_n,), _TARGET_CPU_SECONDS),
            SizeOptions("replications", REPLICATION_COUNTS, _TARGET_CPU_SECONDS),
        )
        return ResolvedOptimisersSettings.from_shared_fields(sized)


class ResolvedOptimisersSettings(ResolvedSimulationSettings, OptimisersSettings):
    """The Optimisers page's settings with a number for every field."""

    def build_fixed_decay_experiment(self) -> Experiment:
        """Build the experiment of the four methods, with the corrected interval."""
        return self.build_experiment_for_problem(
            self.selected_problem, self.build_fixed_decay_arms(), intervals=_FIXED_DECAY_INTERVALS
        )

    def build_rising_decay_experiment(self) -> Experiment:
        """Build the experiment of Adam at each of `decay_exponents`."""
        return self.build_experiment_for_problem(self.selected_problem, self.build_rising_decay_arms())
