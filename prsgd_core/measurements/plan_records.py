"""The raw output of running one plan."""

from collections.abc import Iterable
from typing import NamedTuple

from prsgd_core.typing import FloatArray


class PlanRecords(NamedTuple):
    """The records of a plan, and the inverse preconditioners of its arms.

    Attributes:
        records: An array of shape `Plan.shape`.
        inverses: For each arm, Pₙ⁻¹ and Pₙ₋₁⁻¹ by tracked replication, as `Snapshots` or a `RuleTrace`.
    """

    records: FloatArray
    inverses: list[Iterable[FloatArray]]
