"""Bootstraps and simulation studies give the same numbers on a Dask cluster as in one process."""

import joblib
import pytest
from pandas.testing import assert_frame_equal

import rocreg
from tests.studies import cells_aucreg
from tests.studies.calibration import run_cell

distributed = pytest.importorskip("distributed")

BOOTSTRAPS = {
    "roc": ("D ~ score + Y1", lambda fit: fit.compare()),
    "rocglm": ("score ~ age + sex", lambda fit: fit.tidy()),
    "aucreg": ("score ~ age + sex", lambda fit: fit.tidy()),
    "inducedroc": ("score ~ age + sex", lambda fit: fit.tidy()),
    "correctedroc": ("D ~ cbind(Y1, I(Y2 / 4))", lambda fit: fit.auc()),
    "maxauc": ("D ~ Y1 + Y2", lambda fit: fit.tidy().assign(validated=fit.auc().estimate[0])),
}


@pytest.fixture(scope="module")
def client():
    """Workers are processes, so that every task is pickled."""
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its HTTP server starts regardless
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def run_on_cluster(client, run_job):
    with distributed.get_task_stream(client) as stream, joblib.parallel_config(backend="dask", n_jobs=-1):
        result = run_job()
    assert stream.data, "No task reached a worker"
    return result


@pytest.mark.parametrize("name", BOOTSTRAPS)
def test_bootstrap_matches_serial_result(client, screening, name, monkeypatch):
    monkeypatch.setattr("rocreg.inference.parallel._MIN_PARALLEL_SECONDS", 0)
    formula, get_table = BOOTSTRAPS[name]
    n_boot = 9000 if name == "roc" else 110  # several batches, which are larger for integer counts

    def run_job():
        return get_table(getattr(rocreg, name)(formula, screening, se="bootstrap", n_boot=n_boot, seed=5))

    assert_frame_equal(run_on_cluster(client, run_job), run_job(), rtol=1e-10, atol=0)


def test_calibration_cell_matches_serial_result(client):
    def run_job():
        return run_cell(cells_aucreg.CELLS[0], 60, None)

    description, error_count = run_on_cluster(client, run_job)
    assert (description, error_count) == run_job()
    assert "AUC" in description
