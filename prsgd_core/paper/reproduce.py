"""A resumable run of all of the paper's studies."""

from importlib.metadata import version
from pathlib import Path

from prsgd_core.execution.atomic_write import remove_temporary_files, write_atomically
from prsgd_core.execution.executors import ProgressCallback
from prsgd_core.execution.resumable import simulate_resumably
from prsgd_core.paper.results import Reproduction, StudyTables
from prsgd_core.paper.study import TITLES, read_study_file, study, truncate_experiment
from prsgd_core.settings import SettingsError

QUICK_STEP_COUNT = 200_000
QUICK_REPLICATION_COUNT = 16


def reproduce(
    folder: str | Path,
    quick: bool = False,
    workers: int | None = None,
    progress: ProgressCallback | None = None,
) -> Reproduction:
    """Run every study and save its tables. After an interruption, the same call resumes.

    Args:
        folder: The output directory, for results.json, a copy of each study and the saved progress.
        quick: Whether to stop at n = 200,000, with 16 replications.
        workers: The thread count; by default one per core.
        progress: Called with the completed fraction.

    >>> from prsgd_core.paper.scorecard import scorecard
    >>> scorecard(reproduce("rerun", quick=True))  # doctest: +SKIP

    References:
        An and Huo, arXiv:2604.23498, section 6 and supplement B.
    """
    output_directory = Path(folder)
    studies_directory = output_directory / "studies"
    progress_directory = output_directory / "progress"
    results_path = output_directory / "results.json"
    command = "prsgd paper --quick --out DIR" if quick else "prsgd paper --out DIR"
    if quick and results_path.exists() and command.encode() not in results_path.read_bytes():
        raise SettingsError(
            f"{results_path} is not from a quick run, and --quick would replace it; choose another --out."
        )
    studies_directory.mkdir(parents=True, exist_ok=True)
    for directory in (output_directory, studies_directory, progress_directory):
        remove_temporary_files(directory)
    for name in TITLES:
        study_path = studies_directory / f"{name}.toml"
        if not study_path.exists():  # An existing copy may have been edited.
            write_atomically(study_path, read_study_file(name))

    experiments = [study(name) for name in TITLES]
    if quick:
        experiments = [
            truncate_experiment(experiment, QUICK_STEP_COUNT, QUICK_REPLICATION_COUNT)
            for experiment in experiments
        ]
    results = simulate_resumably(experiments, progress_directory, workers=workers, progress=progress)
    studies = {name: StudyTables.from_result(result) for name, result in zip(TITLES, results, strict=True)}
    reproduction = Reproduction(command, version("prsgd"), studies)
    write_atomically(results_path, reproduction.dumps())
    return reproduction
