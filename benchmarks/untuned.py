"""Time workloads that the engine was not optimised for: python benchmarks/untuned.py.

Each case overrides d = 5, SA-RMSProp, n = 10⁵ and 64 replications, and includes the summary.
"""

import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from prsgd_core import Experiment, simulate
from prsgd_core.intervals import INTERVALS

BREAST_CANCER_PROBLEM = {"kind": "breast_cancer"}
CONSTANT_GAIN_ARM = {"method": "sa_adagrad", "gain": "constant", "gain_scale": 0.5}
CASES = {
    "base": {},
    **{f"d = {d}": {"d": d} for d in (1, 2, 7, 33, 200)},
    **{f"SA-ONS, d = {d}": {"d": d, "method": "sa_ons"} for d in (1, 2, 7, 33)},
    **{
        f"{method}, d = 200, n = {n:,}, 16 replications": {
            "d": 200,
            "method": method,
            "n": n,
            "replications": 16,
        }
        for method, n in (("sa_ons", 300), ("sa_adagrad", 10**4), ("sa_ons", 10**5))
    },
    **{f"{count:,} replications": {"replications": count} for count in (1, 10, 1000, 10_000)},
    **{f"n = {n:,}": {"n": n} for n in (100, 10**6, 10**7)},
    "n = 100, 10,000 replications": {"n": 100, "replications": 10_000},
    "gradient input": {"input": "gradient"},
    "gradient input, SA-AdaGrad, d = 20": {"input": "gradient", "method": "sa_adagrad", "d": 20},
    "constant gain, SA-AdaGrad": CONSTANT_GAIN_ARM,
    "constant gain, SA-AdaGrad, d = 20, n = 1,000": CONSTANT_GAIN_ARM | {"d": 20, "n": 1000},
    "constant gain, SA-AdaGrad, d = 50, n = 10⁴": CONSTANT_GAIN_ARM | {"d": 50, "n": 10**4},
    "feedback": {"perturbation": "feedback", "beta": 0.6},
    "feedback, SA-ONS, d = 20": {"perturbation": "feedback", "beta": 0.6, "method": "sa_ons", "d": 20},
    "Adam": {"method": "adam"},
    "all intervals": {"intervals": list(INTERVALS)},
    **{kind: {"problem": {"kind": kind}} for kind in ("logistic", "poisson", "quantile")},
    "Student's t": {"problem": {"noise": "student_t"}},
    "breast cancer": {"problem": BREAST_CANCER_PROBLEM},
    "breast cancer with `taylor`, n = 10⁴": {"problem": BREAST_CANCER_PROBLEM, "taylor": True, "n": 10**4},
    "100 arms": {"arm_count": 100},
    "1,000 arms, n = 10⁴": {"arm_count": 1000, "n": 10**4},
}


def build_experiment(d=5, arm_count=1, **overrides):
    """Build a case's experiment. Each of `overrides` is a field of `Experiment`, or else of its arms."""
    experiment_settings = {"replications": 64, "problem": {"d": d, "correlation": 0.4}}
    arm_settings = {"method": "sa_rmsprop"}
    for name, value in overrides.items():
        if name in Experiment.model_fields:
            experiment_settings[name] = value
        else:
            arm_settings[name] = value
    arms = [arm_settings | {"alpha": 0.7 - 0.1 * index / arm_count} for index in range(arm_count)]
    return Experiment(arms=arms, **experiment_settings)


def measure_python_seconds(experiment):
    return min(timeit.repeat(lambda: simulate(experiment).summary(), number=1, repeat=2))


def measure_command_seconds(experiment):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "experiment.toml")
        start_time = time.perf_counter()
        path.write_text(experiment.to_toml())
        subprocess.run([sys.executable, "-m", "prsgd_ui", "run", path], check=True, capture_output=True)
        return time.perf_counter() - start_time


def main():
    print("| case | Python | command line |\n|---|--:|--:|")
    for label, overrides in CASES.items():
        experiment = build_experiment(**overrides)
        python_seconds = measure_python_seconds(experiment)
        command_seconds = measure_command_seconds(experiment)
        print(f"| {label} | {python_seconds:.3f} s | {command_seconds:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
