"""The CLT page: how the Polyak–Ruppert average approaches its normal limit."""

from dataclasses import replace

import pandas as pd

from prsgd_ui.page_model.content import FrameSlider, Headline, PageContent, Section
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.requests import SimulationOutputs, SimulationRequest
from prsgd_ui.pages.clt.distance_charts import (
    build_distance_by_alpha_chart,
    build_distance_chart,
    format_best_alpha,
)
from prsgd_ui.pages.clt.sample_charts import build_coverage_chart, build_sample_charts, format_proportion
from prsgd_ui.pages.clt.settings import LOGISTIC_STEP_COUNT, CltSettings, ResolvedCltSettings
from prsgd_ui.pages.clt.summaries import SampleSummary, summarise_distance, summarise_sample, summarise_terms
from prsgd_ui.pages.clt.term_charts import build_terms_chart, build_trade_off_chart
from prsgd_ui.plotting.captions import format_caption, format_problem
from prsgd_ui.plotting.charts import AnswerText
from prsgd_ui.plotting.formatting import format_count, format_step_settings

_TITLES_BY_NOISE = {"heteroskedastic": "S ≠ H: heteroskedastic noise", "homoskedastic": "S = H: unit noise"}
_NOTES = [
    r"""
**The limit** (Theorem 5.4): $\sqrt n(\bar x_n - x^*) \to N(0, H^{-1}SH^{-1})$ for any preconditioner that
stabilizes. If $S = H$ that is $H^{-1}$, the inverse Fisher information, and no regular estimator does better
(Corollary 5.5). If not, intervals built from $H^{-1}$ alone stay wrong however long the run.
""",
    r"""
**Three terms** (Lemma 3.1): $\bar x_n - x^* = \Xi_n + T_n + R_n$. The paper proves that, times $\sqrt n$,
the martingale stays of order 1 (Proposition 3.2), the Taylor term is $O(n^{1/2-\alpha})$ (3.3), and the
remainder is $O(n^{(\alpha-1)/2})$ (5.1, 5.2). The dotted levels are derived here. Least squares has
$T_n = 0$, so these charts use logistic regression on the Breast Cancer Wisconsin data (Wolberg,
Mangasarian, Street and Street).
""",
    r"""
**The trade-off** (Corollary 5.6). The Wasserstein distance to the limit is at most the martingale's own plus

$$C_1 n^{(\alpha-1)/2} + C_2 n^{1/2-\alpha}$$

and the exponents meet at $\alpha^* = 2/3$, at $n^{-1/6}$. A sample of exactly normal draws is itself some way
from the normal distribution: that is the floor, below which nothing can be seen.
""",
]


def _build_headline(settings: ResolvedCltSettings, sample: SampleSummary | None) -> Headline:
    lead = "Theorem 5.4 promises that √n(x̄ₙ − x*) becomes N(0, H⁻¹SH⁻¹)"
    if not sample:
        return Headline(lead, "; measuring…")
    (summary,) = sample.recompute_coverage(settings.level).arms
    final_row, interval_count = summary.final_row, settings.replications * settings.d

    def format_column(column: str) -> str:
        return format_proportion(final_row[column], final_row[f"{column}_se"], interval_count)

    if settings.noise == "heteroskedastic":
        comparison = f"Of those built from H⁻¹ alone, {format_column('coverage_inverse_hessian')} do."
    else:
        comparison = "Here S = H, so it is just H⁻¹."
    return Headline(
        lead,
        f". At n = {format_count(settings.n)}, of the {100 * settings.level:g}% intervals built from that "
        f"sandwich, {format_column('coverage')} cover x* on least squares. {comparison}",
    )


