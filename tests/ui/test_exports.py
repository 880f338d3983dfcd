"""Captions, download tables and scripts describe the experiments that were run."""

import io
import json
import re
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
import pytest

import prsgd_core
from prsgd_core import Experiment
from prsgd_core.paper.study import truncate_experiment
from prsgd_ui.page_model.page import PinnedRun
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.pages.opened_file import MAX_ARMS
from prsgd_ui.plotting.captions import FEEDBACK_WARNING
from prsgd_ui.plotting.curves import build_curves
from support import pages

PATHS_WITH_DOWNLOADS = [path for path, page in PAGES.items() if page.has_tools]
SMALL_SIZES = {"n": 1000, "replications": 8}
ANSWER_PATTERN = re.compile(
    r"α\+1|the threshold|threshold β|predicted [+−p]|bound\b|in the limit|2/3|holds|falls? short"
)
ESTIMATE_PATTERN = re.compile(r"([\d.]+)(%?) ± (\d+\.\d+)")


def render_path(path, fields):
    return pages.render_page(PAGES[path], fields) if fields else pages.render_default_page(PAGES[path])


def render_captions(path, **fields):
    """Return the captions of the page's charts by chart name."""
    _, _, content = render_path(path, fields)
    return {
        chart.name: chart.caption or section.caption
        for section in content.sections
        for chart in section.charts
    }


@pytest.mark.parametrize("path", PAGES)
def test_every_chart_has_a_caption(path):
    _, _, content = pages.render_default_page(PAGES[path])
    assert all(
        "α" in chart["caption"] for section in content.to_json()["sections"] for chart in section["charts"]
    )


def test_caption_names_the_mechanism():
    feedback_caption = render_captions("explorer", way="feedback", **SMALL_SIZES)["remainder"]
    alternating_caption = render_captions("explorer", way="alternating", **SMALL_SIZES)["remainder"]
    assert FEEDBACK_WARNING in feedback_caption
    assert FEEDBACK_WARNING not in alternating_caption
    assert "alternating sequence at β = 0.6" in alternating_caption


def test_caption_warns_only_of_an_inconclusive_run():
    assert "inconclusive" in render_captions("explorer", eta0=0.01, **SMALL_SIZES)["coverage"]
    assert not any("inconclusive" in caption for caption in render_captions("explorer").values())


def test_stored_curves_keep_their_settings_in_captions():
    fields = {"rerun": "general_d5", "alpha": 0.9, "eta0": 1, **SMALL_SIZES}
    captions = render_captions("paper", **fields)
    assert "α = 0.9, η₀ = 1," in captions["nmse"]
    assert "α = 0.7, η₀ = 0.2," in captions["stored-nmse"]
    _, _, content = render_path("paper", fields)
    assert "α = 0.9, η₀ = 1" in str(content.headline)


def test_each_clt_chart_names_its_problem():
    captions = render_captions("clt")
    assert "n = " not in captions["cloud"]
    assert "homoskedastic" in captions["homoskedastic"]
    assert all(captions[name].startswith("Logistic") for name in ("terms", "trade-off", "distance"))


