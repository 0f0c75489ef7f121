"""Bias, coverage and test size: python -m tests.studies.calibration [FUNCTION ...] [--publish]

Each `cells_FUNCTION.py` has `CELLS`, a list of `Cell`s.
"""

import argparse
import importlib
import itertools
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import rocreg
from tests.publish import format_markdown_table, publish_section

FUNCTIONS = sorted(path.stem.removeprefix("cells_") for path in Path(__file__).parent.glob("cells_*.py"))
BATCH_SIZE = 50
MIN_COVERAGE, MAX_TEST_SIZE, MAX_BIAS, MAX_WIDTH_RATIO = 92, 7.5, 0.6, 1.3


@dataclass(frozen=True)
class Cell:
    """`run_replicate(rng)` simulates and analyses one study.

    It returns a dict of outcomes: `extract_interval(row, truth)` for an interval, the p-value of a true null
    hypothesis for a test, or whether a model check failed, which is a false alarm unless the key is
    "Flagged". `name` seeds the random stream. Cells with `is_small` (30+30) need only 90% coverage.
    """

    name: str
    run_replicate: Callable
    is_small: bool = False


def format_cell_name(*labels, **keywords):
    """Join the non-empty `labels` and the analysis's `keywords`."""
    options = [f"`{keyword}={value!r}`" for keyword, value in keywords.items()]
    return ", ".join([*map(str, filter(None, labels)), *options])


def extract_interval(row, truth):
    """Return the estimate and limits of `row` (a Series, or a table's first row), then `truth`."""
    values = [float(np.ravel(row[column])[0]) for column in ("estimate", "conf_low", "conf_high")]
    return *values, float(truth)


def run_batch(cell, replicate_indices):
    outcomes = []
    for index in replicate_indices:
        rng = np.random.default_rng([zlib.crc32(cell.name.encode()), index])
        with warnings.catch_warnings(action="ignore", category=rocreg.RocregWarning):
            try:
                outcomes.append(cell.run_replicate(rng))
            except rocreg.RocregError:
                outcomes.append(None)
    return outcomes


def format_outcomes(cell, key, values):
    """Format coverage % (bias in SDs, median width / 3.92 SDs) or test size %, in bold if off target."""
    values = np.array(values)
    if values.ndim == 1:
        size = round(100 * np.mean(values if values.dtype == bool else values < 0.05), 1)
        text, meets_target = f"{size:.1f}", size <= MAX_TEST_SIZE or key == "Flagged"
    else:
        estimate, low, high, truth = values[~np.isnan(values[:, 0])].T
        coverage, error = round(100 * np.mean((low <= truth) & (truth <= high)), 1), estimate - truth
        sd = error.std() or 1
        bias, width = round(error.mean() / sd, 1), round(np.median(high - low) / (3.92 * sd), 1)
        text = f"{coverage:.1f} ({bias:+z.1f}, {width:.1f})"
        meets_target = (
            coverage >= (90 if cell.is_small else MIN_COVERAGE) and abs(error.mean() / sd) < MAX_BIAS
        )
        meets_target &= np.median(high - low) <= MAX_WIDTH_RATIO * 3.92 * sd
    return text if meets_target else f"**{text}**"


def run_cell(cell, dataset_count, n_jobs):
    """Return the formatted outcomes of `cell` by key, and the number of data sets that rocreg rejected."""
    batches = itertools.batched(range(dataset_count), BATCH_SIZE, strict=False)
    batch_outcomes = Parallel(n_jobs=n_jobs)(delayed(run_batch)(cell, batch) for batch in batches)
    outcomes = [outcome for batch in batch_outcomes for outcome in batch if outcome is not None]
    keys = dict.fromkeys(key for outcome in outcomes for key in outcome)
    texts = {
        key: format_outcomes(cell, key, [outcome[key] for outcome in outcomes if key in outcome])
        for key in keys
    }
    return texts, dataset_count - len(outcomes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "functions", nargs="*", default=FUNCTIONS, metavar="FUNCTION", help=", ".join(FUNCTIONS)
    )
    parser.add_argument("--datasets", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=None)
    parser.add_argument("--only", default="", help="run the cells whose name contains this text")
    parser.add_argument("--publish", action="store_true", help="write the tables into validation.md")
    arguments = parser.parse_args()
    for function in arguments.functions:
        results = {}
        for cell in importlib.import_module(f"tests.studies.cells_{function}").CELLS:
            if arguments.only in cell.name:
                texts, rejected_count = results[cell.name] = run_cell(
                    cell, arguments.datasets, arguments.jobs
                )
                outcomes = " ".join(f"{key} {text};" for key, text in texts.items())
                print(f"{function} | {cell.name} | {outcomes} refused {rejected_count}", flush=True)
        if arguments.publish:
            keys = list(dict.fromkeys(key for texts, _ in results.values() for key in texts))
            rows = [
                [name, *(texts.get(key, "") for key in keys), rejected_count]
                for name, (texts, rejected_count) in results.items()
            ]
            table = format_markdown_table(["Study", *keys, "Refused"], rows)
            publish_section("validation.md", function, f"{arguments.datasets:,} data sets a row.\n\n{table}")


if __name__ == "__main__":
    main()
