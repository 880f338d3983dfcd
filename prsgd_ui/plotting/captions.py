"""The caption of a saved image: the experiment's settings, and the warnings of its diagnosis."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from prsgd_core import Arm, Experiment, QuantileProblem, TableProblem
from prsgd_core.facade.definitions import DEFAULT_DEGREES, NoisyProblem, Problem, SyntheticProblem
from prsgd_core.facade.diagnosis import Diagnosis, format_inconclusive_note
from prsgd_ui.plotting.formatting import format_count, join_alternatives

_STEP_LABELS = {"alpha": "α", "eta0": "η₀", "max_step": "step cap", "burn_in": "burn-in", "clip": "clip"}
_PERTURBATION_LABELS = {"feedback": "feedback", "alternating": "an alternating sequence"}
_CLASSIC_LABELS = {"decay": "decay", "decay_exponent": "decay exponent γ", "momentum": "momentum"}
_MAX_LISTED_VALUES = 4
FEEDBACK_WARNING = (
    "Feedback is an adversary that knows x*; it is this project's construction, not the paper's."
)
CORRECTION_WARNING = "The corrected estimate is this project's derivation, and is not proved."


def _format_setting(label: str, values: Iterable[object]) -> Iterator[str]:
    """Yield a setting's distinct numbers, or their range if there are many; nothing if all are unset or 0."""
    numbers = sorted({value for value in values if isinstance(value, int | float)})
    if not any(numbers):
        return
    texts = [f"{number:,}" if isinstance(number, int) else f"{number:.4g}" for number in numbers]
    if len(texts) <= _MAX_LISTED_VALUES:
        yield f"{label} = {join_alternatives(texts)}"
    else:
        yield f"{label} from {texts[0]} to {texts[-1]}"


def format_problem(problem: SyntheticProblem) -> str:
    """Format a synthetic problem's loss and noise, as in "Least squares, skewed noise"."""
    name = problem.LOSS.title if problem.LOSS.is_quadratic else f"{problem.LOSS.title} regression"
    parts = [f"{name} with an intercept" if problem.intercept else name]
    if isinstance(problem, QuantileProblem):
        parts.append(f"τ = {problem.tau:g}")
    if isinstance(problem, NoisyProblem) and problem.noise == "student_t":
        parts.append(f"Student's t noise with {problem.degrees or DEFAULT_DEGREES:g} degrees of freedom")
    elif isinstance(problem, NoisyProblem):
        parts.append(f"{problem.noise} noise")
    return ", ".join(parts)


def _format_problem_settings(problem: Problem) -> str:
    if isinstance(problem, TableProblem):
        description = f"A {problem.model} model of {problem.response!r} on your table"
        if (positive_class := problem.design.positive_class) is not None:
            description += f", with {positive_class!r} counted as 1"
        return f"{description}, penalty {problem.penalty:g}" if problem.penalty else description
    if not isinstance(problem, SyntheticProblem):
        return "Logistic regression on the breast cancer data (Wolberg, Mangasarian, Street and Street)"
    parts = [format_problem(problem), f"d = {problem.d}"]
    if problem.condition_number and problem.d > 1:
        parts.append(f"κ = {problem.condition_number:g} ({problem.shape})")
    return ", ".join([*parts, *_format_setting("correlation", [problem.correlation])])


def _format_arm_settings(arms: Sequence[Arm]) -> Iterator[str]:
    titles = list(dict.fromkeys(arm.optimiser_title for arm in arms))
    yield join_alternatives(titles)
    for field_name, label in _STEP_LABELS.items():
        yield from _format_setting(label, (getattr(arm, field_name) for arm in arms))
    built_in_arms = [arm for arm in arms if not arm.rule]
    adaptive_arms = [arm for arm in built_in_arms if arm.definition.has_accumulator]
    yield from _format_setting("ridge", (arm.ridge for arm in adaptive_arms))
    if any(arm.input == "gradient" for arm in adaptive_arms):
        yield "gradient input"
    for perturbation, label in _PERTURBATION_LABELS.items():
        yield from _format_setting(
            f"{label} at β", (arm.beta for arm in arms if arm.perturbation == perturbation)
        )
    yield from _format_setting("strength c", (arm.strength for arm in arms if arm.perturbation != "none"))
    yield from _format_setting(
        "constant gain ρ", (arm.gain_scale for arm in adaptive_arms if arm.gain == "constant")
    )
    exponents = (arm.gain_exponent for arm in adaptive_arms if arm.gain == "sa" and arm.gain_exponent != 1)
    yield from _format_setting("gain exponent β", exponents)
    for field_name, label in _CLASSIC_LABELS.items():
        for title in titles:
            values = (
                arm.method_settings.get(field_name) for arm in built_in_arms if arm.optimiser_title == title
            )
            yield from _format_setting(f"{title}'s {label}", values)


def _format_inconclusive_arms(diagnoses: Mapping[str, Diagnosis]) -> Iterator[str]:
    """Yield the note on the first inconclusive arm, and the number of others."""
    reasons = [
        (name, diagnosis.inconclusive_reason)
        for name, diagnosis in diagnoses.items()
        if diagnosis.inconclusive_reason
    ]
    if reasons:
        yield format_inconclusive_note(*reasons[0])
    if len(reasons) > 1:
        yield f"In all, {len(reasons)} of the {len(diagnoses)} arms are inconclusive."


def format_caption(
    experiment: Experiment,
    arms: Sequence[Arm] = (),
    *,
    diagnoses: Mapping[str, Diagnosis] = frozendict(),
    include_n: bool = True,
) -> str:
    """Format the problem, the arms and the sizes, followed by any warnings.

    Args:
        experiment: The experiment that was run.
        arms: The resolved arms that the image shows; by default all of the experiment's.
        diagnoses: The diagnoses of those arms, by the names that the image gives them.
        include_n: False if a frame slider supplies n.
    """
    arms, problem = arms or experiment.arms, _format_problem_settings(experiment.problem)
    sizes = [f"n = {format_count(experiment.steps[-1])}"] if include_n else []
    sizes.append("one run" if experiment.replications == 1 else f"{experiment.replications:,} replications")
    if experiment.replayed:
        problem = f"Replayed data, assessed against the x*, H and S of: {problem}"
    else:
        sizes.append(f"seed {experiment.seed}")
    settings = ", ".join(dict.fromkeys(_format_arm_settings(arms)))
    sentences = [f"{problem} · {settings} · {', '.join(sizes)}."]
    if any(arm.perturbation == "feedback" for arm in arms):
        sentences.append(FEEDBACK_WARNING)
    if "corrected" in experiment.intervals:
        sentences.append(CORRECTION_WARNING)
    return " ".join([*sentences, *_format_inconclusive_arms(diagnoses)])
