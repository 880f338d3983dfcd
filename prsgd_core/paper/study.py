"""The paper's studies, each an experiment file in studies/."""

from functools import cache
from importlib.resources import files

from prsgd_core.experiment import Experiment
from prsgd_core.settings import SettingsError, truncate_repr

PACKAGE_DIRECTORY = files("prsgd_core.paper")
DIMENSIONS = (5, 20, 50)
REGIMES = {"general": "S ≠ H", "equality": "S = H"}
TITLES = {
    "breast_cancer": "Breast cancer",
    "violation": "Threshold violation",
    **{f"{regime}_d{d}": f"{label}, d = {d}" for d in DIMENSIONS for regime, label in REGIMES.items()},
    "stress": "Stress test",
}


def read_study_file(name: str) -> bytes:
    """Read the TOML file of the study `name`, which must be a key of `TITLES`.

    >>> Experiment.from_toml_bytes(read_study_file("stress")) == study("stress")
    True
    """
    return (PACKAGE_DIRECTORY / "studies" / f"{name}.toml").read_bytes()


@cache
def study(name: str) -> Experiment:
    """Load one of the paper's studies, at its full size.

    Args:
        name: A key of `TITLES`.

    >>> study("violation").n
    5000000

    References:
        An and Huo, arXiv:2604.23498, section 6 and supplement B.
    """
    if name not in TITLES:
        raise SettingsError(
            f"name = {truncate_repr(name)} is not allowed; it must be one of {', '.join(TITLES)}."
        )
    return Experiment.from_toml_bytes(read_study_file(name))


def truncate_experiment(experiment: Experiment, n: int, replications: int) -> Experiment:
    """Truncate an experiment to a prefix of its steps and replications, with the same draws.

    Args:
        experiment: The experiment, whose checkpoints below `n` are retained.
        n: The new number of steps.
        replications: The new number of replications.

    >>> truncate_experiment(study("breast_cancer"), 1000, 8).steps
    (500, 792, 1000)
    """
    checkpoints = [*(step for step in experiment.steps if step < n), n]
    return experiment.replace(n=n, replications=replications, checkpoints=checkpoints)
