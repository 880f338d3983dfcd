"""Expansion of list-valued arm fields, and the settings columns of result tables."""

import itertools
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prsgd_core import Arm, Experiment, SettingsError, simulate
from prsgd_core.measurements import measurements
from prsgd_core.paper.results import StudyTables
from prsgd_ui.page_model.summaries import summarise_result

SWEEP_VALUES = {
    "method": ["identity", "sa_rmsprop", "sa_ons"],
    "alpha": [0.6, 0.7, 0.8],
    "eta0": ["auto", 0.1, 1],
    "clip": [None, 1, 2.5],
    "burn_in": [0, 1, 10],
    "perturbation": ["none", "feedback"],
    "input": ["hessian", "gradient"],
}
SMALL_EXPERIMENT = {"n": 400, "replications": 8, "problem": {"d": 2}}


@settings(max_examples=40)
@given(st.data(), st.sampled_from([None, "custom", "x" * 200]))
def test_lists_expand_to_the_ordered_product_with_unique_names(data, label):
    fields = data.draw(st.lists(st.sampled_from(list(SWEEP_VALUES)), min_size=1, max_size=3, unique=True))
    sweep = {
        field: data.draw(st.lists(st.sampled_from(SWEEP_VALUES[field]), min_size=1, unique=True))
        for field in fields
    }
    experiment = Experiment(arms=[{"label": "first"}, sweep | {"label": label}, Arm(label="last")])
    first_arm, *arms, last_arm = experiment.arms
    expected = [
        Arm(**dict(zip(fields, values, strict=True))) for values in itertools.product(*sweep.values())
    ]
    assert [arm.replace(label=None) for arm in arms] == expected
    assert (first_arm.label, last_arm.label) == ("first", "last")
    assert len({arm.name for arm in arms}) == len(arms)
    assert Experiment.from_toml_bytes(experiment.to_toml().encode()).names == experiment.names


@pytest.mark.parametrize("values", [(1, 2), range(1, 3), np.arange(1, 3), pd.Series([1, 2], index=[7, 3])])
def test_any_sequence_expands_like_a_toml_array(values):
    file_experiment = Experiment.from_toml_bytes(b"[[arms]]\nburn_in = [1, 2]")
    assert Experiment(arms=[{"burn_in": values}]) == file_experiment
    assert file_experiment.names == ["identity alpha=0.7 burn_in=1", "identity alpha=0.7 burn_in=2"]


def test_generated_labels_add_only_values_missing_from_the_name():
    sweep = {"method": ["identity", "adam"], "alpha": [0.6, 0.7]}
    assert [arm.label for arm in Experiment(arms=[sweep]).arms] == [None] * 4
    assert Experiment(arms=[sweep | {"label": "custom"}]).names[-1] == "custom adam alpha=0.7"
    assert Experiment(arms=[sweep | {"clip": [1, None]}]).names[-1] == "adam alpha=0.7 clip=none"


@pytest.mark.parametrize(
    ("arm", "pattern"),
    [
        ({"alpha": []}, r"alpha = \[\] "),
        ({"alpha": [[0.6, 0.7]]}, r"alpha = \[\[0.6, 0.7\]\] "),
        ({"alpha": np.full((2, 2), 0.6)}, r"alpha = \[array"),
        ({"alpha": [0.6, 2]}, "alpha = 2 "),
        ({"alpha": 2}, "alpha = 2 "),
        ({"eta0": [1, True]}, "eta0 = True"),
        ({"alhpa": [0.6]}, ".*'alhpa'"),
        ({"method": ["adam", "sa_ons"], "decay": 0.9}, "decay .* sa_ons"),
        ({"burn_in": [0, 400]}, "burn_in = 400 "),
        ({"method": "sa_ons", "ridge": [1, 0], "gain_shift": 0}, "ridge = 0 .* gain_shift"),
        (3, ".* got 3"),
    ],
)
def test_error_names_the_field_and_the_arm_index_before_expansion(arm, pattern):
    with pytest.raises(SettingsError, match=rf"^arms\[1\]: {pattern}"):
        Experiment(**SMALL_EXPERIMENT, arms=[{"alpha": [0.6, 0.7, 0.8]}, arm])


