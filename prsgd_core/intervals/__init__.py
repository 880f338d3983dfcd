"""The registry of confidence intervals that need no oracle. Each is defined in one module."""

from prsgd_core.intervals.batch_means import BatchMeans
from prsgd_core.intervals.corrected import Corrected
from prsgd_core.intervals.equal_batches import EqualBatches
from prsgd_core.intervals.hulc import Hulc
from prsgd_core.intervals.interval import Interval
from prsgd_core.intervals.plugin import Plugin
from prsgd_core.intervals.random_scaling import RandomScaling

INTERVALS: frozendict[str, Interval] = frozendict(
    {
        "plugin": Plugin("Plug-in"),
        "batch_means": BatchMeans("Growing batches"),
        "random_scaling": RandomScaling("Random scaling"),
        "corrected": Corrected("Corrected"),
        "equal_batches": EqualBatches("Equal batches"),
        "hulc": Hulc("HulC"),
    }
)
