"""Measurement and formatting. Each `bench_NAME.py` has `run_benchmarks()`, which yields `BenchmarkRow`s."""

import time
import tracemalloc
from dataclasses import dataclass


@dataclass(frozen=True)
class BenchmarkRow:
    """One job's `value` and a peer's, from the same run. `target` is the minimum `peer_value / value`."""

    job: str
    value: float
    peer_name: str
    peer_value: float
    target: float | None = None
    unit: str = "s"
    note: str = ""

    @property
    def ratio(self):
        return self.peer_value / self.value

    @property
    def meets_target(self):
        return self.target is None or self.ratio >= self.target


def measure_seconds(job, budget_seconds=1.5, max_repeats=30):
    """Return the median wall time of `job`, repeated for about `budget_seconds`."""
    times = []
    while len(times) < max_repeats and sum(times) < budget_seconds:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return sorted(times)[(len(times) - 1) // 2]


def measure_interleaved(job, peer, round_count=7):
    """Return the times of `job` and `peer` in the round with the median ratio, since CPU speed drifts."""
    pairs = [(measure_seconds(job, 0.2), measure_seconds(peer, 0.2)) for _ in range(round_count)]
    return sorted(pairs, key=lambda pair: pair[1] / pair[0])[round_count // 2]


def measure_peak_megabytes(job):
    """Return the peak memory allocated by `job`."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def format_number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def format_quantity(value, unit):
    return (
        f"{format_number(value * 1000)} ms" if unit == "s" and value < 1 else f"{format_number(value)} {unit}"
    )
