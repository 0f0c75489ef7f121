"""Which process runs a task, and where progress is shown."""

import contextlib
import io
import os
import time
from typing import override

import joblib
import pytest

from rocreg.inference.parallel import run_tasks


class Terminal(io.StringIO):
    @override
    def isatty(self):
        return True


def get_process_id(task):
    return task, os.getpid()


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_short_job_starts_no_workers(n_jobs):
    with joblib.parallel_config(n_jobs=2):
        assert run_tasks(get_process_id, range(20), n_jobs, "") == [(k, os.getpid()) for k in range(20)]


@pytest.mark.parametrize("backend", ["multiprocessing", "loky"])
def test_long_job_runs_in_order_on_the_active_backend(monkeypatch, backend):
    monkeypatch.setattr("rocreg.inference.parallel._MIN_PARALLEL_SECONDS", 0)
    with joblib.parallel_config(backend=backend, n_jobs=2):
        tasks, process_ids = zip(*run_tasks(get_process_id, range(40), None, ""), strict=True)
    assert tasks == tuple(range(40))
    assert os.getpid() not in process_ids[1:]


@pytest.mark.parametrize("stream_type", [Terminal, io.StringIO, type(None)])
def test_progress_appears_on_terminals_only(stream_type):
    with contextlib.redirect_stderr(stream_type()) as stream:
        assert run_tasks(time.sleep, [1.05, 0], None, "Bootstrap") == [None, None]
    assert (stream is not None and "Bootstrap" in stream.getvalue()) == (stream_type is Terminal)
