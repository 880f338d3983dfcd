"""The Explorer's settings and their arms. Other pages run and link to the same arms."""

from functools import lru_cache
from itertools import batched
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from prsgd_core import Arm, Experiment, QuantileProblem, SettingsError
from prsgd_core.facade.definitions import (
    DEFAULT_DEGREES,
    LOSSES,
    SYNTHETIC_PROBLEMS,
    NoisyProblem,
    SyntheticProblem,
    inherit_field,
    make_choice_field,
)
from prsgd_core.facade.diagnosis import Transient, start_up
from prsgd_core.facade.execution import estimate_cpu_seconds
from prsgd_ui.page_model.fields import (
    make_alpha_field,
    make_auto_field,
    make_beta_field,
    make_method_field,
    require_field,
)
from prsgd_ui.page_model.settings import ResolvedSimulationSettings, SyntheticSettings
from prsgd_ui.page_model.sizing import (
    REPLICATION_COUNTS,
    STEP_COUNTS,
    SizeOptions,
    fill_sizes,
    select_within_budget,
)
from prsgd_ui.page_model.step_parameters import STEP_FIELDS, resolve_step_parameters

# Each grid is ordered coarse to fine, so that the charts against β take shape early.
BETA_GRIDS: dict[int, tuple[float, ...]] = {
    9: (0.4, 0.8, 1.2, 0.6, 0.9, 1.0, 0.5, 0.7, 1.1),
    6: (0.4, 0.8, 1.2, 0.6, 0.9, 1.0),
    3: (0.5, 0.8, 1.1),
}
ARMS_PER_REQUEST = 3  # Arms in one request share the cost of their draws, but complete together.
MECHANISMS = {
    "feedback": "Feedback (closed loop)",
    "alternating": "Alternating sequence",
    "gain": "Gain exponent",
    "constant": "Constant EMA (β = 0)",
}
_TARGET_CPU_SECONDS = 0.85
_MAX_AUTO_CPU_SECONDS = 1.1  # At the fewest replications and the smallest grid.
_MAX_CPU_SECONDS = 10.0  # If the user sets the replications or the grid.
_LEAST_GRID_BETA = 0.4
# The first arms of a download are the chosen one and its baseline; the grid's follow.
_MAIN_ARM_COUNT = 2

_GridSize = Annotated[Literal[3, 6, 9], BeforeValidator(int)]


@lru_cache(maxsize=1024, typed=True)  # One page's content needs the same few arms dozens of times.
def _make_arm(**values: Any) -> Arm:
    return Arm(**values)


