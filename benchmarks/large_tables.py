"""Time the import of large tables against pandas: python benchmarks/large_tables.py [row_count].

"Read" is from the file to the standardised design, and "fit" is the logistic fit after it. Times are the
minimum of three repeats, interleaved with pandas' in one process. Memory is a new process's peak during the
read and the fit, and then its increase over the imports, as a multiple of the data's size in float64.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from prsgd_core import TableProblem

EUROPEAN_OPTIONS = {"sep": ";", "decimal": ","}
# The options of pandas' reader, by file name.
PANDAS_OPTIONS = {
    "clean.csv": {},
    "european.csv": EUROPEAN_OPTIONS,
    "five_amounts.csv": EUROPEAN_OPTIONS | {"thousands": "."},  # Five columns are written like 12.345,67.
    "table.parquet": {},
    "tenth.xlsx": {"engine": "calamine"},  # A tenth of the rows.
}
PANDAS_READERS = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".xlsx": pd.read_excel}


class Timing(NamedTuple):
    wall_seconds: float
    cpu_seconds: float


class MemoryUsage(NamedTuple):
    peak_megabytes: float
    multiple_of_data: float


def write_files(output_directory, row_count):
    """Write one table with 40 covariates in each format of `PANDAS_OPTIONS`."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((row_count, 40)).round(4)).add_prefix("x")
    frame["y"] = (frame["x0"] + rng.logistic(size=row_count) > 0).astype(int)
    amounts = {name: (frame[name] * 12_345).map("{:_.2f}".format) for name in frame.columns[:5]}
    for name, table in (("clean", frame), ("european", frame), ("five_amounts", frame.assign(**amounts))):
        path = output_directory / f"{name}.csv"
        pa.csv.write_csv(pa.table(table), path, pa.csv.WriteOptions(quoting_style="none"))
        if name != "clean":
            path.write_bytes(path.read_bytes().translate(bytes.maketrans(b",._", b";,.")))
    frame.to_parquet(output_directory / "table.parquet")
    frame[: row_count // 10].to_excel(output_directory / "tenth.xlsx", index=False)


def time_call(function):
    wall_start = time.perf_counter()
    cpu_start = time.process_time()
    function()
    return Timing(time.perf_counter() - wall_start, time.process_time() - cpu_start)


def time_stages_once(path):
    # `model_construct` skips validation, which would read and fit the table before the timers start.
    problem = TableProblem.model_construct(path=str(path), response="y", model="logistic")
    return {
        "pandas": time_call(partial(PANDAS_READERS[path.suffix], path, **PANDAS_OPTIONS[path.name])),
        "read": time_call(lambda: problem.design),
        "fit": time_call(lambda: problem.population),
    }


def time_stages(path):
    """Return each stage's minimum wall and CPU times over three repeats."""
    repeats = [time_stages_once(path) for _ in range(3)]
    return {
        stage: Timing(
            wall_seconds=min(timings[stage].wall_seconds for timings in repeats),
            cpu_seconds=min(timings[stage].cpu_seconds for timings in repeats),
        )
        for stage in repeats[0]
    }


def get_peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure_memory(path):
    import_bytes = get_peak_bytes()
    row_count, column_count = TableProblem(path=path, response="y", model="logistic").design.table.shape
    peak_bytes = get_peak_bytes()
    data_bytes = 8 * row_count * (column_count - 1)
    return MemoryUsage(peak_bytes / 1e6, (peak_bytes - import_bytes) / data_bytes)


def main(row_count=500_000):
    print("| file | pandas | read | ratio | ratio of CPU time | fit | peak memory |\n|---" + "|--:" * 6 + "|")
    # Each task gets a new process.
    executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as directory, executor:
        executor.submit(write_files, Path(directory), row_count).result()
        for name in PANDAS_OPTIONS:
            path = Path(directory, name)
            timings = executor.submit(time_stages, path).result()
            memory = executor.submit(measure_memory, path).result()
            cells = [
                f"{name}, {path.stat().st_size / 1e6:.0f} MB",
                f"{timings['pandas'].wall_seconds:.2f} s",
                f"{timings['read'].wall_seconds:.2f} s",
                f"{timings['read'].wall_seconds / timings['pandas'].wall_seconds:.1f}",
                f"{timings['read'].cpu_seconds / timings['pandas'].cpu_seconds:.1f}",
                f"{timings['fit'].wall_seconds:.1f} s",
                f"{memory.peak_megabytes:,.0f} MB, {memory.multiple_of_data:.1f}×",
            ]
            print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
