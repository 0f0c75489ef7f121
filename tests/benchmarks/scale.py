"""Time and memory of each job by row count, each in a new process under a memory limit.

python -m tests.benchmarks.scale [JOB ...] [--publish]
"""

import argparse
import multiprocessing
import resource
import time
import warnings

import rocreg
from tests.benchmarks.jobs import DEFAULT_CALLS, build_namespace
from tests.benchmarks.timing import format_quantity, measure_peak_megabytes
from tests.publish import format_markdown_table, publish_section

ROW_COUNTS = (10_000, 100_000, 1_000_000, 10_000_000)
LARGEST_SIZE_JOBS = ("roc", "rocglm")
MEMORY_LIMIT_BYTES = 8 * 2**30


def measure_job(name, row_count):
    """Format the time and peak memory of a fit and its main table on `row_count` rows."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    warnings.simplefilter("ignore", rocreg.RocregWarning)
    job = DEFAULT_CALLS[name] + (".tidy()" if name == "maxauc" else ".auc()")
    eval(job, build_namespace(500))
    namespace = build_namespace(row_count)
    start = time.perf_counter()
    try:
        eval(job, namespace)
    except MemoryError:
        return "**Exceeds the cap**"
    elapsed = time.perf_counter() - start
    megabytes = measure_peak_megabytes(lambda: eval(job, namespace))
    return f"{format_quantity(elapsed, 's')}, {format_quantity(megabytes, 'MB')}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(DEFAULT_CALLS), metavar="JOB")
    parser.add_argument("--publish", action="store_true", help="write the table into performance.md")
    arguments, table = parser.parse_args(), []
    for name in arguments.jobs:
        row_counts = ROW_COUNTS if name in LARGEST_SIZE_JOBS else ROW_COUNTS[:-1]
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            cells = [pool.apply(measure_job, (name, row_count)) for row_count in row_counts]
        table.append([f"`{DEFAULT_CALLS[name]}`", *cells, *[""] * (len(ROW_COUNTS) - len(row_counts))])
        print(*table[-1], sep=" | ", flush=True)
    if arguments.publish:
        header = ["Call", *(f"{row_count:,} rows" for row_count in ROW_COUNTS)]
        publish_section("performance.md", "scale", format_markdown_table(header, table))
