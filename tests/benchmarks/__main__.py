"""Run the benchmarks: python -m tests.benchmarks [NAME ...] [--publish]"""

import argparse
import importlib
import sys
from pathlib import Path

from tests.benchmarks.timing import format_number, format_quantity
from tests.publish import format_markdown_table, publish_section

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def format_row(row):
    target = "" if row.target is None else f"{row.target:.3g}x"
    if not row.meets_target:
        target += " **missed**"
    job = f"{row.job} ({row.note})" if row.note else row.job
    return [
        job,
        format_quantity(row.value, row.unit),
        row.peer_name,
        format_quantity(row.peer_value, row.unit),
        f"{format_number(row.ratio)}x",
        target,
    ]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME", help=", ".join(NAMES))
parser.add_argument("--publish", action="store_true", help="write the tables into performance.md")
arguments = parser.parse_args()
meets_all_targets = True
for name in arguments.names:
    rows = list(importlib.import_module(f"tests.benchmarks.bench_{name}").run_benchmarks())
    table = format_markdown_table(
        ["Job", "rocreg", "Peer", "Peer's figure", "Peer / rocreg", "Target"], map(format_row, rows)
    )
    print(f"\n{name}\n\n{table}", flush=True)
    meets_all_targets &= all(row.meets_target for row in rows)
    if arguments.publish:
        publish_section("performance.md", name, table)
sys.exit(not meets_all_targets)
