"""One study that suits every function, and the default call of each job on it."""

import numpy as np
import pandas as pd

import rocreg

DEFAULT_CALLS = {
    "roc": 'roc("D ~ y1 + y2", df)',
    "cohort": 'roc("Surv(years, event) ~ y1 + y2", df, horizon=[3, 5, 7])',
    "rocglm": 'rocglm("y1 ~ age + sex", df)',
    "aucreg": 'aucreg("y1 ~ age + sex", df)',
    "inducedroc": 'inducedroc("y1 ~ age + sex", df)',
    "correctedroc": 'correctedroc("D ~ cbind(y1, y2, y3)", df)',
    "maxauc": 'maxauc("D ~ y1 + y2", df)',
}


def simulate_study(row_count):
    """Three replicates of a positive marker, with a rating and a censored version; 30% are cases.

    The cases are those with an event within five years. `verified` is `D` where it was verified.
    """
    rng = np.random.default_rng(row_count)
    is_case, is_male, age = (
        rng.random(row_count) < 0.3,
        rng.random(row_count) < 0.5,
        rng.uniform(30, 80, row_count),
    )
    true_values = 12 + 0.03 * age + 0.4 * is_male + is_case * (0.3 + age / 60) + rng.normal(size=row_count)
    replicates = {f"y{k}": true_values + rng.normal(0, 0.7, row_count) for k in (1, 2, 3)}
    study = pd.DataFrame(
        {
            "D": is_case,
            "age": age,
            "sex": pd.Categorical.from_codes(is_male.astype("int8"), ["F", "M"]),
            **replicates,
            "rating": np.digitize(replicates["y1"], [13, 14, 15, 16]).astype("int8"),
            "censored": np.maximum(replicates["y1"], 13),
            "id": np.arange(row_count) // 5,
            "w": rng.uniform(0.5, 2, row_count),
        }
    )
    event_time = np.where(is_case, rng.uniform(0, 5, row_count), rng.uniform(5, 30, row_count))
    censoring_time = rng.exponential(15, row_count)
    is_verified = rng.random(row_count) < np.where(study.y1 > 15, 0.9, 0.4)
    return study.assign(
        years=np.minimum(event_time, censoring_time),
        event=event_time <= censoring_time,
        verified=np.where(is_verified, is_case, np.nan),
    )


def build_namespace(row_count):
    """Return rocreg's public names, and a study of `row_count` rows as `df`."""
    return {name: getattr(rocreg, name) for name in rocreg.__all__} | {"df": simulate_study(row_count)}
