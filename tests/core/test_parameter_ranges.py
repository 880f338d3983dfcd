"""Any combination of in-range fields gives a result without unexplained NaN, or a cross-field error."""

import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from prsgd_core import Arm, Experiment, LinearProblem, QuantileProblem, SettingsError, simulate
from prsgd_core.diagnosis.coverage import FAILURE_STATUSES
from prsgd_core.intervals import INTERVALS
from prsgd_core.methods import METHODS
from prsgd_core.settings import describe_schema

CLASSIC_FIELDS = ["momentum", "decay", "decay_exponent", "eps", "rescale"]
# The start of each cross-field error, after its location: the field's name and any fixed value.
CROSS_FIELD_ERROR = re.compile(
    r"(arms\[\d+\]: |problem: )*"
    r"(gain_scale|ridge\b.*accumulator_start|ridge = 0|burn_in|strength|decay\b.*decay_exponent"
    r"|condition_number|correlation|intervals|taylor = true)\b"
)
# The requirements that single-field range errors state.
RANGE_REQUIREMENTS = tuple(
    f"it must be {describe_schema(schema)}."
    for model in (Experiment, Arm, LinearProblem, QuantileProblem)
    for schema in model.get_field_schemas().values()
    if "const" not in schema
)


def build_value_strategy(schema):
    """Return a strategy for the values that a field's JSON schema allows, including inclusive bounds."""
    if "anyOf" in schema:
        return st.one_of([build_value_strategy(variant) for variant in schema["anyOf"]])
    if "enum" in schema or "const" in schema:
        return st.sampled_from(schema.get("enum") or [schema["const"]])
    if schema["type"] == "integer":
        return st.integers(schema["minimum"], 50)
    if schema["type"] != "number":
        return {"null": st.none(), "boolean": st.booleans(), "string": st.text(max_size=3)}[schema["type"]]
    minimum = schema.get("minimum", schema.get("exclusiveMinimum"))
    maximum = schema.get("maximum", schema.get("exclusiveMaximum"))
    exclusions = {"exclude_min": "exclusiveMinimum" in schema, "exclude_max": "exclusiveMaximum" in schema}
    moderate_values = st.floats(minimum, min(maximum, minimum + 3), **exclusions)
    return st.floats(minimum, maximum, **exclusions) | moderate_values


def build_fields_strategy(model, optional_fields, **fixed_values):
    """Return a strategy for dicts with `fixed_values` and any subset of `optional_fields`."""
    schemas = model.get_field_schemas()
    optional_values = st.fixed_dictionaries(
        {}, optional={field: build_value_strategy(schemas[field]) for field in optional_fields}
    )
    return optional_values.map(lambda values: fixed_values | values)


def build_arm_strategy(method):
    if METHODS[method].is_predictable:
        fields = [field for field in Arm.model_fields if field not in (*CLASSIC_FIELDS, "method", "rule")]
    else:
        fields = ["alpha", "eta0", "max_step", "clip", *METHODS[method].defaults]
    return build_fields_strategy(Arm, fields, method=method, perturbation="none")


ARMS = st.one_of([build_arm_strategy(method) for method in METHODS])
SYNTHETIC_PROBLEMS = st.builds(
    lambda d, design, intercept, response: {"d": d, **design, **intercept, **response},
    d=st.integers(1, 14),
    design=build_fields_strategy(LinearProblem, ["correlation"])
    | build_fields_strategy(LinearProblem, ["condition_number", "shape"]),
    intercept=build_fields_strategy(LinearProblem, ["intercept"]),
    response=build_fields_strategy(LinearProblem, ["noise"])
    | build_fields_strategy(LinearProblem, ["degrees"], noise="student_t")
    | st.sampled_from([{"kind": "logistic"}, {"kind": "poisson"}])
    | build_fields_strategy(QuantileProblem, ["tau"], kind="quantile", intercept=True),
)
EXPERIMENT_FIELDS = st.fixed_dictionaries(
    {
        "n": st.integers(1, 400),
        "replications": st.integers(2, 10),
        "taylor": st.booleans(),
        "intervals": st.lists(st.sampled_from(list(INTERVALS)), unique=True),
        "batch_scale": build_value_strategy(Experiment.get_field_schemas()["batch_scale"]),
        "problem": st.just({"kind": "breast_cancer"}) | SYNTHETIC_PROBLEMS,
        "arms": st.lists(ARMS, min_size=1, max_size=2),
    }
)


def assert_cross_field_error(error):
    for line in str(error).split("\n"):
        assert CROSS_FIELD_ERROR.match(line), line
        assert not line.endswith(RANGE_REQUIREMENTS), line


def assert_consistent_tables(result):
    summary = result.summary()
    assert summary.arm.nunique() == len(result.rates()) == len(result.experiment.arms)
    assert not summary.drop(columns=result.settings.columns).isna().any(axis=None)
    assert (np.isfinite(summary.nmse) == (summary.diverged == 0)).all()
    assert len(result.diagnostics()) == len(summary)
    diagnoses = result.verdicts()
    has_cause = diagnoses.cause != ""
    assert (has_cause == (diagnoses.remedy != "")).all()
    assert (has_cause == diagnoses.verdict.isin(FAILURE_STATUSES)).all()


def test_in_range_fields_give_a_result_or_a_cross_field_error():
    acceptances = []

    @settings(max_examples=600)
    @given(EXPERIMENT_FIELDS)
    def run_example(fields):
        try:
            experiment = Experiment(**fields)
        except SettingsError as error:
            assert_cross_field_error(error)
            acceptances.append(False)
        else:
            assert_consistent_tables(simulate(experiment, workers=1))
            acceptances.append(True)

    run_example()
    assert np.mean(acceptances) > 0.4
