"""A simulated study in which the marker is measured several times."""

import numpy as np
import pandas as pd

from rocreg.datasets.studies import build_simulated_frame, initialize_case_control


def replicates(
    n_cases: int = 150, n_controls: int = 300, *, long: bool = False, seed: int = 0
) -> pd.DataFrame:
    """A simulated case-control study with up to three measurements of one marker.

    Parameters
    ----------
    n_cases, n_controls : int
    long : bool, default False
        One row per measurement, with the columns ``id``, ``D``, ``visit`` and ``y``.
    seed : int

    Returns
    -------
    DataFrame
        ``id``, ``D`` (1 for cases) and the measurements ``y1``, ``y2`` and ``y3``; a fifth of the subjects
        lack the third. True values have an SD of 10 and means of 115 in cases and 100 in controls, and the
        error has an SD of 10. So the ICC is 0.5, and the AUC is 0.773 for one measurement and 0.856 without
        error.

    Examples
    --------
    >>> from rocreg import datasets
    >>> list(datasets.replicates().columns)
    ['id', 'D', 'y1', 'y2', 'y3']
    """
    rng, status = initialize_case_control(n_cases, n_controls, seed)
    subject_count = len(status)
    values = (rng.normal(100 + 15 * status, 10) + rng.normal(0, 10, (3, subject_count))).round(1)
    values[2, rng.random(subject_count) < 0.2] = np.nan
    columns: dict[str, object] = {"id": np.arange(1, subject_count + 1), "D": status}
    if long:
        subject, visit = np.nonzero(~np.isnan(values.T))
        columns = {"id": subject + 1, "D": status[subject], "visit": visit + 1, "y": values[visit, subject]}
    else:
        columns |= {f"y{visit}": column for visit, column in enumerate(values, 1)}
    return build_simulated_frame(columns, "replicate measurements of a marker in cases and controls")
