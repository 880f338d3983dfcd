"""The diagnosis of each mechanism's arm, as the page on Proposition 3.5 reports it."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from prsgd_core.facade.diagnosis import Diagnosis, format_warning
from prsgd_ui.page_model.summaries import RunSummary
from prsgd_ui.pages.proposition.mechanisms import ConstructionMismatch, Mechanism, compute_last_capped_step
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.slope_text import format_slope_ambiguity

_MISMATCH_TEMPLATES = {
    ConstructionMismatch.NO_GAIN: "plain SGD has no gain for β to act on",
    ConstructionMismatch.NO_PERTURBATION: "Mₜ's changes are of size 0, so this run is the baseline",
    ConstructionMismatch.CAPPED_STEPS: (
        "its steps stay at their cap until t = {last_capped_step}, so α does not yet set the slope"
    ),
}


@dataclass(frozen=True)
class Finding:
    """A mechanism whose run has finished, with its arm's `ArmSummary.final_row` and diagnosis."""

    mechanism: Mechanism
    final_row: pd.Series
    diagnosis: Diagnosis
    mismatch: ConstructionMismatch | None

    @property
    def is_conclusive(self) -> bool:
        """Whether the arm has the construction's exponents, and the diagnosis's trend shows its limit."""
        return not (self.mismatch or self.diagnosis.slope_warning or self.diagnosis.slope_ambiguity)

    def format_inconclusive_reasons(self) -> str:
        """Format the mismatch and the diagnosis's reason as clauses; "" if the finding is conclusive."""
        clauses = []
        if self.mismatch:
            last_capped_step = format_count(compute_last_capped_step(self.mechanism.arm))
            clauses.append(_MISMATCH_TEMPLATES[self.mismatch].format(last_capped_step=last_capped_step))
        if self.diagnosis.slope_warning:
            clauses.append(format_warning(self.diagnosis.slope_warning))
        if self.diagnosis.slope_ambiguity and not self.mismatch:  # The predicted slope assumes no mismatch.
            clauses.append(format_slope_ambiguity(self.diagnosis.slope_ambiguity, self.final_row))
        return "; ".join(clauses)


def collect_findings(mechanisms: Iterable[Mechanism], run: RunSummary | None, n: int) -> dict[str, Finding]:
    """Return the findings by mechanism name, which are none until the run of `n` steps has finished."""
    if run is None:
        return {}
    arms_by_name = {arm.name: arm for arm in run.arms}
    findings = {}
    for mechanism in mechanisms:
        arm = arms_by_name[mechanism.arm.name]
        if arm.diagnosis:
            findings[mechanism.name] = Finding(
                mechanism, arm.final_row, arm.diagnosis, mechanism.find_mismatch(n)
            )
    return findings
