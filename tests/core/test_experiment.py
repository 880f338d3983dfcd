"""Validation and serialisation of experiments, and resolution of "auto"."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prsgd_core import Arm, Experiment, LinearProblem, SettingsError, construction
from prsgd_core.arm import ResolvedSteps
from prsgd_core.experiment import MAX_RESULT_VALUES

FILE_CONTENT = b'n = 1e3\n[problem]\nd = 2\n[[arms]]\nlabel = "\xce\xb2 low"\nalpha = 0.6\n'


@pytest.mark.parametrize(
    ("fields", "pattern"),
    [
        ({"arms": [{}, {"alpha": 1}]}, r"arms\[1\]: alpha = 1 .* above 0.5 and below 1"),
        ({"arms": [{"beta": float("nan")}]}, "beta = nan .* above 0 and at most 1.5"),
        ({"arms": [{"eta0": "fast"}]}, "eta0 = 'fast' .* above 0.*auto"),
        ({"arms": [{"eta0": True}]}, "eta0 = True"),
        ({"arms": [{"ridge": float("inf")}]}, "ridge = inf"),
        ({"arms": [{"alhpa": 0.7}]}, r"'alhpa'.* alpha\?"),
        ({"arms": [{"method": "sgd"}]}, 'method = .* one of "identity", "sa_rmsprop"'),
        ({"arms": [{"gain": "constant"}]}, r"arms\[0\]: gain_scale "),
        ({"arms": [{"gain_scale": 3}]}, r"gain_scale = 3.* 1\b"),
        ({"arms": [{"method": "sa_ons", "ridge": 0, "accumulator_start": 0}]}, "ridge .*accumulator_start"),
        ({"arms": [{"method": "sa_ons", "ridge": 0, "gain_shift": 0}]}, "ridge = 0 .* gain_shift"),
        ({"arms": [{"beta": 0.6}]}, "beta = 0.6 .* perturbation"),
        ({"arms": [{"gain_exponent": 0.6}]}, "gain_exponent .* method"),
        ({"n": 100, "arms": [{"burn_in": 100}]}, "burn_in = 100 .* 100"),
        ({"arms": [{"burn_in": 0.1}]}, "burn_in = 0.1 .* integer"),
        ({"arms": []}, "arms = .* 1 to 10,000"),
        ({"arms": {"method": "sa_ons"}}, r"\[\[arms\]\]"),
        ({"n": 10.5}, "n = 10.5 .* integer"),
        ({"seed": -1}, "seed = -1"),
        ({"format": 2}, "format = 2 .* must be 1"),
        ({"replicatons": 3}, r"'replicatons'.* replications\?"),
        ({"n": 100, "checkpoints": [50, 200]}, "checkpoints .* n = 100"),
        ({"checkpoints": [50, 20]}, r"checkpoints = \[50, 20\]"),
        ({"problem": {"kind": "cubic"}}, 'kind = .* "linear"'),
        ({"problem": {"d": 0}}, "problem: d = 0 .* at least 1"),
        ({"problem": 3}, r"problem = 3 .* \[problem\]"),
        ({"problem": {"d": 1, "condition_number": 4}}, "condition_number = 4 .* d = 1"),
        ({"problem": {"correlation": 0.1, "condition_number": 4}}, "correlation .*condition_number"),
        ({"problem": {"kind": "breast_cancer", "d": 4}}, "problem: .*'d'"),
        ({"replications": 10**6, "problem": {"d": 100}}, f"{MAX_RESULT_VALUES:,}"),
    ],
)
def test_validation_error_names_the_field_and_its_valid_values(fields, pattern):
    with pytest.raises(SettingsError, match=pattern):
        Experiment.from_dict({"arms": [{}]} | fields)


def test_constructors_accept_numpy_scalars_and_validate_ranges():
    assert Experiment(n=np.int64(10), problem=LinearProblem(d=2), arms=[Arm(alpha=np.float64(0.6))]).n == 10
    for constructor in (Arm, construction):
        with pytest.raises(ValueError, match=r"alpha = 2 .* below 1"):
            constructor(alpha=2)


ARBITRARY_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda items: st.lists(items, max_size=2) | st.dictionaries(st.text(max_size=3), items, max_size=2),
    max_leaves=3,
)


@given(st.sampled_from([Experiment, LinearProblem, Arm]), st.data())
def test_arbitrary_value_round_trips_or_error_names_its_field(model, data):
    field = data.draw(st.sampled_from(list(model.model_fields)))
    values = {field: data.draw(ARBITRARY_VALUES)}
    experiment_values = {Experiment: values, LinearProblem: {"problem": values}, Arm: {"arms": [values]}}[
        model
    ]
    try:
        experiment = Experiment.from_dict({"arms": [{}]} | experiment_values)
    except SettingsError as error:
        message = str(error)
    else:
        assert Experiment.from_dict(experiment.to_dict()) == experiment
        return
    assert field in message or f"{MAX_RESULT_VALUES:,}" in message


@pytest.mark.parametrize(
    "content", [b"\xef\xbb\xbf" + FILE_CONTENT, FILE_CONTENT.replace(b"\n", b"\r\n"), FILE_CONTENT.rstrip()]
)
def test_file_loads_with_bom_crlf_or_no_final_newline(content, tmp_path):
    (tmp_path / "file.toml").write_bytes(content)
    experiment = Experiment.from_toml(tmp_path / "file.toml")
    assert (experiment.n, experiment.names) == (1000, ["β low"])
    assert Experiment.from_toml_bytes(experiment.to_toml().encode()) == experiment


@pytest.mark.parametrize(
    ("content", "pattern"),
    [
        (FILE_CONTENT.replace(b"0.6", b"0,6"), "line 6.*alpha = 0,6"),
        (FILE_CONTENT + b"method = sa_ons", "method = sa_ons"),
        (FILE_CONTENT.decode().encode("utf-16"), "UTF-8"),
        (b"", "^arms "),
        (b"#" * 5_000_001, "5,000,000 bytes"),
    ],
    ids=["decimal comma", "unquoted string", "utf-16", "empty", "oversized"],
)
def test_invalid_file_error_identifies_the_cause(content, pattern):
    with pytest.raises(SettingsError, match=pattern):
        Experiment.from_toml_bytes(content)


def test_automatic_steps_match_the_closed_form_with_and_without_perturbation():
    auto_arm = {"method": "sa_rmsprop", "eta0": "auto", "max_step": "auto", "ridge": "auto"}
    arms = [auto_arm, auto_arm | {"perturbation": "feedback", "beta": 0.5}]
    baseline, perturbed = Experiment(problem={"d": 5, "condition_number": 4}, arms=arms).resolved().arms
    eigenvalues = np.geomspace(1, 0.25, 5)
    ridge = 0.125
    rates = eigenvalues / np.sqrt(eigenvalues + ridge)
    max_step = 2 * 0.2 / (rates.sum() + 2 * rates.max())
    eta0 = min(2 / rates.min(), max_step * 1000**0.7)
    assert baseline.resolved_steps == perturbed.resolved_steps
    assert baseline.resolved_steps == pytest.approx(ResolvedSteps(eta0, max_step, ridge, burn_in=0))


def test_max_step_ridge_and_burn_in_default_to_auto_only_if_eta0_is_auto():
    def resolve(arm):
        return Experiment(problem={"kind": "breast_cancer"}, n=500, arms=[arm]).resolved().arms[0]

    arm = Arm(method="sa_ons")
    assert resolve(arm) == resolve(arm.replace(max_step="auto", ridge="auto", burn_in="auto"))
    assert resolve(arm.replace(eta0=2)).resolved_steps == ResolvedSteps(2, np.inf, ridge=0.5, burn_in=0)
    steps = resolve(arm.replace(max_step=0.01, ridge=3)).resolved_steps
    assert (steps.max_step, steps.ridge) == (0.01, 3)


def test_resolved_steps_rejects_an_unresolved_arm():
    with pytest.raises(SettingsError, match=r"^max_step, burn_in .*auto"):
        _ = Arm(eta0=1, max_step="auto", burn_in="auto").resolved_steps


@pytest.mark.parametrize("kind", ["linear", "poisson", "quantile", "breast_cancer"])
def test_automatic_steps_stay_in_range_at_the_maximum_ridge(kind):
    """The stable step sizes are proportional to the ridge, so they would exceed their fields' bounds."""
    (arm,) = (
        Experiment(n=300, problem={"kind": kind}, arms=[{"method": "sa_ons", "ridge": 1e12}]).resolved().arms
    )
    assert 1e9 < arm.resolved_steps.eta0 <= 1e12


