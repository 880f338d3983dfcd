"""The terms of docs/glossary.md, which are also the tooltips on the Explorer."""

from dataclasses import dataclass

from prsgd_ui.plotting.charts import AnswerText


@dataclass(frozen=True)
class Term:
    """A glossary entry.

    Attributes:
        on_page: The case-sensitive spellings that get `definition` as a tooltip on the Explorer.
    """

    name: str
    definition: str
    symbol: str = ""
    on_page: tuple[str, ...] = ()


TERMS = (
    Term(
        "accumulator",
        "A method's running mean of sample Hessians or squared gradients, from which it computes its "
        "preconditioner.",
        symbol="Q",
    ),
    Term("arm", "One optimiser with its settings. An experiment runs all its arms on the same draws."),
    Term("α", "The exponent at which the step size decays: step t has size η₀/tᵅ."),
    Term(
        "baseline",
        "The same method on the same draws, stabilizing at its default rate.",
        on_page=("baseline",),
    ),
    Term("burn-in", "Initial steps that are excluded from the average."),
    Term("checkpoint", "A step at which a run is measured."),
    Term(
        "condition number",
        "The ratio of the loss's largest curvature to its smallest. The larger it is, the slower plain SGD "
        "converges.",
        symbol="κ",
        on_page=("κ",),
    ),
    Term(
        "corrected estimate",
        "The average minus a run's own estimates of its remainder and its Taylor term.",
        symbol="x̂",
        on_page=("remainder subtracted",),
    ),
    Term(
        "coverage",
        "The fraction of intervals that contain the true coefficient. For 95% intervals it should be 95%.",
        on_page=("cover", "Coverage"),
    ),
    Term(
        "feedback",
        "A perturbation that knows the true coefficients, and changes the preconditioner by 1/tᵝ per step so "
        "as to bias the average. A real optimiser cannot do that.",
        on_page=("adversary",),
    ),
    Term(
        "gain", "The weight of each new observation in a method's accumulator.", symbol="ρ", on_page=("gain",)
    ),
    Term(
        "heteroskedastic",
        "Of noise: having a variance that differs between observations.",
        on_page=("heteroskedastic",),
    ),
    Term(
        "homoskedastic",
        "Of noise: having the same variance for every observation.",
        on_page=("homoskedastic",),
    ),
    Term("iterate", "SGD's coefficients at step t.", symbol="xₜ", on_page=("iterates",)),
    Term(
        "K",
        "A run's length in relaxation times of its slowest direction, which shows how far the transient has "
        "decayed. K′ is the same under the worst perturbation. Below 3, a run is inconclusive about β.",
        on_page=("K′", "K"),
    ),
    Term(
        "martingale",
        "The part of the average's error that is pure noise. Intervals account for it alone.",
        symbol="Ξₙ",
    ),
    Term(
        "NMSE",
        "Normalised mean squared error: the squared error divided by the value that the central limit "
        "theorem predicts. It tends to 1 when the average is efficient.",
        on_page=("NMSE",),
    ),
    Term(
        "oracle",
        "The interval that uses the average's true variance, which only a simulation knows.",
        on_page=("oracle",),
    ),
    Term(
        "perturbation",
        "A deliberate change to a preconditioner that gives it a chosen β: feedback, or an alternating "
        "sequence.",
        on_page=("perturbation",),
    ),
    Term(
        "plateau",
        "The level at which √n‖Rₙ‖ stays if the preconditioner never stabilizes and only adds noise.",
        on_page=("plateau",),
    ),
    Term(
        "Polyak–Ruppert average",
        "The mean of the first n iterates, or the average for short. It is the estimate at the centre of the "
        "intervals.",
        symbol="x̄ₙ",
        on_page=("Polyak–Ruppert average",),
    ),
    Term(
        "preconditioner",
        "The matrix that rescales the gradient before each step.",
        symbol="Pₜ",
        on_page=("preconditioner",),
    ),
    Term("predictable", "Of a preconditioner: fixed before the step's observation is seen. Adam's is not."),
    Term(
        "remainder",
        "The part of the average's error that is due to the preconditioner and the starting point. Intervals "
        "narrow like 1/√n and ignore it, so they need √n‖Rₙ‖, its size relative to their width, to vanish.",
        symbol="Rₙ",
        on_page=("remainder √n‖Rₙ‖", "√n‖Rₙ‖", "remainder"),
    ),
    Term(
        "replication",
        "One independent run. Standard errors are computed across replications.",
        on_page=("replications",),
    ),
    Term(
        "ridge",
        "A number added to a method's curvature estimate, so that it never divides by nearly zero.",
        on_page=("ridge",),
    ),
    Term("rule", "An optimiser of your own, which replaces an arm's method."),
    Term(
        "SA",
        "Stochastic approximation. SA-RMSProp, SA-AdaGrad and SA-ONS (online Newton step) use the gain 1/t, "
        "so they have β = 1.",
    ),
    Term(
        "sandwich",
        "H⁻¹SH⁻¹, where H is the loss's Hessian at x* and S is the gradient's covariance there. The "
        "average's covariance tends to V/n.",
        symbol="V",
    ),
    Term(
        "slope",
        "The power of n that √n‖Rₙ‖ follows. If it is above 0, the intervals eventually fail.",
        on_page=("slope",),
    ),
    Term(
        "stabilization rate",
        "How fast the preconditioner stabilizes: it changes by about 1/tᵝ at step t.",
        symbol="β",
        on_page=("β", "stabilization rate"),
    ),
    Term(
        "Taylor term",
        "The part of the average's error that is due to the loss not being quadratic.",
        symbol="Tₙ",
        on_page=("Taylor term",),
    ),
    Term(
        "threshold",
        AnswerText(
            "An and Huo's Theorem 3.4 proves that any β above the threshold (α+1)/2 keeps the intervals "
            "valid as n grows. It says nothing of a β below it."
        ),
        on_page=("threshold", "Theorem 3.4"),
    ),
    Term(
        "transient",
        "The first steps, while the iterate still depends on its starting point.",
        on_page=("transient",),
    ),
    Term("x*", "The true coefficients, which minimise the mean loss.", on_page=("x*",)),
)
DEFINITIONS_BY_SPELLING = {spelling: term.definition for term in TERMS for spelling in term.on_page}
