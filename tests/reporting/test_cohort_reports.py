"""`table` and `pool` on a censored cohort with several horizons."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import special

from rocreg import pool, roc, table


def simulate_cohort(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(400, 2)), columns=["y", "z"])
    data["time"], data["event"] = rng.exponential(size=400) / np.exp(data.y / 2), rng.integers(3, size=400)
    return data.assign(a=data.index % 2, b=data.index % 4 < 2)


DATA = [simulate_cohort(seed) for seed in range(2)]
FITS = [roc("Surv(time, event) ~ y + z", data, case=1, horizon=[0.5, 1]) for data in DATA]


def test_table_counts_the_cohort_at_the_last_horizon():
    counts = np.bincount(DATA[0].event[DATA[0].time <= 1])
    cells = table(FITS[0]).as_frame()["(1)"]
    labels = ["Counts at horizon", "Censored earlier", "Cases", "Competing events"]
    assert cells[labels].tolist() == ["1", str(counts[0]), str(counts[1]), f"{counts[2]} (controls)"]


def test_cutoff_table_has_each_subgroup_and_horizon():
    fit = FITS[0].update(by=["a", "b"], subset=DATA[0].index.to_numpy() >= 8)
    journal = table(fit, cutoffs={"y": 0}, prevalence="sample")
    frame, group = journal.as_frame(), DATA[0][8:].query("a == 1 and b")
    assert frame.index.names == ["Marker", "a", "b", "Horizon", "Cut-off"]
    assert frame.TP["y", "1", "True", "0.5", ">= 0"] == str(
        len(group.query("y >= 0 & event == 1 & time <= 0.5"))
    )
    assert "subset=<392 of 400 rows>" in " ".join(journal.as_text().split())


def test_concordance_is_pooled_as_logits():
    logits = [special.logit(fit.estimate_concordance().estimate) for fit in FITS]
    assert_allclose(pool(FITS).estimate_concordance().estimate, special.expit(np.mean(logits, axis=0)))


def test_pooled_auc_is_plotted_against_the_horizon():
    pooled = pool(FITS)
    lines = [line for line in pooled.plot_auc().get_lines() if list(line.get_xdata()) == [0.5, 1]]
    assert_allclose(np.ravel([line.get_ydata() for line in lines]), pooled.auc().estimate)
