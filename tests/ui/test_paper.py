"""The reproduction of the paper: shipped results, scorecard, resumable runs and page."""

import io
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from prsgd_core import Experiment, SettingsError, simulate
from prsgd_core.execution.resumable import simulate_resumably
from prsgd_core.paper.reproduce import QUICK_REPLICATION_COUNT, QUICK_STEP_COUNT, reproduce
from prsgd_core.paper.results import Reproduction, shipped
from prsgd_core.paper.scorecard import scorecard
from prsgd_core.paper.scoring import Estimate, ScorecardStatus, score_order, score_value
from prsgd_core.paper.study import TITLES, study, truncate_experiment
from prsgd_ui.pages.paper.figures import build_paper_content
from support.servers import get_plotted_data, wait_for_render


@pytest.mark.parametrize("name", TITLES)
def test_shipped_results_match_a_new_simulation(name):
    """Rounding differs between processors, so the tolerance is the accuracy contract's."""
    stored = shipped().studies[name]
    assert stored.experiment == study(name)
    if name.endswith("d50"):
        n = 5000
    elif name in ("general_d20", "violation"):
        n = 200_000  # At d = 20 this reaches the last stepper stage.
    else:
        n = 50_000
    actual = simulate(truncate_experiment(study(name), n, study(name).replications)).summary()
    expected = stored.summary[stored.summary.n <= n]
    np.testing.assert_allclose(
        actual[["nmse", "scaled_remainder"]], expected[["nmse", "scaled_remainder"]], rtol=2e-3
    )
    np.testing.assert_allclose(actual.coverage, expected.coverage, atol=0.005)


def test_shipped_results_are_complete_and_record_their_provenance():
    reproduction = shipped()
    statuses = scorecard(reproduction).verdict
    assert set(statuses) == {ScorecardStatus.AGREES, ScorecardStatus.DIFFERS}
    assert {type(status) for status in statuses} == {str}
    assert reproduction.command == "prsgd paper --out DIR"
    assert reproduction.version.startswith("0.")
    assert reproduction.command in reproduction.provenance
    assert reproduction.version in reproduction.provenance


def test_disagreement_appears_in_the_headline_under_its_figure_and_first_in_the_scorecard():
    content = build_paper_content(shipped(), links=False)
    assert "Figure 4" in str(content.headline)
    figure_index, disagreement_index = (
        index for index, section in enumerate(content.sections) if "Figure 4" in (section.heading or "")
    )
    assert content.sections[figure_index].heading.startswith("Figure 4")
    assert disagreement_index == figure_index + 1
    _header, first_row, *other_rows = content.sections[-1].table
    table = scorecard(shipped())
    status_index = table.columns.get_loc("verdict")
    assert ScorecardStatus.DIFFERS.upper() in first_row[status_index]
    assert [row[status_index] for row in other_rows] == [ScorecardStatus.AGREES] * (len(table) - 1)


def test_unknown_study_error_lists_the_valid_names():
    with pytest.raises(SettingsError, match=r"name = 'general' .* breast_cancer, "):
        study("general")


@pytest.mark.parametrize(
    ("published", "values", "expected_status"),
    [
        ("1.00", [1.154], ScorecardStatus.AGREES),
        ("1.00", [1.156], ScorecardStatus.DIFFERS),
        ("1.00", [0.846], ScorecardStatus.AGREES),
        ("1.00", [0.844], ScorecardStatus.DIFFERS),
        ("1.00", [np.inf], ScorecardStatus.DIFFERS),
        ("1.0 to 2.0", [0.81, 2.19], ScorecardStatus.AGREES),
        ("1.0 to 2.0", [1.5, 2.21], ScorecardStatus.DIFFERS),
        ("1.0 to 2.0", [1.5, None], ScorecardStatus.NOT_RUN),
    ],
)
def test_value_agrees_within_three_standard_errors_plus_rounding(published, values, expected_status):
    estimates = [None if value is None else Estimate(value, 0.03, 0.04) for value in values]
    assert score_value("", "", published, estimates).status is expected_status


@pytest.mark.parametrize(
    ("second_value", "expected_status"),
    [(2, ScorecardStatus.AGREES), (0.6, ScorecardStatus.AGREES), (0.5, ScorecardStatus.DIFFERS)],
)
def test_order_agrees_unless_an_inversion_exceeds_three_standard_errors(second_value, expected_status):
    estimates = {"first": Estimate(1, 0.1), "second": Estimate(second_value, 0.1)}
    assert score_order("", "", estimates).status is expected_status


