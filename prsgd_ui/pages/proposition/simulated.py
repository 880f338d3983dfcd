"""The chart of one mechanism in real SGD, against its baseline."""

from prsgd_ui.page_model.summaries import RunSummary
from prsgd_ui.pages.proposition.exact import FIRST_COMPARED_STEP
from prsgd_ui.pages.proposition.findings import Finding
from prsgd_ui.pages.proposition.mechanisms import MECHANISM_LABELS, Mechanism
from prsgd_ui.pages.proposition.settings import ResolvedPropositionSettings
from prsgd_ui.pages.shared.row_text import format_coverage
from prsgd_ui.plotting.captions import format_caption
from prsgd_ui.plotting.charts import AnswerText, Chart, Json
from prsgd_ui.plotting.curves import Curve, build_chart_against_n
from prsgd_ui.plotting.overlays import draw_slopes
from prsgd_ui.plotting.palette import GREY, METHOD_COLOURS


def _format_note(mechanism: Mechanism, finding: Finding | None, divergence_note: str) -> str:
    sentences = [divergence_note] if divergence_note else []
    is_answer = False
    if finding:
        sentences.append(f"Coverage at the last n: {format_coverage(finding.final_row)}.")
        if not finding.is_conclusive:
            sentences.append(f"This is inconclusive on β: {finding.format_inconclusive_reasons()}.")
            is_answer = True  # The reason may name the threshold or the limit.
    if mechanism.has_separate_baseline:
        steps = mechanism.baseline.resolved_steps
        sentences.append(
            f"This gain needs smaller steps, so both curves use η₀ = {steps.eta0:g}, "
            f"step cap {steps.max_step:g}."
        )
    note = " ".join(sentences)
    return AnswerText(note) if is_answer else note


def build_mechanism_chart(
    settings: ResolvedPropositionSettings,
    mechanism: Mechanism,
    run: RunSummary | None,
    finding: Finding | None,
    y_axis: Json,
) -> Chart:
    """Build the chart of √n‖Rₙ‖ against n. `finding` is None until `run` has finished."""
    arms_by_name = {arm.name: arm for arm in run.arms} if run else {}
    arm_summary = arms_by_name.get(mechanism.arm.name)
    baseline_summary = arms_by_name.get(mechanism.baseline.name)
    curves = []
    diagnoses = {}
    for summary, label, colour in (
        (arm_summary, mechanism.name, METHOD_COLOURS[settings.method]),
        (baseline_summary, "baseline", GREY),
    ):
        if summary:
            curves.append(Curve(summary.rows, label, colour))
        if summary and summary.diagnosis:
            diagnoses[label.capitalize()] = summary.diagnosis
    title = MECHANISM_LABELS[mechanism.name].title
    if finding and not finding.is_conclusive:
        title += ": inconclusive"
    chart = build_chart_against_n(
        mechanism.name, title, y_axis, "scaled_remainder", (FIRST_COMPARED_STEP, settings.n), curves
    )
    if arm_summary and finding:
        draw_slopes(chart, arm_summary.rows, finding.final_row, ("slope", "prediction"))
    chart.note = _format_note(mechanism, finding, divergence_note=chart.note)
    experiment = settings.build_experiment([mechanism.arm, mechanism.baseline])
    chart.caption = format_caption(experiment, diagnoses=diagnoses)
    return chart
