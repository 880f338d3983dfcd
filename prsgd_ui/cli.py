"""The `prsgd` command. Its expensive imports are lazy, so that --help starts quickly."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

lazy from prsgd_core import Experiment, SettingsError, TableProblem, simulate
lazy from prsgd_core.facade.execution import check_writable, write_atomically
lazy from prsgd_core.facade.paper import reproduce
lazy from prsgd_ui.export.paper_report import write_report
lazy from prsgd_ui.export.site_builder import write_site
lazy from prsgd_ui.page_model.exports import to_csv
lazy from prsgd_ui.plotting import figure
lazy from prsgd_ui.server.service import get_scheduler
lazy from prsgd_ui.streamlit_app.hosting import run_server

_EXIT_BAD_INPUT = 2
_EXIT_INTERRUPTED = 130
_PROGRESS_TOTAL = 10**6
_PROGRESS_LOG_INTERVAL_SECONDS = 30
_WORKERS_HELP = "The number of threads; by default one per core."

app = typer.Typer(
    help="How quickly must a preconditioner stabilize for averaged SGD's intervals to stay valid?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@contextmanager
def _exit_on_bad_input() -> Iterator[None]:
    """Report a settings, file or memory error on standard error without a traceback, and exit."""
    try:
        yield
    except (SettingsError, OSError) as error:
        typer.echo(f"prsgd: {error}", err=True)
        raise typer.Exit(_EXIT_BAD_INPUT) from None
    except MemoryError:
        typer.echo(
            "prsgd: There is not enough memory; use fewer arms, replications or checkpoints.", err=True
        )
        raise typer.Exit(_EXIT_BAD_INPUT) from None


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        typer.echo(note, err=True)


@contextmanager
def _show_progress(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a callback for the completed fraction, which updates a bar or, in a log, prints periodically."""
    console = Console(stderr=True)
    last_log_time = time.monotonic()
    columns = (
        TextColumn(title),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=console, redirect_stdout=False) as progress:

        def report_progress(fraction: float) -> None:
            nonlocal last_log_time
            completed = fraction * _PROGRESS_TOTAL
            # Start at the first fraction, so that a resumed run's saved work does not count as speed.
            if not progress.task_ids:
                progress.add_task(title, total=_PROGRESS_TOTAL, completed=int(completed))
            progress.update(progress.task_ids[0], completed=completed)
            if not console.is_terminal and time.monotonic() - last_log_time > _PROGRESS_LOG_INTERVAL_SECONDS:
                console.print(progress.get_renderable())
                last_log_time = time.monotonic()

        yield report_progress


@app.command("app")
def serve_dashboard(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the first free port from 8501.")
    ] = None,
    address: Annotated[
        str, typer.Option(help="Use 0.0.0.0 to accept connections from other machines.")
    ] = "127.0.0.1",
) -> None:
    """Start the dashboard."""
    # Resolve the lazy import of Streamlit first, so that `gc.freeze` in `get_scheduler` covers it.
    start_server = run_server
    with _exit_on_bad_input():
        get_scheduler()  # Start the cache warm-up before the first session.
    start_server(address, port)


def _validate_output_paths(input_paths: list[Path], csv_path: Path | None, plot_path: Path | None) -> None:
    """Raise if an output path is not writable, or would overwrite an input or the other output."""
    if plot_path and plot_path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(
            f"--plot {plot_path} must end in .html. To get an SVG, use the camera button on that page."
        )
    if csv_path and plot_path and csv_path.resolve() == plot_path.resolve():
        raise SettingsError(f"--out {csv_path} and --plot {plot_path} are the same file; change one of them.")
    for option, path in (("--out", csv_path), ("--plot", plot_path)):
        if path is None:
            continue
        if path.exists() and any(map(path.samefile, input_paths)):
            raise SettingsError(f"{option} {path} is one of the input files; choose another path.")
        check_writable(path)


@app.command("run")
def run_experiment(
    file: Annotated[Path, typer.Argument(help="An experiment file (TOML).")],
    csv_path: Annotated[
        Path | None, typer.Option("--out", help="Write the CSV here, not to standard output.")
    ] = None,
    plot_path: Annotated[
        Path | None, typer.Option("--plot", help="Also write a figure here, as one HTML file.")
    ] = None,
    workers: Annotated[int | None, typer.Option(help=_WORKERS_HELP)] = None,
) -> None:
    """Run an experiment file and write its summary as CSV."""
    with _exit_on_bad_input():
        experiment = Experiment.from_toml(file)
        input_paths = [file]
        if isinstance(experiment.problem, TableProblem) and experiment.problem.path:
            input_paths.append(Path(experiment.problem.path))
        _validate_output_paths(input_paths, csv_path, plot_path)
        if plot_path:
            figure.validate_arm_count(experiment)
        _print_notes(experiment.notes())
        with _show_progress("Simulating") as report_progress:
            result = simulate(experiment, workers=workers, progress=report_progress)
        csv_bytes = to_csv(result.summary())
        if csv_path:
            write_atomically(csv_path, csv_bytes)
        else:
            sys.stdout.buffer.write(csv_bytes)
            sys.stdout.flush()
        if plot_path:
            write_atomically(plot_path, figure.render_html(result))
        _print_notes(result.notes())


@app.command("paper")
def reproduce_paper(
    output_directory: Annotated[
        Path, typer.Option("--out", help="The directory for the tables and the report.")
    ],
    quick: Annotated[bool, typer.Option("--quick", help="Short runs, in under a minute.")] = False,
    workers: Annotated[int | None, typer.Option(help=_WORKERS_HELP)] = None,
) -> None:
    """Rerun the paper's numerical study. After an interruption, the same command resumes it."""
    try:
        with _exit_on_bad_input(), _show_progress("The paper's studies") as report_progress:
            reproduction = reproduce(output_directory, quick, workers, report_progress)
            headline = write_report(reproduction, output_directory, quick)
    except KeyboardInterrupt:
        typer.echo("Interrupted. Run the same command to resume.", err=True)
        raise typer.Exit(_EXIT_INTERRUPTED) from None
    typer.echo(f"{headline}\nThe report is {output_directory / 'report.html'}.")


@app.command("site")
def build_site(
    output_directory: Annotated[
        Path, typer.Option("--out", help="The directory for the site. An earlier site there is replaced.")
    ],
    quick: Annotated[bool, typer.Option("--quick", help="A small grid, in under a minute.")] = False,
    workers: Annotated[int | None, typer.Option(min=1, help=_WORKERS_HELP)] = None,
) -> None:
    """Write a precomputed copy of the dashboard, which needs no server."""
    with _exit_on_bad_input(), _show_progress("The site's views") as report_progress:
        view_count = write_site(output_directory, quick, workers, report_progress)
    typer.echo(
        f"Wrote {view_count:,} views. Open {output_directory / 'index.html'}, "
        "or upload the directory to any static file host."
    )
