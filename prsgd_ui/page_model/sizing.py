"""Choose the sizes that settings leave automatic, so that their simulations fit a budget of CPU time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from prsgd_core import Arm
from prsgd_core.facade.definitions import Population
from prsgd_core.facade.execution import estimate_cpu_seconds
from prsgd_ui.page_model.settings import SimulationSettings

REPLICATION_COUNTS = (128, 96, 64, 48, 32, 16, 8)
STEP_COUNTS = (100_000, 50_000, 20_000, 10_000, 5_000, 2_000, 1_000)


@dataclass(frozen=True)
class SizeOptions:
    """The candidate values of one size field.

    Attributes:
        values: The candidates, most expensive first.
        budget_seconds: The CPU time that the chosen value may cost.
        assuming: The values at which later automatic fields are costed; by default their cheapest.
        at_most: Upper bounds at which other fields are costed, even if the settings give them.
    """

    field_name: str
    values: Sequence[Any]
    budget_seconds: float
    assuming: Mapping[str, Any] = field(default_factory=dict)
    at_most: Mapping[str, int] = field(default_factory=dict)


def select_within_budget[Size](
    budget_seconds: float, sizes: Sequence[Size], estimate_seconds: Callable[[Size], float]
) -> Size:
    """Return the first of `sizes` that costs at most `budget_seconds`, or else the last."""
    return next((size for size in sizes if estimate_seconds(size) <= budget_seconds), sizes[-1])


def fill_sizes[S: SimulationSettings](
    settings: S, estimate_seconds: Callable[..., float], *all_options: SizeOptions
) -> S:
    """Give each automatic field in turn its first value within budget.

    `estimate_seconds` takes the fields of `all_options` as keyword arguments.
    """
    cheapest = {options.field_name: options.values[-1] for options in all_options}
    chosen = {name: value for name, value in settings if name in cheapest and value is not None}

    def select_value(options: SizeOptions) -> Any:
        sizes = {**cheapest, **options.assuming, **chosen}
        sizes |= {name: min(sizes[name], maximum) for name, maximum in options.at_most.items()}
        return select_within_budget(
            options.budget_seconds,
            options.values,
            lambda value: estimate_seconds(**sizes | {options.field_name: value}),
        )

    for options in all_options:
        if options.field_name not in chosen:
            chosen[options.field_name] = select_value(options)
    return settings.replace(**chosen)


def fill_default_sizes[S: SimulationSettings](
    settings: S,
    budget_seconds: float,
    population: Population,
    arms: Sequence[Arm],
    *,
    observers: Sequence[str] = (),
    steps: Sequence[int] = STEP_COUNTS,
    replications: Sequence[int] = REPLICATION_COUNTS,
) -> S:
    """Fill in `n` and `replications` for one run of `arms`, from the candidates `steps` and `replications`.

    The replications are reduced first. A shorter run shows less, so `n` falls only past 5 times the budget.
    """
    return fill_sizes(
        settings,
        lambda n, replications: estimate_cpu_seconds(population, arms, n, replications, observers),
        SizeOptions("n", steps, 5 * budget_seconds),
        SizeOptions("replications", replications, budget_seconds),
    )
