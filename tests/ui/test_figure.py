"""`plot`, the HTML file of `prsgd run --plot`, and a `Result` in a notebook."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from prsgd_core import Experiment, SettingsError, simulate
from prsgd_ui import cli, plot
from prsgd_ui.plotting import palette
from prsgd_ui.plotting.figure import MAX_ARMS

SMALL_SETTINGS = {"n": 400, "replications": 16, "problem": {"d": 2}}
MARKUP_LABEL = '<b>x</b> $a$ &amp; </script><img src="x">'
SWEEP_TOML = f"n = 400\nreplications = 8\n[[arms]]\nlabel = '{MARKUP_LABEL}'\nalpha = [0.6, 0.7]"


@pytest.fixture(scope="module")
def grid_result():
    arms = [{"method": ["identity", "sa_rmsprop"], "alpha": np.linspace(0.6, 0.85, 6)}]
    return simulate(Experiment(**SMALL_SETTINGS, intervals=["plugin"], arms=arms))


@pytest.fixture(scope="module")
def long_sweep_result():
    return simulate(Experiment(**SMALL_SETTINGS, arms=[{"eta0": np.linspace(0.1, 0.5, MAX_ARMS + 1)}]))


@pytest.fixture
def experiment_path(tmp_path):
    path = tmp_path / "sweep.toml"
    path.write_text(SWEEP_TOML)
    return path


def invoke_run(*arguments):
    return CliRunner().invoke(cli.app, ["run", *map(str, arguments)])


def get_legend_traces(figure):
    return [trace for trace in figure.data if trace.showlegend]


def test_each_panel_draws_its_column_and_confidence_band(grid_result):
    figure = plot(grid_result)
    summary = grid_result.summary()
    measures = ["scaled_remainder", "coverage", "nmse", "coverage_plugin", "width_plugin"]
    for y_axis, measure in zip(["y", "y2", "y3", "y4", "y5"], measures, strict=True):
        for index, (name, rows) in enumerate(summary.groupby("arm", sort=False)):
            band, line = (
                trace for trace in figure.data if trace.yaxis == y_axis and trace.legendgroup == str(index)
            )
            unit = rows["width"] if measure == "width_plugin" else 1
            upper_bound = (rows[measure] + 1.96 * rows[f"{measure}_se"]) / unit
            assert line.name == name
            assert list(line.x) == list(rows.n)
            np.testing.assert_allclose(line.y, rows[measure] / unit, rtol=1e-4)
            np.testing.assert_allclose(band.y[: len(rows)], upper_bound, rtol=1e-4)


def test_each_reference_line_spans_its_own_panel(grid_result):
    shapes = plot(grid_result).layout.shapes
    assert [(shape.xref, shape.yref, shape.y0) for shape in shapes] == [
        ("x2 domain", "y2", 0.95),
        ("x3 domain", "y3", 1),
        ("x4 domain", "y4", 0.95),
        ("x5 domain", "y5", 1),
    ]


def test_a_grid_encodes_one_field_as_dash_and_the_other_as_colour(grid_result):
    lines = [trace.line for trace in get_legend_traces(plot(grid_result))]
    styles = grid_result.settings.assign(
        colour=[line.color for line in lines], dash=[line.dash for line in lines]
    )
    for columns in (["alpha", "colour"], ["method", "dash"]):
        assert set(styles[columns].nunique()) == {len(styles[columns].drop_duplicates())}


def test_a_long_sweep_needs_a_selection_and_has_a_unique_style_per_arm(long_sweep_result):
    with pytest.raises(SettingsError, match=r"60 arms.*61"):
        plot(long_sweep_result)
    traces = get_legend_traces(plot(long_sweep_result, "nmse", arms=range(31, 61)))
    assert [trace.name for trace in traces] == long_sweep_result.experiment.names[31:]
    assert len({(trace.line.color, trace.line.dash) for trace in traces}) == 30


def test_a_long_sweep_has_truncated_representations(long_sweep_result):
    html = long_sweep_result._repr_html_()
    assert html.count("<tr>") == 25
    assert "37 more arms" in html
    expected_repr = "<Result: 61 arms, linear problem, d = 2, n = 400, 16 replications, seed 0>"
    assert repr(long_sweep_result) == expected_repr


@pytest.mark.parametrize("colours", [palette.METHOD_COLOURS, palette.INTERVAL_COLOURS])
def test_an_unlisted_name_gets_a_distinct_colour_with_a_dark_variant(colours):
    colour = colours["unlisted"]
    assert colour not in colours.values()
    assert colour in palette.DARK


@pytest.mark.parametrize(
    ("parameter", "value"), [("measures", ["width_hulc"]), ("measures", []), ("arms", [12]), ("arms", [])]
)
def test_an_invalid_selection_raises_with_the_parameter_and_value(grid_result, parameter, value):
    with pytest.raises(SettingsError) as error:
        plot(grid_result, **{parameter: value})
    assert f"{parameter} = {value}" in str(error.value)


def test_a_single_checkpoint_is_a_marker_and_the_caption_reports_divergence():
    result = simulate(Experiment(**SMALL_SETTINGS, checkpoints=[400], arms=[{"eta0": [1000, 0.5]}]))
    figure = plot(result, ["nmse"])
    (trace,) = get_legend_traces(figure)
    assert trace.name == result.experiment.names[1]
    assert trace.mode == "lines+markers"
    assert trace.error_y.array[0] == pytest.approx(1.96 * result.final.nmse_se[1], rel=1e-3)
    assert "diverged" in figure.layout.title.text


def test_downsampling_retains_the_first_and_last_checkpoints():
    result = simulate(Experiment(n=2000, replications=1, checkpoints=range(1, 2001), arms=[{}]))
    checkpoints = plot(result, "coverage").data[-1].x
    assert (checkpoints[0], checkpoints[-1]) == (1, 2000)
    assert len(checkpoints) <= 500


def test_importing_the_package_loads_no_expensive_dependency():
    """The lint-imports contracts check that `plot` does not need Streamlit."""
    script = "import sys, prsgd_ui; assert not {'numpy', 'plotly', 'streamlit'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("plot_name", "expected_message"),
    [
        ("missing/x.html", "No such file"),
        ("directory.html", "Is a directory"),
        ("x.png", "--plot {path}"),
        ("out.html", "--out {path} and --plot {path}"),
        ("link.html", "--plot {path}"),
        ("many.html", "60 arms"),
    ],
)
def test_an_invalid_plot_request_exits_before_the_run(tmp_path, plot_name, expected_message, monkeypatch):
    experiment_path = tmp_path / "sweep.toml"
    experiment_path.write_text(f"[[arms]]\nburn_in = {list(range(MAX_ARMS + 1))}")
    (tmp_path / "directory.html").mkdir()
    (tmp_path / "link.html").symlink_to(experiment_path)
    original_paths = set(tmp_path.iterdir())
    monkeypatch.setattr(cli, "simulate", None)
    invocation = invoke_run(experiment_path, "--out", tmp_path / "out.html", "--plot", tmp_path / plot_name)
    assert invocation.exit_code == 2
    assert set(tmp_path.iterdir()) == original_paths
    assert expected_message.format(path=tmp_path / plot_name) in invocation.stderr


def test_the_html_file_renders_offline_and_labels_are_escaped_in_it_and_in_a_notebook(experiment_path, page):
    alphas = {f"{MARKUP_LABEL} alpha={alpha}": alpha for alpha in (0.6, 0.7)}
    html_path = experiment_path.with_suffix(".html")
    table = pd.read_csv(io.BytesIO(invoke_run(experiment_path, "--plot", html_path).stdout_bytes))
    assert dict(zip(table.arm, table.alpha, strict=True)) == alphas

    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(html_path.as_uri())
    page.locator(".legendtext").last.wait_for()
    assert page.locator(".legendtext").all_text_contents() == list(alphas)
    assert page.locator(".js-line").count() >= 6
    assert requested_urls == [html_path.as_uri()]

    # From top to bottom, the caption, a panel's title, its axis title and the legend fit without overlap.
    figure_box = page.locator(".main-svg").first.bounding_box()
    edges = [figure_box["y"]]
    for selector in (".gtitle", ".annotation-text", ".xtitle", ".legend"):
        box = page.locator(selector).first.bounding_box()
        edges += [box["y"], box["y"] + box["height"]]
    edges.append(figure_box["y"] + figure_box["height"] + 1)
    assert edges == sorted(edges)

    result = simulate(Experiment.from_toml(experiment_path))
    page.set_content(result._repr_html_())
    assert page.locator("td:first-child").all_text_contents() == list(alphas)
    cell_texts = page.locator("td:nth-child(2)").all_text_contents()
    for cell_text, final_row in zip(cell_texts, result.verdicts().itertuples(), strict=True):
        assert cell_text.startswith(f"{final_row.coverage:.3f}")
        assert cell_text.endswith(final_row.verdict)