class CltPage(Page[ResolvedCltSettings]):
    path = "clt"
    title = "The CLT up close"
    question = "How does the Polyak–Ruppert average become normal?"
    settings_type = CltSettings

    def build_requests(self, settings: ResolvedCltSettings) -> dict[str, SimulationRequest]:
        requests = {
            noise: SimulationRequest(settings.build_linear_experiment(noise), summarise_sample, partial=False)
            for noise in (settings.noise, *_TITLES_BY_NOISE)
        }
        for suffix, sweep in (("", False), (" by alpha", True)):
            requests[f"terms{suffix}"] = SimulationRequest(
                settings.build_terms_experiment(sweep=sweep), summarise_terms, partial=False
            )
            requests[f"distance{suffix}"] = SimulationRequest(
                settings.build_distance_experiment(sweep=sweep), summarise_distance, partial=False
            )
        return requests

    def _build_sample_sections(
        self, settings: ResolvedCltSettings, outputs: SimulationOutputs
    ) -> list[Section]:
        requests, level = self.build_requests(settings), settings.level
        caption_prefix = f"{100 * level:g}% intervals · "
        coverage_charts = []
        for noise, title in _TITLES_BY_NOISE.items():
            chart = build_coverage_chart(noise, title, requests[noise].experiment, outputs[noise].data, level)
            chart.caption = caption_prefix + format_caption(requests[noise].experiment)
            coverage_charts.append(chart)
        experiment = requests[settings.noise].experiment
        frame_labels = [format_count(step) for step in experiment.steps]
        return [
            Section(
                "",
                build_sample_charts(experiment, outputs[settings.noise].data, level),
                frame_slider=FrameSlider("at", "n", experiment.steps, frame_labels, settings.at, plays=True),
                caption=caption_prefix + format_caption(experiment, include_n=False),
            ),
            Section("When is the sandwich needed?", coverage_charts),
        ]

    def _build_logistic_sections(
        self, settings: ResolvedCltSettings, outputs: SimulationOutputs
    ) -> list[Section]:
        requests, charts = self.build_requests(settings), {}
        for name, build_chart in (
            ("terms", build_terms_chart),
            ("terms by alpha", build_trade_off_chart),
            ("distance", build_distance_chart),
            ("distance by alpha", build_distance_by_alpha_chart),
        ):
            charts[name] = build_chart(requests[name].experiment, outputs[name].data)
            charts[name].caption = format_caption(requests[name].experiment)
        introduction = (
            f"Logistic regression on the breast cancer data, to n = {format_count(LOGISTIC_STEP_COUNT)}."
        )
        (arm,) = requests["terms"].experiment.arms
        return [
            Section(
                "What is left over, and how fast does it go?",
                [charts["terms"], charts["terms by alpha"]],
                text=f"{introduction} At α = {settings.alpha:g} it has {format_step_settings(arm)}.",
            ),
            Section(
                "How far from normal?",
                [charts["distance"], charts["distance by alpha"]],
                text=AnswerText(f"{introduction} {format_best_alpha(outputs['distance by alpha'].data)}"),
            ),
        ]

    def build_content(self, settings: ResolvedCltSettings, outputs: SimulationOutputs) -> PageContent:
        (arm,) = self.build_requests(settings)[settings.noise].experiment.arms
        return PageContent(
            _build_headline(settings, outputs[settings.noise].data),
            [
                *self._build_sample_sections(settings, outputs),
                *self._build_logistic_sections(settings, outputs),
            ],
            f"{format_problem(settings.problem)}, {format_step_settings(arm)} · {settings.size_label}",
        )

    def build_notes(self, settings: ResolvedCltSettings) -> list[str]:
        return _NOTES

    def get_level(self, settings: ResolvedCltSettings) -> float:
        return settings.level

    def build_table(self, settings: ResolvedCltSettings, outputs: SimulationOutputs) -> pd.DataFrame:
        """Return the table to download, with coverage at `settings.level`, since all levels share one run."""
        outputs_at_level = {
            name: replace(output, data=output.data.recompute_coverage(settings.level))
            for name, output in outputs.items()
            if isinstance(output.data, SampleSummary)
        }
        return super().build_table(settings, {**outputs, **outputs_at_level})
