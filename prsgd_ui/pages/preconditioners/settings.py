"""The Preconditioners page's settings."""

from prsgd_core import Arm, Experiment
from prsgd_core.facade.definitions import inherit_field, make_log_checkpoints
from prsgd_ui.page_model.fields import (
    make_alpha_field,
    make_auto_field,
    make_condition_number_field,
    make_dimension_field,
    make_noise_field,
    require_field,
)
from prsgd_ui.page_model.settings import LinearSettings, ResolvedSimulationSettings
from prsgd_ui.page_model.sizing import fill_default_sizes
from prsgd_ui.page_model.step_parameters import STEP_FIELDS, resolve_step_parameters
from prsgd_ui.pages.preconditioners.arms import build_arms

ANIMATION_STEPS = (1, *make_log_checkpoints(5000, 12, start=2))
_DEFAULT_ANIMATION_STEP = ANIMATION_STEPS[-13]  # One decade before the last.
_TARGET_CPU_SECONDS = 2.0


class PreconditionersSettings(LinearSettings):
    """A least-squares problem, and the step sizes and ridge that all arms share."""

    MAIN_FIELDS = ("alpha", "d", "condition_number", "shape", "input")

    d: int = make_dimension_field(5, minimum=2)
    condition_number: float = make_condition_number_field(10)
    shape: str = inherit_field(LinearSettings, "shape", default="correlated")
    # With gradient input, Theorem 4.3 needs a fourth moment, which Student's t noise lacks.
    noise: str = make_noise_field(excluded=["student_t"])
    alpha: float = make_alpha_field()
    input: str = inherit_field(Arm, "input")
    eta0: float | None = make_auto_field("eta0", gt=0, le=10**9)
    max_step: float | None = make_auto_field("max_step", gt=0, le=10**9)
    ridge: float | None = make_auto_field("ridge", gt=0, le=10**9)
    at: int = inherit_field(
        LinearSettings,
        "n",
        default=_DEFAULT_ANIMATION_STEP,
        ge=1,
        le=ANIMATION_STEPS[-1],
        title="t shown",
        description="The animation's step.",
    )

    def build_arms(self) -> list[Arm]:
        """Build the page's arms, with "auto" for each step parameter that is None."""
        step_values = {name: getattr(self, name) or "auto" for name in STEP_FIELDS}
        return build_arms(alpha=self.alpha, input=self.input, **step_values)

    def resolve(self) -> ResolvedPreconditionersSettings:
        population, settings = self.problem.population, self
        # All arms share the minimum of their automatic values. Each field depends on the earlier ones.
        for name in ("ridge", "max_step", "eta0"):
            if getattr(settings, name) is None:
                minimum = min(resolve_step_parameters(population, arm)[name] for arm in settings.build_arms())
                settings = settings.replace(**{name: minimum})
        sized = fill_default_sizes(settings, _TARGET_CPU_SECONDS, population, settings.build_arms())
        return ResolvedPreconditionersSettings.from_shared_fields(sized)


class ResolvedPreconditionersSettings(ResolvedSimulationSettings, PreconditionersSettings):
    """The Preconditioners page's settings with a number for every field."""

    eta0: float = require_field(PreconditionersSettings, "eta0")
    max_step: float = require_field(PreconditionersSettings, "max_step")
    ridge: float = require_field(PreconditionersSettings, "ridge")

    def build_animation_experiment(self) -> Experiment:
        """Build one replication of the arms in d = 2, with a checkpoint for each frame."""
        return self.replace(d=2).build_experiment(
            [arm.replace(label=f"{arm.name} in d=2") for arm in self.build_arms()],
            n=ANIMATION_STEPS[-1],
            replications=1,
            checkpoints=ANIMATION_STEPS,
        )
