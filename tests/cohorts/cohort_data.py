"""A small cohort whose values are exact in R and in Python, for `reference_values.R`."""

import numpy as np
import pandas as pd


def build_cohort(row_count=240):
    """Return tied times, the events 1 and 2, and censoring that depends on the markers `y` and `z`."""
    index = np.arange(1, row_count + 1)
    first, second, third, fourth, fifth = (index * step % 241 / 241 for step in (37, 59, 101, 149, 173))
    y, age = np.floor(40 * first) / 10, 40 + np.floor(40 * second)
    event_time = np.ceil(30 * third * (4.5 - y) * 60 / age) / 10 + 0.1
    censoring_time = np.ceil(40 * fourth * (1 + 0.5 * y)) / 10 + 0.1
    return pd.DataFrame(
        {
            "time": np.minimum(event_time, censoring_time).round(1),
            "status": np.where(event_time <= censoring_time, 1 + (fifth < 0.25), 0),
            "y": y,
            "z": y + index * 83 % 241 / 60,
            "age": age,
            "sex": np.where(index % 3 == 0, "f", "m"),
            "centre": index % 20,
            "w": 1 + index % 4 / 2,
            "n": 1 + index % 3,
        }
    )