@pytest.mark.parametrize(
    ("arms", "pattern", "max_build_count"),
    [
        ([{"burn_in": range(10**30)}], r"arms\[0\]: .*over 10,000 of burn_in", 0),
        ([{"eta0": range(1, 102), "clip": range(1, 101)}], "101 of eta0 × 100 of clip.* 10,000 arms", 0),
        ([{"burn_in": range(10_000)}, {}], r"arms\[1\]: .* 10,000 arms", 0),
        ([{"alpha": [0.6, 0.7, 2], "burn_in": range(3000)}], "alpha = 2", 3),
    ],
)
def test_invalid_large_sweep_is_rejected_before_its_arms_are_built(
    arms, pattern, max_build_count, monkeypatch
):
    from_dict_spy = Mock(wraps=Arm.from_dict)
    monkeypatch.setattr(Arm, "from_dict", from_dict_spy)
    with pytest.raises(SettingsError, match=pattern):
        Experiment(arms=arms)
    assert from_dict_spy.call_count <= max_build_count


def test_list_in_an_arm_constructor_shows_the_sweep_syntax():
    with pytest.raises(SettingsError, match=r"(?s)alpha = \[0.6, 0.7\].*Experiment\(arms="):
        Arm(alpha=[0.6, 0.7])


@pytest.fixture(scope="module")
def result():
    arms = [{"method": ["identity", "sa_rmsprop"], "burn_in": [0, 150], "clip": [None, 5]}]
    return simulate(Experiment(**SMALL_EXPERIMENT, intervals=["plugin"], arms=arms))


@pytest.mark.parametrize(
    "name", ["summary", "coverage", "verdicts", "rates", "slopes", "diagnostics", "final"]
)
def test_table_ends_with_a_column_for_each_varied_field(result, name, monkeypatch):
    def get_table(source):
        return source.final if name == "final" else getattr(source, name)()

    monkeypatch.setattr(measurements, "MAX_CHUNK_SIZE", 300)  # Force the chunked path of a large result.
    table = get_table(result)
    varied_fields = ["method", "burn_in", "clip"]
    single_arm_table = get_table(simulate(result.experiment.replace(arms=result.experiment.arms[-1:])))
    assert (
        list(table) == [column for column in single_arm_table if column not in varied_fields] + varied_fields
    )
    last_arm_rows = table[table.arm == single_arm_table.arm[0]].reset_index(drop=True)
    pd.testing.assert_frame_equal(last_arm_rows[single_arm_table.columns], single_arm_table)
    arms_by_name = dict(zip(result.experiment.names, result.experiment.arms, strict=True))
    for field in varied_fields:
        expected = [getattr(arms_by_name[arm_name], field) for arm_name in table.arm]
        assert [None if pd.isna(value) else value for value in table[field]] == expected


def test_auto_field_has_a_column_only_if_another_arm_sets_a_number():
    auto_result = simulate(Experiment(**SMALL_EXPERIMENT, arms=[{"method": ["identity", "sa_ons"]}]))
    assert len({arm.eta0 for arm in auto_result.experiment.arms}) == 2
    assert list(auto_result.settings) == ["method"]
    mixed_result = simulate(Experiment(**SMALL_EXPERIMENT, arms=[{"eta0": ["auto", 0.125]}]))
    assert list(mixed_result.final.eta0) == [auto_result.experiment.arms[0].eta0, 0.125]


def test_page_summary_has_one_entry_for_a_swept_field():
    summary = summarise_result(simulate(Experiment(**SMALL_EXPERIMENT, arms=[{"alpha": [0.6, 0.7]}])))
    assert [arm.final_row["alpha"] for arm in summary.arms] == [0.6, 0.7]


def test_study_tables_omit_the_settings_columns(result):
    document = StudyTables.from_result(result).to_json()
    assert list(result.settings) == ["method", "burn_in", "clip"]
    assert {*document["summary"], *document["slopes"]}.isdisjoint(result.settings)
