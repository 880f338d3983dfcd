"""The paper's studies, their results and the scorecard."""

from prsgd_core.paper.reproduce import reproduce
from prsgd_core.paper.results import Reproduction, StudyTables, shipped
from prsgd_core.paper.scorecard import ASSUMED_SETTINGS_NOTE, scorecard
from prsgd_core.paper.scoring import AGREEMENT_RULE, ScorecardStatus
from prsgd_core.paper.study import DIMENSIONS, REGIMES, TITLES, study

__all__ = [
    "AGREEMENT_RULE",
    "ASSUMED_SETTINGS_NOTE",
    "DIMENSIONS",
    "REGIMES",
    "TITLES",
    "Reproduction",
    "ScorecardStatus",
    "StudyTables",
    "reproduce",
    "scorecard",
    "shipped",
    "study",
]
