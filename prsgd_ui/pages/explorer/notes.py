"""The Explorer's settings as sentences, and the Markdown under its charts."""

from prsgd_core.facade.definitions import PAPER_METHODS
from prsgd_core.facade.diagnosis import Transient, format_rounded_down
from prsgd_ui.pages.shared.explorer_settings import ResolvedExplorerSettings
from prsgd_ui.plotting.captions import format_problem
from prsgd_ui.plotting.formatting import format_count

_MECHANISM_NOTES = {
    "feedback": r"""
**How β enters: feedback.** Proposition 3.5 gives each change of the preconditioner the sign of a
prescribed error. Here the loop is closed, and the change follows the real error:

$$m_t = m_{t-1} + t^{-\beta}\,\bigl(1 + c\,\mathrm{sign}(x_t - x^*) - m_{t-1}\bigr)$$

Steps are then shorter on one side of $x^*$, so the Polyak–Ruppert average is biased. Expect the slope
$(\alpha+1)/2 - \max(\beta, \alpha)$, which crosses zero at the threshold. Coverage usually falls only near
$\beta = \alpha$ at any $n$ that can be simulated, and with poor conditioning it may not fall at all.
This form is ours, not the paper's. It is an adversary that knows $x^*$, and what supports it is
simulation and a first-order calculation, not a proof.
""",
    "alternating": r"""
**How β enters: the alternating sequence.** This is Proposition 3.5's own preconditioner, inside real SGD:

$$m_t = m_{t-1} + c\,(-1)^t\,t^{-\beta}$$

The proposition's error alternates in step with it. Real iterates do not, so the changes average out.
Expect 95% coverage on both sides of the threshold: here it is sufficient but not necessary.
That is measured, not proved.
""",
    "gain": r"""
**How β enters: the gain exponent.** Nothing is perturbed ($m_t = 1$), and the accumulator forgets faster:

$$\rho_t = (t+1)^{-\beta}$$

The preconditioner then stabilizes at rate β, but its changes are noise that ignores the sign of the error.
Expect 95% coverage on both sides of the threshold: here it is sufficient but not necessary.
That is measured, not proved. Plain SGD has no accumulator, so this does nothing to it.
""",
    "constant": r"""
**How β enters: a constant EMA**, the paper's own violation and the limit $\beta = 0$ of a gain exponent,
which is what the charts against β sweep.

$$\rho_t = \rho$$

**ρ weighs the new observation**: the paper's 0.999 forgets almost everything at each step, and PyTorch's
decay 0.999 is ρ = 0.001. The preconditioner keeps fluctuating, which adds variance but no bias. Expect
$\sqrt n\,\|R_n\|$ to level off, NMSE to stay above 1, and coverage to fall short by a little, or by more
with a small ridge. Plain SGD has no accumulator, so this does nothing to it.
""",
}

# The words in capitals are placeholders, since LaTeX uses both braces and dollar signs.
_RECURSION_NOTE = r"""
**The recursion.** PROBLEM, from $x_1 = 0$, with the Polyak–Ruppert average $\bar x_n$:

$$x_{t+1} = x_t - \eta_t P_t\, g_t, \qquad \eta_t = \min(\text{cap},\ \eta_0 t^{-\alpha})$$

$$P_t = D_t^{-1/2}\,\varphi(Q_{t-1} + \text{ridge}\cdot I)\,D_t^{-1/2}$$

Here $\varphi(A) = FORMULA$, $Q_t$ averages INPUT with gain $\rho_t = 1/(t+1)$, and
$D_t = \mathrm{diag}(m_t)$. The baseline is the same method, on the same draws, with $m_t = 1$ and that
gain.
"""

_MEASURES_NOTE = r"""
**What is measured.** The error $\bar x_n - x^*$ is a normal term plus a remainder
$R_n = H^{-1}\bar g_n$ (Lemma 3.1). Intervals use the true covariance $V = H^{-1}SH^{-1}$.

$$\text{NMSE} = n\,\|\bar x_n - x^*\|^2 / \operatorname{tr} V$$

Slopes are fitted on $[n/30, n]$. The **bound** $(\alpha+1)/2 - \min(\beta, 1)$ is Theorem 3.4's; the
**prediction** is derived here. A run is conclusive on β only once $K = n\eta_n\mu \ge 3$, where $\mu$ is
the slowest rate of $PH$; $K'$ is the same under the worst $m_t$. Bands are ±1.96 standard errors across
replications, and ± in the text is one.
"""

_CURVED_LOSS_NOTE = r"""
**Beyond least squares** the error also has a Taylor term $T_n$, which long steps make large whatever β is.
The paper's assumptions hold only near $x^*$. Our predictions of coverage, NMSE and a constant gain's plateau
leave $T_n$ out, so they are not drawn, and "How β enters" says what to expect of least squares.
"""

_CORRECTION_NOTE = r"""
**The corrected estimate** is $\hat x = \bar x_n - \hat R - \hat T$. With $H_t$ the sample Hessian at $x_t$,
and $\hat H$ its mean,

$$\hat R = \hat H^{-1}\bar g_n, \qquad \hat T = \tfrac12(\bar x_n - \hat H^{-1}\,\overline{H_t x_t})$$

$P_t$ appears nowhere, so β should not matter while $x_t$ stays near $x^*$. Its intervals estimate $V$ from
the same run. It is kin to one-step estimators and to Luo and Song's renewable estimation.
"""


def format_settings(settings: ResolvedExplorerSettings) -> list[str]:
    """Format the problem, the sizes, the steps and the transient's decay, as a paragraph each."""
    steps = f"Step t has size η₀/tᵅ, with η₀ = {settings.eta0:g}, but never more than {settings.max_step:g}."
    if settings.build_baseline_arm().definition.has_accumulator:
        steps += f" A ridge of {settings.ridge:g} keeps the preconditioner bounded."
    relaxations = format_rounded_down(settings.assess_transient().relaxation_count)
    return [
        f"The problem: {format_problem(settings.problem)}.",
        f"Each curve is the mean of {settings.replications:,} replications of n = {format_count(settings.n)} "
        f"steps, with seed {settings.seed}. Its band is ±1.96 standard errors, and ± in the text is one.",
        steps,
        f"By its end, a run has had time to forget where it began K = {relaxations} times over. "
        f"Below {Transient.MIN_RELAXATION_COUNT:g}, the transient would hide the effect of β.",
    ]


def format_notes(settings: ResolvedExplorerSettings) -> list[str]:
    """Format the columns of Markdown on the mechanism, the recursion and the measures."""
    loss = settings.problem.LOSS
    accumulator_input = "sample Hessians" if loss.has_hessian else r"$g_t g_t^\top$, for want of a Hessian,"
    recursion_note = (
        _RECURSION_NOTE.replace("PROBLEM", format_problem(settings.problem))
        .replace("FORMULA", PAPER_METHODS[settings.method].formula)
        .replace("INPUT", accumulator_input)
    )
    if not loss.is_quadratic:
        recursion_note += _CURVED_LOSS_NOTE
    if settings.intervals:
        recursion_note += _CORRECTION_NOTE
    return [_MECHANISM_NOTES[settings.way], recursion_note, _MEASURES_NOTE]
