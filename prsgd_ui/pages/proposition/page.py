"""The page on Proposition 3.5: the construction as written, beside three mechanisms in real SGD."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from prsgd_core import Arm, Experiment
from prsgd_core.facade.analysis import Construction, compute_limit_slope
from prsgd_ui.page_model.content import ChartSize, PageContent, Section
from prsgd_ui.page_model.fields import METHOD_NAMES
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.requests import SimulationOutputs, SimulationRequest
from prsgd_ui.page_model.summaries import RunSummary
from prsgd_ui.pages.proposition import exact
from prsgd_ui.pages.proposition.findings import collect_findings
from prsgd_ui.pages.proposition.headline import build_headline
from prsgd_ui.pages.proposition.mechanisms import compute_last_capped_step
from prsgd_ui.pages.proposition.settings import (
    MAX_FEEDBACK_STRENGTH,
    PropositionSettings,
    ResolvedPropositionSettings,
)
from prsgd_ui.pages.proposition.simulated import build_mechanism_chart
from prsgd_ui.plotting.charts import Json, make_axis
from prsgd_ui.plotting.curves import REMAINDER_LABEL
from prsgd_ui.plotting.formatting import format_count, format_step_settings

_REQUEST_NAME = "four ways"
_COMPARISON_TEXT = (
    "(a) prescribes the error; in the others it is real SGD's. (b) keeps the alternating Mₜ, (c) weighs each "
    "new observation by about t^(−β), and (d) moves Mₜ with the sign of the real error. A baseline has the "
    "same draws and step sizes, and the usual gain 1/(t+1)."
)
_NOTES = [
    r"""
**The construction** (supplement A.6) has $d = 1$, $H = 1$ and no noise:

$$\Delta_t = c_\Delta(-1)^t t^{-\alpha/2}, \qquad M_t = m_0 + c_M\textstyle\sum_{s=2}^t(-1)^s s^{-\beta}$$

In $R_n = B_n + S_n + D_n$ the two signs cancel in every summand of

$$D_n = \tfrac1n\textstyle\sum_t \eta_{t-1}^{-1}(M_t - M_{t-1})\Delta_t$$

so $\sqrt n D_n$ is of order $n^{(\alpha+1)/2-\beta}$. $B_n$ flips sign with the parity of $n$; even $n$
is drawn.
""",
    r"""
**Tight, yet not necessary.** The paper proves that (a) meets every hypothesis of Theorem 3.4, so no proof
from those hypotheses alone can lower the threshold. But (a) prescribes the error. Real iterates do not
alternate, so in (b) such an $M_t$ averages out, and in (c) the changes are noise. Only (d), which reads
the sign of the real error, can make the remainder grow. It is this project's own adversary and knows $x^*$.
Panels (b) to (d) are measured, not proved; Remark 3.2 leaves that question open.
""",
]


def _format_constants_in_use(settings: ResolvedPropositionSettings, baseline: Arm) -> str:
    """Format which of the construction's constants the real runs use, and which they cannot."""
    if settings.strength is not None:
        return (
            f"The real runs have their own strength, {settings.strength:g}, and automatic steps, so the "
            "constants above do not reach them. Empty “Own strength for the real runs” under More settings "
            "to run the Mₜ and η₀ shown."
        )
    sentences = [
        f"The real runs use η₀ = {settings.eta0:g} and divide the method's steps by Mₜ, which starts at "
        f"m₀ = {settings.m0:g}. In (b) and (d) its changes are of size {settings.c_m:g}."
    ]
    feedback_change = min(settings.c_m, MAX_FEEDBACK_STRENGTH * settings.m0)
    if not math.isclose(feedback_change, settings.c_m):
        sentences.append(
            f"But (d) runs {feedback_change:g}, not the {settings.c_m:g} shown, to keep its Mₜ above zero."
        )
    if settings.m0 != 1:
        sentences.append(f"They are run with Mₜ/m₀ for Mₜ, and η₀/m₀ = {baseline.eta0:g} for η₀.")
    last_capped_step = compute_last_capped_step(baseline)
    if last_capped_step > 1:
        step_label = format_count(math.ceil(last_capped_step))
        sentences.append(f"To stay stable, their steps are capped until t = {step_label}.")
    sentences.append("The size of the error Δₜ acts only on (a).")
    return " ".join(sentences)


def _make_shared_axis(construction: Construction, run: RunSummary | None) -> Json:
    """Make a y axis that contains the construction's √n‖Rₙ‖ and that of every arm so far."""
    curves = [exact.compute_remainder_curve(construction)]
    if run:
        curves += [arm.rows["scaled_remainder"] for arm in run.arms]
    values = np.concatenate(curves)
    values = values[np.isfinite(values)]
    return make_axis(REMAINDER_LABEL, log=True, span=(values.min() / 2, values.max() * 2), dtick="D2")


class PropositionPage(Page[ResolvedPropositionSettings]):
    """Shows that the threshold is tight by proof, and tests by simulation whether it is necessary."""

    path = "proposition"
    title = "Proposition 3.5"
    question = "Is the threshold tight? Is it necessary?"
    settings_type = PropositionSettings

    def build_requests(self, settings: ResolvedPropositionSettings) -> dict[str, SimulationRequest]:
        return {_REQUEST_NAME: SimulationRequest(settings.build_experiment(settings.build_arms()))}

    def build_content(self, settings: ResolvedPropositionSettings, outputs: SimulationOutputs) -> PageContent:
        run: RunSummary | None = outputs[_REQUEST_NAME].data
        mechanisms = settings.build_mechanisms()
        construction = settings.construction
        findings = collect_findings(mechanisms.values(), run, settings.n)
        y_axis = _make_shared_axis(construction, run)
        mechanism_charts = [
            build_mechanism_chart(settings, mechanism, run, findings.get(name), y_axis)
            for name, mechanism in mechanisms.items()
        ]
        baseline = mechanisms["feedback"].baseline
        comparison = Section(
            f"Four ways to stabilize at β = {settings.beta:g}",
            [exact.build_remainder_chart(construction, y_axis), *mechanism_charts],
            f"{_COMPARISON_TEXT} {_format_constants_in_use(settings, baseline)}",
            size=ChartSize(min_width="16rem", height="clamp(14rem, 30vh, 24rem)"),
        )
        details = (
            f"Real SGD: {METHOD_NAMES[settings.method]}, d = {settings.d}, "
            f"{format_step_settings(baseline)} · {settings.size_label}"
        )
        sections = [exact.build_construction_section(construction), comparison]
        return PageContent(build_headline(settings, findings), sections, details)

    def build_notes(self, settings: ResolvedPropositionSettings) -> list[str]:
        return _NOTES

    def build_table(self, settings: ResolvedPropositionSettings, outputs: SimulationOutputs) -> pd.DataFrame:
        construction = settings.construction
        construction_table = exact.compute_terms(construction).assign(
            arm="as written",
            run="construction",
            slope=exact.fit_slope(construction),
            prediction=compute_limit_slope(construction),
            **construction.model_dump(exclude={"checkpoints"}),
        )
        return pd.concat([super().build_table(settings, outputs), construction_table], ignore_index=True)

    def build_script(
        self, settings: ResolvedPropositionSettings, extra_experiments: Mapping[str, Experiment] | None = None
    ) -> str:
        arguments = settings.construction.model_dump(mode="json")
        construction_script = (
            f"from prsgd_core import construction\n\nprint_table(construction(**{arguments!r}))\n"
        )
        return f"{super().build_script(settings, extra_experiments)}\n{construction_script}"
