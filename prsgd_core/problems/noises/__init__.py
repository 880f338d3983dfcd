"""The registry of noise distributions, and the fields of problems that add noise to a linear signal."""

from collections.abc import Callable
from typing import Self

from pydantic import Field, model_validator

from prsgd_core.problems.covariates import SyntheticProblem
from prsgd_core.problems.noises import heteroskedastic, normal, skewed, student_t
from prsgd_core.problems.noises.noise import Noise
from prsgd_core.settings import SettingsError, make_choice_field

DEFAULT_DEGREES = 3.0
# Each factory takes the problem's `degrees`.
NOISES: frozendict[str, Callable[[float], Noise]] = frozendict(
    {
        "homoskedastic": normal.make_normal_noise,
        "heteroskedastic": heteroskedastic.make_heteroskedastic_noise,
        "skewed": skewed.make_skewed_noise,
        "student_t": student_t.make_student_t_noise,
    }
)


class NoisyProblem(SyntheticProblem):
    """A synthetic problem with y = aᵀx + ε."""

    noise: str = make_choice_field(
        {name: make_noise(DEFAULT_DEGREES).title for name, make_noise in NOISES.items()},
        "homoskedastic",
        "Noise",
        "N(0, 1); normal with a variance that grows with the covariates, so that S ≠ H; Exp(1) − 1; "
        "or Student's t, scaled to variance 1.",
    )
    degrees: float | None = Field(
        default=None,
        gt=2,
        le=10**6,
        title="Degrees of freedom",
        description=f"Of Student's t noise; {DEFAULT_DEGREES:g} if left out. Fewer give heavier tails.",
    )

    @model_validator(mode="after")
    def _validate_degrees(self) -> Self:
        if self.degrees is not None and self.noise != "student_t":
            raise SettingsError(
                f'degrees is not allowed with {self.noise} noise; it requires noise = "student_t".'
            )
        return self

    @property
    def noise_distribution(self) -> Noise:
        """The distribution of ε."""
        return NOISES[self.noise](self.degrees or DEFAULT_DEGREES)
