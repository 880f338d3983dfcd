"""The Preconditioners page: four methods and two constant gains, with the same draws and step sizes."""

import math

from prsgd_core import Experiment
from prsgd_ui.page_model.content import ChartSize, FrameSlider, PageContent, Section
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.requests import SimulationOutputs, SimulationRequest
from prsgd_ui.pages.preconditioners.arms import (
    CONSTANT_GAIN_METHOD,
    get_style,
    has_constant_gain,
    has_highest_gain,
)
from prsgd_ui.pages.preconditioners.headline import build_headline
from prsgd_ui.pages.preconditioners.settings import (
    ANIMATION_STEPS,
    PreconditionersSettings,
    ResolvedPreconditionersSettings,
)
from prsgd_ui.pages.preconditioners.stabilization import build_stabilization_charts
from prsgd_ui.pages.preconditioners.summary import MethodsSummary, format_arms_caption, summarise_methods
from prsgd_ui.pages.preconditioners.trajectories import (
    ANIMATION_EXPLANATION,
    TrajectoriesSummary,
    build_animation,
    summarise_trajectories,
)
from prsgd_ui.plotting.charts import Chart
from prsgd_ui.plotting.curves import Curve, build_standard_charts, make_coverage_axis
from prsgd_ui.plotting.formatting import format_count, format_step_settings
from prsgd_ui.plotting.overlays import draw_plateau

_PRESET_DEFAULTS = {"n": 20_000, "ridge": 0.01}
SA_ONS_WINS_PRESET = {
    **_PRESET_DEFAULTS,
    "d": 5,
    "condition_number": 73,
    "shape": "correlated",
    "eta0": 0.5,
    "max_step": 0.1,
}
SA_ONS_LOSES_PRESET = {
    **_PRESET_DEFAULTS,
    "d": 20,
    "condition_number": 2,
    "shape": "scaled",
    "eta0": 1,
    "max_step": 0.05,
}
_NOTES = [
    r"""
**Stabilization** (Theorem 4.3). With the gain $\rho_t = 1/(t+1)$ the paper proves that $M_t = (P_tH)^{-1}$
moves by $O(1/t)$ a step, so $\beta = 1$. $\hat\beta$ is minus the slope of $\|M_t - M_{t-1}\|$ on
$[n/30, n]$. Plain SGD's $M_t$ never moves. Assumption 5 asks that $E\|\Delta_t\|^2 = O(t^{-\alpha})$; the
constant drawn, $\eta_t \operatorname{tr}\Sigma$ with $PH\Sigma + \Sigma HP = PSP$, is derived here.
""",
    r"""
**The operator factor** $\|M_\infty\|$ (Proposition 5.3) scales the remainder's bound. It is drawn for
each arm's real input and ridge, $P_\infty = \varphi(E[W] + \text{ridge}\cdot I)$. The proposition's
formulas in $S$, such as $\|H^{-1}(S + \epsilon I)^{1/2}\|$ for SA-AdaGrad, need the gradient input.
SA-ONS reaches 1 only with the Hessian input and a ridge far below $\lambda_{\min}$, and then its first
steps invert a matrix learnt from too few samples.
""",
    r"""
**A constant gain** never stabilizes. ρ weighs the new observation: 0.999 forgets almost everything at each
step, and PyTorch's decay 0.999 is ρ = 0.001. The limit is still normal, but with covariance

$$V_\rho = H^{-1}\bar P^{-1}E[PSP]\,\bar P^{-1}H^{-1}$$

so $\sqrt n R_n$ tends to $N(0, V_\rho - V)$. That plateau is derived here, not proved.
""",
]


def _build_animations(experiment: Experiment, run: TrajectoriesSummary | None) -> list[Chart]:
    method_arms = [arm for arm in experiment.arms if not has_constant_gain(arm)]
    gain_arms = [
        *(arm for arm in method_arms if arm.method == CONSTANT_GAIN_METHOD),
        *filter(has_highest_gain, experiment.arms),
    ]
    return [
        build_animation("film", "Four methods, one run in d = 2", experiment, method_arms, run),
        build_animation("gains", "A gain that stabilizes, and a constant one", experiment, gain_arms, run),
    ]


def _build_interval_charts(n: int, run: MethodsSummary | None) -> list[Chart]:
    curves = [Curve(summary.rows, *get_style(summary.arm)) for summary in run.arms] if run else []
    remainder, coverage, nmse = build_standard_charts((100, n), curves)
    charts = [remainder, coverage, nmse]
    if run:
        for plateau in run.plateaus.values():
            draw_plateau(charts, plateau, n)
    # The axis starts at the multiple of 5% under the lowest band. From zero, the curves would overlap.
    min_coverage = min([0.8, *(y for trace in coverage.traces for y in trace["y"] if y is not None)])
    coverage.y = make_coverage_axis(max(0, math.floor(20 * min_coverage) / 20))
    return charts


class PreconditionersPage(Page[ResolvedPreconditionersSettings]):
    path = "preconditioners"
    title = "Preconditioners"
    question = "What does each preconditioner buy?"
    settings_type = PreconditionersSettings
    presets = (("SA-ONS wins by far", SA_ONS_WINS_PRESET), ("SA-ONS loses", SA_ONS_LOSES_PRESET))

    def build_requests(self, settings: ResolvedPreconditionersSettings) -> dict[str, SimulationRequest]:
        paths_experiment = settings.build_animation_experiment()
        methods_experiment = settings.build_experiment(settings.build_arms())
        return {
            "paths": SimulationRequest(
                paths_experiment, summarise_trajectories, diagnostics=True, partial=False
            ),
            "methods": SimulationRequest(
                methods_experiment, summarise_methods, diagnostics=True, partial=False
            ),
        }

    def build_content(
        self, settings: ResolvedPreconditionersSettings, outputs: SimulationOutputs
    ) -> PageContent:
        requests = self.build_requests(settings)
        experiment = requests["methods"].experiment
        run: MethodsSummary | None = outputs["methods"].data
        frame_labels = [format_count(step) for step in ANIMATION_STEPS]
        sections = [
            Section(
                "",
                _build_animations(requests["paths"].experiment, outputs["paths"].data),
                text=ANIMATION_EXPLANATION,
                frame_slider=FrameSlider("at", "t", ANIMATION_STEPS, frame_labels, settings.at, plays=True),
                size=ChartSize("19rem", "clamp(17rem, 44vh, 30rem)"),
            ),
            Section(
                f"How they stabilize, in d = {settings.d}",
                build_stabilization_charts(settings, experiment, run),
                size=ChartSize("16rem", "clamp(15rem, 32vh, 26rem)"),
            ),
            Section(
                "What it does to the intervals",
                _build_interval_charts(settings.n, run),
                caption=format_arms_caption(experiment, run, lambda arm: True),
            ),
        ]
        # Plain SGD's settings would omit the ridge.
        adaptive_arm = next(arm for arm in experiment.arms if arm.method == CONSTANT_GAIN_METHOD)
        details = f"For every arm {format_step_settings(adaptive_arm)} · {settings.size_label}"
        return PageContent(build_headline(settings.n, run), sections, details)

    def build_notes(self, settings: ResolvedPreconditionersSettings) -> list[str]:
        return _NOTES
