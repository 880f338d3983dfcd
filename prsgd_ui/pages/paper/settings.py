"""The Paper page's settings."""

from prsgd_core import Arm, Experiment
from prsgd_core.facade.definitions import inherit_field, make_choice_field
from prsgd_core.facade.paper import TITLES, study
from prsgd_ui.page_model.fields import make_alpha_field, require_field
from prsgd_ui.page_model.settings import ResolvedSimulationSettings, SimulationSettings
from prsgd_ui.page_model.sizing import fill_default_sizes

_NO_RERUN = "none"
_AUTO_DESCRIPTION = "Left empty, it is the study's own."
_TARGET_CPU_SECONDS = 2.5


class PaperSettings(SimulationSettings):
    """The study to rerun, if any, and the changes to its settings."""

    MAIN_FIELDS = ("rerun", "alpha", "eta0", "ridge", "n")

    rerun: str = make_choice_field(
        {_NO_RERUN: "Nothing", **TITLES}, _NO_RERUN, "Rerun live", "A study to run again, smaller."
    )
    alpha: float = make_alpha_field()
    eta0: float | None = inherit_field(
        Arm, "eta0", default=None, gt=0, le=10**6, description=_AUTO_DESCRIPTION
    )
    ridge: float | None = inherit_field(
        Arm, "ridge", default=None, gt=0, le=10**6, description=_AUTO_DESCRIPTION
    )

    @property
    def has_rerun(self) -> bool:
        return self.rerun != _NO_RERUN

    @property
    def original_experiment(self) -> Experiment:
        """The study to rerun. Without one, the automatic fields take the values of "violation"."""
        return study(self.rerun if self.has_rerun else "violation")

    def get_unused_fields(self) -> set[str]:
        return set() if self.has_rerun else set(type(self).model_fields) - {"rerun"}

    def resolve(self) -> ResolvedPaperSettings:
        original = self.original_experiment
        sized = fill_default_sizes(
            self,
            _TARGET_CPU_SECONDS,
            original.problem.population,
            original.arms,
            replications=(original.replications, 32, 16, 8),
        )
        first_arm = original.arms[0]  # A study's arms share η₀ and the ridge.
        return ResolvedPaperSettings.from_shared_fields(
            sized, eta0=self.eta0 or first_arm.eta0, ridge=self.ridge or first_arm.ridge
        )


class ResolvedPaperSettings(ResolvedSimulationSettings, PaperSettings):
    """The Paper page's settings with a number for every field."""

    eta0: float = require_field(PaperSettings, "eta0")
    ridge: float = require_field(PaperSettings, "ridge")

    def build_rerun_experiment(self) -> Experiment:
        """Build the study's experiment with these settings and the default checkpoints."""
        original = self.original_experiment
        arms = [arm.replace(alpha=self.alpha, eta0=self.eta0, ridge=self.ridge) for arm in original.arms]
        return original.replace(
            n=self.n, replications=self.replications, seed=self.seed, checkpoints=None, arms=arms
        )