def test_notes_name_each_field_without_effect():
    arms = [{"method": "adam", "eta0": 1, "ridge": 2}, {"eta0": 1, "perturbation": "none", "beta": 0.6}]
    experiment = Experiment(batch_scale=1, problem={"shape": "correlated"}, arms=arms)
    assert [arm.ineffective_fields for arm in experiment.arms] == [["ridge"], ["beta"]]
    for field, note in zip(("shape", "batch_scale", "ridge", "beta"), experiment.notes(), strict=True):
        assert field in note
    with pytest.raises(SettingsError, match=r"beta = 0\.6 .*perturbation"):
        Arm().replace(beta=0.6)


def test_complexity_limits_accept_the_maximum_arm_count_and_ignore_strings_and_comments():
    label = 'a.b.c [[[[[[[ "' + "9" * 110
    experiment = Experiment(replications=1, checkpoints=[10], arms=[{"label": label, "eta0": 1.5}] * 10_000)
    content = f"# {label}\n{experiment.to_toml()}".encode()
    assert Experiment.from_toml_bytes(content) == experiment


@given(st.integers(1, 10**10))
def test_default_checkpoints_are_even_and_increase_to_n(n):
    checkpoints = np.array(Experiment(n=n, arms=[{}]).steps)
    assert checkpoints[-1] == n
    assert (np.diff(checkpoints) > 0).all()
    assert not (checkpoints[:-1] % 2).any()
