"""The settings of the page on Proposition 3.5, and the arms that run its constants in real SGD."""

from prsgd_core import Arm
from prsgd_core.facade.analysis import Construction
from prsgd_core.facade.definitions import inherit_field
from prsgd_ui.page_model.fields import (
    declare_slider,
    make_alpha_field,
    make_beta_field,
    make_dimension_field,
    make_method_field,
)
from prsgd_ui.page_model.settings import LinearSettings, ResolvedSimulationSettings
from prsgd_ui.page_model.sizing import fill_default_sizes
from prsgd_ui.pages.proposition.exact import CHECKPOINTS
from prsgd_ui.pages.proposition.mechanisms import MECHANISM_LABELS, Mechanism, MechanismSettings, list_arms

# Feedback moves Mₜ between m₀ − c_M and m₀ + c_M, so c_M/m₀ must be below 1 for Mₜ to stay positive.
MAX_FEEDBACK_STRENGTH = 0.95
_BUDGET_SECONDS = 2.0


class PropositionSettings(LinearSettings):
    """The construction's constants, and the problem and method of the real runs."""

    MAIN_FIELDS = ("alpha", "c_m", "c_delta", "m0", "eta0")

    # The construction's own problem, on which its η₀ = 1 is long enough for a conclusive run.
    d: int = make_dimension_field(1)
    alpha: float = make_alpha_field()
    beta: float = make_beta_field(0.6)
    c_m: float = inherit_field(
        Construction, "c_m", title="Size of Mₜ's changes", ge=0, le=2, json_schema_extra=declare_slider(0.05)
    )
    c_delta: float = inherit_field(
        Construction,
        "c_delta",
        title="Size of the error Δₜ",
        ge=0.1,
        le=3,
        json_schema_extra=declare_slider(0.1),
    )
    m0: float = inherit_field(
        Construction, "m0", title="m₀, first Mₜ", ge=0.1, le=3, json_schema_extra=declare_slider(0.1)
    )
    eta0: float = inherit_field(
        Construction, "eta0", title="η₀, step-size scale", ge=0.1, le=3, json_schema_extra=declare_slider(0.1)
    )
    method: str = make_method_field("sa_rmsprop")
    # Every link from release 0.1.0 sets this field, and so reproduces its runs.
    strength: float | None = inherit_field(
        Arm,
        "strength",
        default=None,
        gt=0,
        lt=1,
        title="Own strength for the real runs",
        description="Left empty, the real runs use the Mₜ and η₀ of the construction. With a number they are "
        "the Explorer's runs at that strength, with its automatic steps.",
    )

    @property
    def construction(self) -> Construction:
        """Proposition 3.5 with these constants."""
        constants = {name: getattr(self, name) for name in self.MAIN_FIELDS}
        return Construction(beta=self.beta, checkpoints=CHECKPOINTS, **constants)

    def _resolve_mechanism_settings(self, name: str) -> MechanismSettings:
        if self.strength is not None:
            return MechanismSettings.from_shared_fields(self, way=name, eta0=None).resolve_steps()
        # An arm's mₜ starts at 1, so both its changes and its steps are divided by m₀.
        relative_change = self.c_m / self.m0
        bounded_strength = min(relative_change, MAX_FEEDBACK_STRENGTH)
        default_strength = Arm().strength
        with_steps = MechanismSettings.from_shared_fields(
            self,
            way=name,
            eta0=self.eta0 / self.m0,
            # Tune for at least the default strength, so that the cap and the baseline stay as c_M falls.
            strength=max(bounded_strength, default_strength),
            is_unperturbed=self.c_m == 0,
        ).resolve_steps()
        strength = relative_change if name == "alternating" else bounded_strength
        return with_steps.replace(strength=strength or default_strength)  # An arm's strength is positive.

    def build_mechanisms(self) -> dict[str, Mechanism]:
        """Build each mechanism's arm and baseline, by its key in `MECHANISM_LABELS`."""
        settings_by_name = {name: self._resolve_mechanism_settings(name) for name in MECHANISM_LABELS}
        shared_baseline = settings_by_name["feedback"].build_baseline_arm()
        return {
            name: Mechanism.from_settings(settings, shared_baseline)
            for name, settings in settings_by_name.items()
        }

    def build_arms(self) -> list[Arm]:
        """Build the mechanisms' arms, followed by their distinct baselines."""
        return list_arms(self.build_mechanisms().values())

    def resolve(self) -> ResolvedPropositionSettings:
        with_sizes = fill_default_sizes(self, _BUDGET_SECONDS, self.problem.population, self.build_arms())
        return ResolvedPropositionSettings.from_shared_fields(with_sizes)


class ResolvedPropositionSettings(ResolvedSimulationSettings, PropositionSettings):
    """The page's settings with numbers for n and the replication count."""