@pytest.mark.parametrize("path", PAGES)
def test_payload_without_answers_contains_none(path):
    _, _, content = pages.render_default_page(PAGES[path])
    payload = content.to_json(answers=False)
    texts = []
    for section in payload["sections"]:
        layers = [layer for chart in section["charts"] for layer in (chart, *chart["frames"])]
        texts += [layer[name] for layer in layers for name in ("key", "note", "annotations")]
        texts += [trace.get("name") for layer in layers for trace in layer["data"]]
        texts.append(section["scrubber"])
        if path != "paper":  # Its table quotes the paper's claims.
            texts.append(section["table"])
    assert not ANSWER_PATTERN.findall(json.dumps(texts, ensure_ascii=False))
    assert not payload["verdict"]["lead"]


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        *((path, {}) for path in PATHS_WITH_DOWNLOADS if path != "paper"),
        ("clt", {"level": 0.8}),
        ("explorer", {"way": "constant", "rho": 0.999}),
        *(("preconditioners", dict(fields)) for _, fields in PAGES["preconditioners"].presets),
    ],
)
def test_table_identifies_each_row_and_contains_every_headline_estimate(path, fields):
    settings, outputs, content = render_path(path, fields)
    table = PAGES[path].build_table(settings, outputs)
    assert not table.duplicated(["arm", "n"]).any()
    assert not table[["arm", "run", "alpha"]].isna().any(axis=None)
    simulated_rows = table[table.run.isin(list(outputs))]
    assert (
        not simulated_rows[["level", "method", "eta0", "kind", "seed", "replications"]].isna().any(axis=None)
    )

    # Shape (cell count, 2): the absolute value and standard error of every estimate in the table.
    table_estimates = np.concatenate(
        [table[[name, f"{name}_se"]].abs().to_numpy(float) for name in table if f"{name}_se" in table]
    )
    headline_estimates = ESTIMATE_PATTERN.findall(str(content.headline))
    assert headline_estimates
    for value, percent_sign, standard_error in headline_estimates:
        scale = 100 if percent_sign else 1
        rounding_tolerance = 0.51 * 10.0 ** -len(value.partition(".")[2])
        differences = abs(scale * table_estimates - [float(value), float(standard_error)])
        assert (differences <= rounding_tolerance).all(axis=1).any(), (value, standard_error)


@pytest.mark.parametrize("path", PATHS_WITH_DOWNLOADS)
def test_script_runs_under_cp1252_and_prints_the_tables_coverage(path):
    page = PAGES[path]
    fields = {"clt": {"level": 0.8}, "paper": {"rerun": "stress"}}.get(path, {})
    settings = page.settings_type(**SMALL_SIZES, **fields).resolve()
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252")) as console:
        exec(page.build_script(settings).encode().decode("cp1252"), {})
    console.seek(0)
    printed_tables = [
        pd.read_csv(io.StringIO(block)) for block in console.read().split("\n\n") if ",coverage," in block
    ]
    coverages = page.build_table(settings, pages.run_requests(page, settings)).coverage.dropna()
    assert len(coverages)
    assert np.isin(coverages.round(9), pd.concat(printed_tables).coverage.round(9)).all()


def test_script_of_the_stored_studies_runs(monkeypatch, capsys):
    simulate = prsgd_core.simulate
    monkeypatch.setattr(
        prsgd_core, "simulate", lambda experiment: simulate(truncate_experiment(experiment, 100, 2))
    )
    page = PAGES["paper"]
    exec(page.build_script(page.settings_type().resolve()), {})
    assert capsys.readouterr().out.count(",coverage,") == 9


def test_pinned_label_names_every_changed_field():
    page = PAGES["explorer"]
    pinned_settings = page.settings_type(**SMALL_SIZES, d=3, eta0=2, strength=0.5).resolve()
    pinned = PinnedRun(pinned_settings, pages.run_request(page.build_requests(pinned_settings)["explorer"]))
    settings = page.settings_type(**SMALL_SIZES).resolve().replace(replications=16)
    content = page.build_content_with_pin(settings, pages.run_requests(page, settings), pinned)
    labels = [entry["label"] for entry in pages.get_charts(content)["nmse"].legend]
    (pinned_label,) = (label for label in labels if label.startswith("pinned"))
    for expected_setting in ("d = 3", "η₀ = 2", "c = 0.5", "Replications = 8"):
        assert expected_setting in pinned_label


@pytest.mark.parametrize("arm_count", [3, 11, MAX_ARMS])
def test_arms_of_a_file_have_distinct_styles(arm_count):
    experiment = Experiment(arms=[{}] * arm_count)
    curves = list(build_curves(experiment, pd.DataFrame({"arm": experiment.names})))
    assert len({(curve.colour, curve.dash) for curve in curves}) == arm_count
    assert {curve.dash for curve in curves} <= {"solid", "dash", "dot"}