class ExplorerSettings(SyntheticSettings):
    """One arm with stabilization rate β, its baseline, and a grid of other β. `way` is the mechanism."""

    MAIN_FIELDS = ("alpha", "beta", "method", "d", "condition_number", "corrected")

    alpha: float = make_alpha_field()
    beta: float = make_beta_field(
        0.6,
        title="β, Proposition 3.5 construction",
        description="The stabilization rate: the preconditioner changes by about 1/tᵝ a step. By default "
        "β drives an adversary, the closed-loop form of the paper's construction; see “How β enters”.",
    )
    method: str = make_method_field("sa_rmsprop")
    corrected: bool = Field(
        default=False,
        title="Subtract the remainder",
        description="Adds the corrected estimate, from which each run subtracts its own estimates of the "
        "remainder and the Taylor term. It needs sample Hessians and O(d²) work a step. It is our "
        "derivation, and is not proved.",
    )
    kind: str = make_choice_field(
        {name: loss.title for name, loss in LOSSES.items()},
        "linear",
        "Problem",
        "The loss. All have the same normal covariates. Quantile regression makes the first an intercept.",
    )
    degrees: float = inherit_field(
        NoisyProblem,
        "degrees",
        default=DEFAULT_DEGREES,
        description="Of Student's t noise. The fewer, the heavier its tails.",
    )
    tau: float = inherit_field(QuantileProblem, "tau")
    way: str = make_choice_field(MECHANISMS, "feedback", "How β enters", "Four ways to stabilize at rate β.")
    strength: float = inherit_field(Arm, "strength", gt=0, lt=1)
    rho: float = inherit_field(Arm, "gain_scale", default=0.5, gt=0, le=1, title="ρ, constant gain")
    eta0: float | None = make_auto_field("eta0", gt=0, le=10**9)
    max_step: float | None = make_auto_field("max_step", gt=0, le=10**9)
    ridge: float | None = make_auto_field("ridge", ge=0, le=10**9)
    grid: _GridSize | None = Field(
        default=None, title="Values of β", description="How many values the charts against β run."
    )

    def get_unused_fields(self) -> set[str]:
        unused_fields = super().get_unused_fields()
        unused_fields |= {"noise", "degrees", "tau"} - SYNTHETIC_PROBLEMS[self.kind].model_fields.keys()
        unused_fields |= {"gain": {"strength", "rho"}, "constant": {"strength", "beta"}}.get(
            self.way, {"rho"}
        )
        if self.noise != "student_t":
            unused_fields.add("degrees")
        if self.method == "identity":
            unused_fields.add("ridge")
        return unused_fields

    @property
    def problem(self) -> SyntheticProblem:
        return self.build_problem(SYNTHETIC_PROBLEMS[self.kind])

    @property
    def intervals(self) -> tuple[str, ...]:
        """The corrected interval, if it is requested and the loss has the sample Hessians that it needs."""
        return ("corrected",) if self.corrected and LOSSES[self.kind].has_hessian else ()

    @property
    def rate(self) -> float:
        """The β of the chosen arm."""
        return 0.0 if self.way == "constant" else self.beta

    def _get_common_arm_values(self) -> dict[str, Any]:
        values: dict[str, Any] = {"method": self.method, "alpha": self.alpha, "strength": self.strength}
        if self.method != "identity" and not LOSSES[self.kind].has_hessian:
            values["input"] = "gradient"
        return values | {
            name: "auto" if getattr(self, name) is None else getattr(self, name) for name in STEP_FIELDS
        }

    def build_baseline_arm(self) -> Arm:
        """Build the arm with the same method and step sizes, no perturbation and the gain 1/(t+1)."""
        return _make_arm(label="baseline", **self._get_common_arm_values())

    def build_arm(self, beta: float, label: str | None = None) -> Arm:
        """Build the arm with stabilization rate `beta`.

        For the mechanisms "gain" and "constant", 0 is the constant gain and any other value a gain exponent.
        """
        values: dict[str, Any] = {"perturbation": self.way, "beta": beta}
        if self.way in ("gain", "constant"):
            values = {"gain_exponent": beta} if beta else {"gain": "constant", "gain_scale": self.rho}
        return _make_arm(label=label, **self._get_common_arm_values(), **values)

    def _build_slowest_arm(self) -> Arm:
        """Build the arm of least β. Its steps are stable for every arm, and do not change with `beta`."""
        return self.build_arm(min(self.rate, _LEAST_GRID_BETA))

    def assess_transient(self) -> Transient:
        """Return how far the chosen arm has forgotten its start by step `n`. The steps must be numbers."""
        return start_up(self.problem.population, self.build_arm(self.rate), self.n or STEP_COUNTS[0])

    def build_experiment(self, arms: list[Arm], **changes: Any) -> Experiment:
        return super().build_experiment(arms, **{"intervals": self.intervals, **changes})

    def resolve_steps(self) -> Self:
        """Return the settings with numbers for η₀, the cap and the ridge, for pages that reuse these arms."""
        # On a curved loss long steps bias the average, so the best η₀ depends on n.
        n = 1 if LOSSES[self.kind].is_quadratic else self.n or STEP_COUNTS[0]
        parameters = resolve_step_parameters(self.problem.population, self._build_slowest_arm(), n)
        return self.replace(
            **{name: value for name, value in parameters.items() if getattr(self, name) is None}
        )

    def _resolve_sizes(self) -> Self:
        if None not in (self.n, self.replications, self.grid):
            return self
        population, with_steps = self.problem.population, self.resolve_steps()
        main_arms = [with_steps._build_slowest_arm(), with_steps.build_baseline_arm()]
        arms_by_beta = {beta: with_steps.build_arm(beta) for beta in (*BETA_GRIDS[9], *BETA_GRIDS[3])}

        def estimate_seconds(n: int, replications: int, grid: int) -> float:
            sweeps = batched((arms_by_beta[beta] for beta in BETA_GRIDS[grid]), ARMS_PER_REQUEST, strict=True)
            return sum(
                estimate_cpu_seconds(population, arms, n, replications, self.intervals)
                for arms in (main_arms, *sweeps)
            )

        max_n = select_within_budget(
            _MAX_AUTO_CPU_SECONDS,
            STEP_COUNTS,
            lambda n: estimate_seconds(n, REPLICATION_COUNTS[-1], min(BETA_GRIDS)),
        )
        return fill_sizes(
            self,
            estimate_seconds,
            SizeOptions("n", STEP_COUNTS[STEP_COUNTS.index(max_n) :], _MAX_CPU_SECONDS),
            SizeOptions("grid", list(BETA_GRIDS), _TARGET_CPU_SECONDS, assuming={"replications": 16}),
            SizeOptions("replications", REPLICATION_COUNTS, _TARGET_CPU_SECONDS),
        )

    def resolve(self) -> ResolvedExplorerSettings:
        return ResolvedExplorerSettings.from_shared_fields(self._resolve_sizes().resolve_steps())

    @classmethod
    def from_experiment(cls, experiment: Experiment) -> Self | None:
        """Return the settings whose download is `experiment`, or None if there are none."""
        problem, arm = experiment.problem, experiment.arms[0]
        if not isinstance(problem, SyntheticProblem) or len(experiment.arms) <= _MAIN_ARM_COUNT:
            return None
        mechanism_values: dict[str, Any] = {"way": arm.perturbation, "beta": arm.beta}
        if arm.gain == "constant":
            mechanism_values = {"way": "constant", "rho": arm.gain_scale}
        elif arm.perturbation == "none":
            mechanism_values = {"way": "gain", "beta": arm.gain_exponent}
        values = {
            **dict(arm),
            **problem.model_dump(exclude_none=True),
            **dict(experiment),
            **mechanism_values,
            "corrected": "corrected" in experiment.intervals,
            "grid": len(experiment.arms) - _MAIN_ARM_COUNT,
        }
        try:
            settings = cls.from_dict(
                {name: value for name, value in values.items() if name in cls.model_fields}
            )
            resolved = settings.resolve()
            # The first label only repeats that arm's settings.
            chosen_arm = resolved.build_arm(resolved.rate, arm.label)
            arms = [chosen_arm, resolved.build_baseline_arm(), *resolved.build_sweep_arms()]
            return settings if resolved.build_experiment(arms) == experiment else None
        except SettingsError:
            return None


class ResolvedExplorerSettings(ResolvedSimulationSettings, ExplorerSettings):
    """The Explorer's settings with a number for every field."""

    eta0: float = require_field(ExplorerSettings, "eta0")
    max_step: float = require_field(ExplorerSettings, "max_step")
    ridge: float = require_field(ExplorerSettings, "ridge")
    grid: _GridSize = require_field(ExplorerSettings, "grid")

    @property
    def betas(self) -> tuple[float, ...]:
        """The grid's values of β, in the order in which they are run."""
        return BETA_GRIDS[self.grid]

    def build_main_experiment(self) -> Experiment:
        """Build the experiment of the chosen arm and its baseline."""
        return self.build_experiment([self.build_arm(self.rate), self.build_baseline_arm()])

    def build_sweep_arms(self) -> list[Arm]:
        """Build an arm for each of `betas`."""
        return [self.build_arm(beta, f"beta={beta:g}") for beta in self.betas]
