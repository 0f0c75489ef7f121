"""Run independent tasks through joblib, with a progress bar after one second."""

import sys
from collections.abc import Callable, Sequence
from itertools import batched
from time import perf_counter

lazy from joblib import Parallel, delayed, effective_n_jobs
lazy from tqdm import tqdm

_MIN_PARALLEL_SECONDS = 1.0  # about the start-up time of worker processes
_TASKS_PER_WORKER = 8  # between two updates of the progress bar


def run_tasks[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int | None, label: str
) -> list[Result]:
    """Return `function(task)` for each of `tasks`, in order; `label` is the progress bar's.

    Only a long job uses `n_jobs` workers of joblib's active back end.
    """
    results: list[Result] = []
    start, worker_count = perf_counter(), effective_n_jobs(n_jobs)
    with tqdm(
        desc=label,
        total=len(tasks),
        delay=1,
        leave=False,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        disable=sys.stderr is None or not sys.stderr.isatty(),
    ) as progress:
        for task in tasks:
            results.append(function(task))
            progress.update()
            # A projection from the first tenth of the limit is not dominated by one slow first call.
            elapsed = perf_counter() - start
            projected = elapsed * min(len(tasks) / len(results), 10)
            if worker_count > 1 and len(results) < len(tasks) and projected > _MIN_PARALLEL_SECONDS:
                break
        else:
            return results
        with Parallel(n_jobs=n_jobs) as parallel:
            for batch in batched(tasks[len(results) :], _TASKS_PER_WORKER * worker_count, strict=False):
                results += parallel(delayed(function)(task) for task in batch)
                progress.update(len(batch))
    return results
