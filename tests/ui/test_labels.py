"""Names, captions, headlines and saved files describe what was run."""

import tomllib

import numpy as np
import pytest

from prsgd_core import CompiledRule, Experiment, SettingsError, draws, replay, simulate
from prsgd_core.execution.simulation import Simulation
from prsgd_ui import plot
from prsgd_ui.page_model.requests import SimulationOutput
from prsgd_ui.page_model.settings import PageSettings
from prsgd_ui.pages.opened_file import OpenedFilePage
from prsgd_ui.plotting.captions import format_caption

STEP_FIELDS = {"eta0": 0.5, "max_step": 0.05}


class SignDescent:
    def start(self, replications, d):
        return None

    def step(self, state, gradient, x):
        return np.sign(gradient), state


def halve_gradient(gradient, t, state):
    return gradient / 2, state


def make_experiment(**fields):
    return Experiment(**{"n": 40, "replications": 2, "problem": {"d": 2}, "arms": [STEP_FIELDS]} | fields)


def get_legend_labels(result):
    return [trace.name for trace in plot(result, ["nmse"]).data if trace.showlegend]


@pytest.mark.parametrize("method", ["identity", "sa_rmsprop", "adam"])
@pytest.mark.parametrize(
    "rule", [SignDescent(), CompiledRule(halve_gradient, [0])], ids=["numpy", "compiled"]
)
def test_rule_name_replaces_the_method_name(method, rule):
    experiment = make_experiment(arms=[STEP_FIELDS | {"method": method}])
    rule_name = type(rule).__name__
    result = simulate(experiment, rules={0: rule}, workers=1)
    assert set(result.summary()["arm"]) == {f"{rule_name} alpha=0.7"}
    assert get_legend_labels(result) == [rule_name]
    assert (
        format_caption(result.experiment).split(" · ")[1]
        == f"{rule_name}, α = 0.7, η₀ = 0.5, step cap = 0.05"
    )
    assert rule_name in result._repr_html_()


def test_rule_and_built_in_method_have_distinct_labels_and_colours():
    result = simulate(make_experiment(arms=[STEP_FIELDS] * 2), rules={1: SignDescent()}, workers=1)
    assert get_legend_labels(result) == ["Plain SGD", "SignDescent"]
    assert len({trace.line.color for trace in plot(result, ["nmse"]).data if trace.showlegend}) == 2


def test_method_column_is_accompanied_by_a_rule_column():
    arms = [STEP_FIELDS | {"method": ["sa_rmsprop", "identity"]}]
    result = simulate(make_experiment(arms=arms), rules={1: SignDescent()}, workers=1)
    assert result.final["rule"].fillna("").tolist() == ["", "SignDescent"]


def test_generated_label_names_the_rule_and_explicit_label_is_preserved():
    experiment = make_experiment(arms=[{"eta0": [0.1, 0.2]}, {"label": "mine", "eta0": 0.1}])
    result = simulate(experiment, rules={1: SignDescent(), "mine": SignDescent()}, workers=1)
    assert result.experiment.names == [
        "identity alpha=0.7 eta0=0.1",
        "SignDescent alpha=0.7 eta0=0.2",
        "mine",
    ]


@pytest.mark.parametrize("arm_selector", [0, "identity alpha=0.7"])
def test_saved_experiment_requires_its_rule(arm_selector):
    rules = {arm_selector: SignDescent()}
    result = simulate(make_experiment(), rules=rules, workers=1)
    text = result.experiment.to_toml()
    loaded = Experiment.from_dict(tomllib.loads(text))
    for experiment in (result.experiment, result.experiment.replace(seed=0), loaded):
        assert np.array_equal(simulate(experiment, rules=rules, workers=1).error, result.error)
        for entry_point in (simulate, Simulation):
            with pytest.raises(SettingsError, match="SignDescent"):
                entry_point(experiment)
    with pytest.raises(SettingsError, match="SignDescent"):
        Experiment.from_toml_bytes(text.encode())


def test_replayed_experiment_requires_data():
    experiment = make_experiment(seed=7)
    a, y = (values[None] for values in draws(experiment.replace(seed=1)))
    result = replay(experiment, a, y, workers=1)
    loaded = Experiment.from_dict(tomllib.loads(result.experiment.to_toml()))
    assert np.array_equal(replay(loaded, a, y, workers=1).error, result.error)
    for entry_point in (simulate, draws, Simulation):
        with pytest.raises(SettingsError, match="replayed"):
            entry_point(loaded)
    for text in (repr(result), result._repr_html_(), format_caption(result.experiment)):
        assert "replayed data" in text.lower()
        assert "seed 7" not in text


def test_simulated_experiment_omits_the_replayed_and_rule_fields():
    fields = simulate(make_experiment(), workers=1).experiment.to_dict()
    assert not {"replayed", "rule"} & {*fields, *fields["arms"][0]}


def test_reported_n_is_the_last_checkpoint():
    experiment = make_experiment(n=100_000, checkpoints=[100, 1000])
    result = simulate(experiment, workers=1)
    details = (
        OpenedFilePage(experiment)
        .build_content(PageSettings(), {"experiment": SimulationOutput(None)})
        .details
    )
    for text in (repr(result), result._repr_html_(), format_caption(result.experiment), details):
        assert "n = 1,000," in text
        assert "100,000" not in text
