"""The Explorer's text on the corrected estimate, for the switch "Subtract the remainder"."""

from prsgd_core.facade.diagnosis import CORRECTED, CoverageStatus, Divergence
from prsgd_ui.page_model.content import Section
from prsgd_ui.pages.explorer.arms import FinalArm
from prsgd_ui.pages.shared.explorer_settings import ResolvedExplorerSettings
from prsgd_ui.pages.shared.row_text import format_coverage, format_measure, format_relative_width
from prsgd_ui.plotting.charts import AnswerText
from prsgd_ui.plotting.formatting import format_count

_COST_TEXT = (
    "Each run estimates its own remainder and Taylor term, subtracts them from its average, and builds its "
    "intervals with no oracle. This is our derivation, not the paper's, and it is not proved. It costs a "
    "sample Hessian and O(d²) work at every step, where plain SGD and SA-RMSProp need O(d). On least squares "
    "the same cost would solve the normal equations; the gain is on curved losses, which have no exact fit "
    "in one pass. Where there is no sample Hessian, as in quantile regression, or the cost is too high, the "
    "threshold still applies."
)


def _has_diverged(arm: FinalArm) -> bool:
    return isinstance(arm.diagnosis.inconclusive_reason, Divergence)


def format_unavailable_note(settings: ResolvedExplorerSettings) -> str:
    """Format why the switch has no effect; "" if it is off or the loss has a sample Hessian."""
    if not settings.corrected or settings.intervals:
        return ""
    loss_name = settings.problem.LOSS.title.lower()
    return f"The remainder cannot be subtracted, because the {loss_name} loss has no sample Hessian."


def format_correction_sentence(settings: ResolvedExplorerSettings, chosen: FinalArm | None) -> str:
    """Format the status of the corrected interval; "" if the switch is off or `chosen` is None."""
    if not settings.intervals:
        return format_unavailable_note(settings)
    if chosen is None:
        return ""
    if _has_diverged(chosen):
        return "Subtracting the remainder cannot correct a run that diverged."
    coverage = format_coverage(chosen.row, "coverage_corrected")
    match chosen.diagnosis.intervals[CORRECTED].status:
        case CoverageStatus.UNDERCOVERS:
            outcome = f"still fall short, at {coverage}"
        case CoverageStatus.TOO_WIDE:
            width = format_relative_width(chosen.row, "width_corrected")
            outcome = f"cover {coverage}, but are {width} times too wide"
        case _:
            outcome = f"cover {coverage}, and NMSE is {format_measure(chosen.row, 'nmse_corrected')}"
    return f"With the remainder subtracted, intervals {outcome}."


def build_correction_section(settings: ResolvedExplorerSettings, chosen: FinalArm | None) -> Section:
    """Build the section on the correction's cost, with a table of the chosen arm's two estimates."""
    section = Section(AnswerText("What it costs to subtract the remainder"), text=_COST_TEXT)
    if settings.intervals and chosen and not _has_diverged(chosen):
        row = chosen.row
        section.table = [
            [f"At n = {format_count(settings.n)}", "Coverage", "Width ÷ the oracle's", "NMSE"],
            [
                "The average, with the oracle's interval",
                format_coverage(row),
                "1",
                format_measure(row, "nmse"),
            ],
            [
                "The corrected estimate, with its own",
                format_coverage(row, "coverage_corrected"),
                format_relative_width(row, "width_corrected"),
                format_measure(row, "nmse_corrected"),
            ],
        ]
    return section