def test_interrupted_run_resumes_to_identical_results(tmp_path):
    arms = [{"method": "sa_ons"}, {"method": "adam"}]
    experiment = Experiment(
        n=400_000, replications=20, intervals=["batch_means"], problem={"d": 12}, arms=arms
    )
    expected = simulate(experiment).summary()
    interrupted_fractions = []

    def interrupt_midway(fraction):
        if fraction > 0.4:
            interrupted_fractions.append(fraction)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate_resumably([experiment], tmp_path, progress=interrupt_midway)
    resumed_fractions = []
    (resumed,) = simulate_resumably([experiment], tmp_path, workers=1, progress=resumed_fractions.append)
    assert resumed_fractions[0] >= interrupted_fractions[0] - 1e-9
    assert resumed.summary().equals(expected)

    other_experiment = experiment.replace(seed=1, n=1000)
    (other_result,) = simulate_resumably([other_experiment], tmp_path)
    assert other_result.summary().equals(simulate(other_experiment).summary())


@pytest.fixture(scope="module")
def quick_directory(tmp_path_factory):
    """Run `prsgd paper --quick` three times: until SIGINT, until SIGKILL, and to completion."""
    output_directory = tmp_path_factory.mktemp("paper")
    command = [sys.executable, "-m", "prsgd_ui", "paper", "--quick", "--out", output_directory]
    # A background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    progress_paths = []
    for stop_signal in (signal.SIGINT, signal.SIGKILL):
        process = subprocess.Popen(command)
        deadline = time.monotonic() + 120
        while len(list(output_directory.glob("progress/*.npz"))) < len(progress_paths) + 3:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        process.send_signal(stop_signal)
        assert process.wait() in (130, -signal.SIGKILL)
        progress_paths = list(output_directory.glob("progress/*.npz"))
    completed_mtimes = {
        path: path.stat().st_mtime_ns for path in progress_paths if np.load(path)["done"] == QUICK_STEP_COUNT
    }
    (output_directory / "studies" / "stress.toml").write_text("# edited")
    subprocess.run(command, check=True)
    assert completed_mtimes
    assert completed_mtimes == {path: path.stat().st_mtime_ns for path in completed_mtimes}
    return output_directory


def flip_bit(content, index):
    corrupted = bytearray(content)
    corrupted[index] ^= 1
    return bytes(corrupted)


def test_corrupt_progress_file_restarts_its_batch(tmp_path):
    experiment = Experiment(n=50_000, replications=24, arms=[{}])
    expected = simulate_resumably([experiment], tmp_path)[0].error
    path, other_batch_path, *_ = sorted(tmp_path.glob("*.npz"))
    valid_content = path.read_bytes()
    incomplete_archive = io.BytesIO()
    np.savez(incomplete_archive, done=50_000)
    corrupt_contents = [
        b"",
        valid_content[:500],
        incomplete_archive.getvalue(),
        other_batch_path.read_bytes(),
    ]
    for index in range(6, len(valid_content), len(valid_content) // 9):
        corrupt_contents.append(flip_bit(valid_content, index))
    for content in corrupt_contents:
        path.write_bytes(content)
        assert np.array_equal(simulate_resumably([experiment], tmp_path)[0].error, expected)


def test_quick_run_does_not_overwrite_a_full_run(tmp_path):
    (tmp_path / "results.json").write_bytes(shipped().dumps())
    with pytest.raises(SettingsError, match=r"results\.json .*--quick"):
        reproduce(tmp_path, quick=True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [shipped().dumps()]


def test_quick_run_writes_tables_and_preserves_edited_studies(quick_directory):
    reproduction = Reproduction.loads((quick_directory / "results.json").read_bytes())
    for name in ("breast_cancer", "violation", "general_d5"):
        experiment = Experiment.from_toml(quick_directory / "studies" / f"{name}.toml")
        quick_experiment = truncate_experiment(experiment, QUICK_STEP_COUNT, QUICK_REPLICATION_COUNT)
        expected_nmse = simulate(quick_experiment).summary().nmse
        assert list(reproduction.studies[name].summary.nmse) == list(expected_nmse)
        np.testing.assert_allclose(pd.read_csv(quick_directory / f"{name}.csv").nmse, expected_nmse)
    assert set(pd.read_csv(quick_directory / "table_2.csv").verdict) == {ScorecardStatus.NOT_RUN}
    assert (quick_directory / "studies" / "stress.toml").read_text() == "# edited"


def test_report_is_self_contained(quick_directory, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((quick_directory / "report.html").as_uri())
    assert "published numbers and claims agree" in wait_for_render(page)
    assert len(get_plotted_data(page)) == 23
    assert requests == [page.url]


def test_page_renders_all_charts_and_reruns_one_study(page, server):
    page.goto(f"{server}/paper")
    wait_for_render(page, "Scorecard")
    assert len(get_plotted_data(page)) == 23
    page.get_by_role("link", name="Rerun live: Threshold violation").click()
    wait_for_render(page, "rerun live")
    initial_data = get_plotted_data(page)
    page.get_by_label("Ridge", exact=True).fill("0.1")
    page.keyboard.press("Enter")
    wait_for_render(page, "ridge 0.1")
    updated_data = get_plotted_data(page)
    assert updated_data["remainder"] != initial_data["remainder"]
    assert updated_data["stored-remainder"] == initial_data["stored-remainder"]
