"""The content shown during a drag of β equals the content after its release."""

import json

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from prsgd_core.methods import PAPER_METHODS
from prsgd_ui.page_model.glossary import DEFINITIONS_BY_SPELLING
from prsgd_ui.page_model.previews import build_previews
from prsgd_ui.pages.menu import PAGES
from support import pages

EXPLORER = PAGES["explorer"]


def assert_previews_match_released_content(fields):
    fields = {"n": 2000, "replications": 8, "grid": 3} | fields
    settings, outputs, _ = pages.render_page(EXPLORER, fields)
    previews = build_previews(EXPLORER, settings, outputs)
    assert list(previews) == [0.5, 0.8, 1.1]
    for beta, preview in previews.items():
        _, _, expected_content = pages.render_page(EXPLORER, fields | {"beta": beta})
        assert preview.to_json() == expected_content.to_json()


@hypothesis_settings(max_examples=12)
@given(
    alpha=st.sampled_from([0.55, 0.7, 0.9]),
    beta=st.floats(0.4, 1.5),
    method=st.sampled_from(list(PAPER_METHODS)),
    d=st.sampled_from([1, 3, 14]),
    way=st.sampled_from(["feedback", "alternating", "gain"]),
    corrected=st.booleans(),
)
def test_preview_equals_the_content_of_a_run_at_its_beta(**fields):
    assert_previews_match_released_content(fields)


@pytest.mark.parametrize(
    "fields", [{"replications": 64}, {"eta0": 50, "max_step": 50}, {"eta0": 0.01}], ids=str
)
def test_preview_has_the_diagnosis_of_a_failing_run(fields):
    assert_previews_match_released_content(fields)


def test_constant_gain_has_no_previews():
    settings, outputs, _ = pages.render_page(EXPLORER, {"way": "constant"})
    assert build_previews(EXPLORER, settings, outputs) == {}


@pytest.mark.parametrize("corrected", [False, True])
def test_axes_are_equal_across_previews_and_contain_every_curve(corrected):
    settings, outputs, _ = pages.render_page(EXPLORER, {"corrected": corrected})
    previews = build_previews(EXPLORER, settings, outputs).values()
    charts_by_preview = [preview.to_json()["sections"][0]["charts"] for preview in previews]
    for charts in zip(*charts_by_preview, strict=True):
        assert all(chart["layout"] == charts[0]["layout"] for chart in charts)
        y_axis = charts[0]["layout"]["yaxis"]
        minimum, maximum = (10**limit if y_axis["type"] == "log" else limit for limit in y_axis["range"])
        traces = [
            trace for chart in charts for trace in chart["data"] if trace["name"] and "extra" not in trace
        ]
        assert all(minimum < value < maximum for trace in traces for value in trace["y"])


@pytest.mark.parametrize(
    ("fields", "expected_guide"),
    [
        ({}, "predicted slope +0.15"),
        ({"beta": 1}, "predicted slope −0.15"),
        ({"way": "constant"}, "predicted plateau"),
    ],
)
def test_remainder_chart_has_three_lines_labelled_at_their_last_points(fields, expected_guide):
    _, _, content = pages.render_page(EXPLORER, fields)
    chart = pages.get_charts(content)["remainder"].to_json(True)
    label_positions = {entry["label"]: entry["end"] for entry in chart["key"] if "extra" not in entry}
    assert list(label_positions)[1:] == ["baseline", expected_guide]
    assert label_positions == {
        trace["name"]: [trace["x"][-1], trace["y"][-1]]
        for trace in chart["data"]
        if trace["name"] in label_positions
    }
    assert any("extra" in entry and "fitted slope" in entry["label"] for entry in chart["key"])


def test_payloads_without_answers_omit_the_threshold():
    settings, outputs, content = pages.render_default_page(EXPLORER)
    slider = EXPLORER.build_slider(settings)
    answer_phrases = ("threshold", "(α+1)/2", "predicted")
    assert slider.to_json(True)["mark"] == 0.85
    assert "(α+1)/2" in DEFINITIONS_BY_SPELLING["threshold"]
    assert all(phrase in json.dumps(content.to_json(True), ensure_ascii=False) for phrase in answer_phrases)
    for payload in (content, slider, *build_previews(EXPLORER, settings, outputs).values()):
        text = json.dumps(payload.to_json(False), ensure_ascii=False)
        assert not [phrase for phrase in answer_phrases if phrase in text]
