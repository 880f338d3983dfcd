"""The Optimisers page: the bias of Adam, RMSProp and AdaGrad as PyTorch defines them."""

from prsgd_ui.page_model.content import PageContent
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.requests import SimulationOutputs, SimulationRequest
from prsgd_ui.pages.optimisers.fixed_decay import build_fixed_decay_sections
from prsgd_ui.pages.optimisers.headline import build_headline
from prsgd_ui.pages.optimisers.notes import NOTES
from prsgd_ui.pages.optimisers.reducers import (
    FixedDecaySummary,
    RisingDecaySummary,
    summarise_fixed_decay,
    summarise_rising_decay,
)
from prsgd_ui.pages.optimisers.rising_decay import build_rising_decay_section
from prsgd_ui.pages.optimisers.settings import OptimisersSettings, ResolvedOptimisersSettings
from prsgd_ui.plotting.formatting import format_step_settings

FIXED_DECAY_REQUEST = "optimisers"
RISING_DECAY_REQUEST = "rising decay"


class OptimisersPage(Page[ResolvedOptimisersSettings]):
    """The classic optimisers' bias, and two remedies: the corrected estimate and a rising decay."""

    path = "optimisers"
    title = "Optimisers"
    question = "Can I trust Adam's or RMSProp's average?"
    settings_type = OptimisersSettings

    def build_requests(self, settings: ResolvedOptimisersSettings) -> dict[str, SimulationRequest]:
        return {
            FIXED_DECAY_REQUEST: SimulationRequest(
                settings.build_fixed_decay_experiment(), summarise_fixed_decay
            ),
            RISING_DECAY_REQUEST: SimulationRequest(
                settings.build_rising_decay_experiment(), summarise_rising_decay, partial=False
            ),
        }

    def build_content(self, settings: ResolvedOptimisersSettings, outputs: SimulationOutputs) -> PageContent:
        requests = self.build_requests(settings)
        fixed_experiment = requests[FIXED_DECAY_REQUEST].experiment
        fixed: FixedDecaySummary | None = outputs[FIXED_DECAY_REQUEST].data
        rising: RisingDecaySummary | None = outputs[RISING_DECAY_REQUEST].data
        fixed_sections = build_fixed_decay_sections(fixed_experiment, fixed)
        sections = [
            fixed_sections.bias,
            fixed_sections.final_table,
            fixed_sections.correction,
            build_rising_decay_section(settings, requests[RISING_DECAY_REQUEST].experiment, fixed, rising),
            fixed_sections.error,
        ]
        # The step settings of an arm with a ridge would list it, and the classic optimisers have none.
        classic_arm = next(arm for arm in fixed_experiment.arms if not arm.definition.is_predictable)
        details = (
            f"{settings.format_fields(['problem'])} · for every arm {format_step_settings(classic_arm)} · "
            f"{settings.size_label}"
        )
        return PageContent(build_headline(settings, fixed, rising), sections, details)

    def build_notes(self, settings: ResolvedOptimisersSettings) -> list[str]:
        return NOTES
