"""The Start here page: six numbered sections, each with a paragraph, a chart and a slider."""

from collections.abc import Callable, Sequence

from prsgd_ui.page_model.content import ChartSize, FrameSlider, Headline, PageContent, Section
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.requests import SimulationOutputs, SimulationRequest
from prsgd_ui.page_model.settings import PageSettings
from prsgd_ui.pages.start_here import charts
from prsgd_ui.pages.start_here.requests import (
    ALPHA,
    BETAS,
    COVERAGE_REQUEST,
    FEEDBACK_REQUEST,
    PLAIN_ARM,
    SCALE_FACTORS,
    SCALED_REQUEST,
    STRENGTHS,
    STRONG_FEEDBACK_ARM,
    THRESHOLD_REQUEST,
    build_all_requests,
)
from prsgd_ui.plotting.captions import format_caption
from prsgd_ui.plotting.charts import AnswerText, Chart
from prsgd_ui.plotting.formatting import compare_to_threshold

_ITERATE_TEXT = (
    "We look for one number, the truth, by gradient descent. Each step sees a single noisy observation, "
    "so the current guess, called the iterate, keeps wandering even as its steps shrink. The mean of all "
    "the iterates so far, the Polyak–Ruppert average, is much steadier. It is our estimate."
)
_COVERAGE_TEXT = (
    "Around the average we put a 95% confidence interval. Is it honest? Here we know the truth, so we "
    "can repeat the whole run on fresh data and check. Each upright line is one run's interval, and the "
    "orange ones miss."
)
_SCALING_TEXT = (
    "Optimisers such as Adam multiply each step by a factor that they learn as they go, called the "
    "preconditioner. Here it is a fixed number, and you choose it. With longer steps the iterate wanders "
    "further, but equally on both sides, so its average still converges to the truth."
)
_FEEDBACK_TEXT = (
    "Now we rig the factor: it falls while the iterate is too high, and rises while it is too low. Steps "
    "are then shorter above the truth, so the iterate lingers there (orange), and the average comes out "
    "too high. Our rigging cheats by knowing the truth, but real optimisers can be biased too."
)
_THRESHOLD_TEXT = (
    "More data shrinks both bias and interval. Let the factor change by about 1/tᵝ at step t, so a "
    f"higher β stabilizes sooner. Steps shrink like 1/tᵅ; here α = {ALPHA:g}. Above the threshold (α+1)/2, "
    "the bias provably becomes negligible. At it, the lines are parallel. Below it, our bias shrinks "
    "more slowly than the interval, and wins in the end."
)
_CORRECTION_TEXT = (
    "With the slider at 0%, the rigged runs' intervals miss. Their bias lies in a part of the error "
    "called the remainder. A run can measure its own, without knowing the truth: its gradients should "
    "average to zero, and what is left over reveals it. Subtract it, and the intervals cover again. This "
    "correction is ours: measured, not proved."
)
_CREDIT_TEXT = "The threshold and its proof are An and Huo's (arXiv:2604.23498)."
_NEXT_LINKS = {"Try it in the Explorer, with real optimisers": "./", "Take the lessons": "./lessons"}


def _make_slider(
    title: str, values: Sequence[float], format_label: Callable[[float], str], *, current_index: int = -1
) -> FrameSlider:
    """Make a slider that plays up to `values[current_index]` when it first scrolls into view."""
    labels = [format_label(value) for value in values]
    return FrameSlider("", title, values, labels, values[current_index], plays=True, autoplays=True)


def _format_beta(beta: float) -> str:
    return f"{beta:g}, {compare_to_threshold(ALPHA, beta)} the threshold"


def _make_section(heading: str, text: str, chart: Chart, slider: FrameSlider, caption: str) -> Section:
    size = ChartSize("16rem", "clamp(14rem, 42vh, 22rem)")
    return Section(heading, [chart], text, slider, size=size, caption=caption, text_beside_chart=True)


class StartHerePage(Page[PageSettings]):
    """The introduction, which has no settings."""

    path = "start_here"
    title = "Start here"
    question = "Can you trust an optimiser's error bars?"
    lead = (
        "Six pictures, five minutes. You need only know gradient descent, and what a confidence interval is. "
        "Every picture is a real run, and ± is one standard error."
    )
    settings_type = PageSettings
    has_tools = False

    def build_requests(self, settings: PageSettings) -> dict[str, SimulationRequest]:
        return build_all_requests()

    def build_content(self, settings: PageSettings, outputs: SimulationOutputs) -> PageContent:
        experiments = {name: request.experiment for name, request in self.build_requests(settings).items()}
        plain_experiment = experiments[COVERAGE_REQUEST].replace(arms=[PLAIN_ARM], intervals=())
        sections = [
            _make_section(
                "1. The iterate wanders, and its average converges",
                _ITERATE_TEXT,
                charts.build_iterate_chart(outputs[SCALED_REQUEST].data),
                _make_slider("Steps taken", charts.FRAME_STEP_COUNTS, "{:,}".format),
                format_caption(plain_experiment.replace(replications=1)),
            ),
            _make_section(
                "2. About 95 intervals in 100 cover",
                _COVERAGE_TEXT,
                charts.build_coverage_chart(outputs[COVERAGE_REQUEST].data),
                _make_slider("Runs", charts.FRAME_REPLICATION_COUNTS, str),
                format_caption(plain_experiment),
            ),
            _make_section(
                "3. A preconditioner rescales each step",
                _SCALING_TEXT,
                charts.build_scaling_chart(outputs[SCALED_REQUEST].data),
                _make_slider("The factor", SCALE_FACTORS, "× {:g}".format),
                format_caption(experiments[SCALED_REQUEST]),
            ),
            _make_section(
                "4. If the factor follows the error, a bias appears",
                _FEEDBACK_TEXT,
                charts.build_feedback_chart(outputs[FEEDBACK_REQUEST].data),
                _make_slider("How strongly it follows the error", STRENGTHS, "{:.0%}".format),
                format_caption(experiments[FEEDBACK_REQUEST]),
            ),
            _make_section(
                AnswerText("5. The bias races the interval's width"),
                _THRESHOLD_TEXT,
                charts.build_bias_chart(outputs[THRESHOLD_REQUEST].data),
                _make_slider("How quickly it stabilizes, β", BETAS, _format_beta, current_index=0),
                format_caption(experiments[THRESHOLD_REQUEST]),
            ),
            _make_section(
                AnswerText("6. Measure the remainder, and subtract it"),
                _CORRECTION_TEXT,
                charts.build_correction_chart(outputs[COVERAGE_REQUEST].data),
                _make_slider(
                    "Share of the remainder subtracted", charts.SUBTRACTED_FRACTIONS, "{:.0%}".format
                ),
                format_caption(experiments[COVERAGE_REQUEST], [STRONG_FEEDBACK_ARM]),
            ),
            Section("Where next", text=_CREDIT_TEXT, links=_NEXT_LINKS),
        ]
        return PageContent(Headline(""), sections)
