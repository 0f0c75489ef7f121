"""Example studies with a sampling design. Every one is simulated: no row describes a real person."""

import numpy as np
import pandas as pd
from scipy import special

from rocreg.data.options import check_count
from rocreg.datasets.studies import build_simulated_frame, create_generator
from rocreg.limits import MAX_SIMULATED_UNITS


def lesions(n_patients: int = 120, *, seed: int = 0) -> pd.DataFrame:
    """Simulated imaging of one to five lesions per patient, so that a cluster may hold cases and controls.

    Parameters
    ----------
    n_patients : int, default 120
    seed : int, default 0

    Returns
    -------
    DataFrame
        ``patient``, ``D`` (1 for a malignant lesion), ``uptake``, ``diffusion`` (lower in cancer) and the
        reader's ``rating``, an ordered categorical. A patient's lesions are correlated in all three.

    Examples
    --------
    >>> from rocreg import datasets
    >>> datasets.lesions().patient.nunique()
    120
    """
    rng = create_generator(seed, n_patients=n_patients)
    patient = np.repeat(np.arange(n_patients), rng.integers(1, 6, n_patients))
    row_count = len(patient)
    is_case = rng.random(row_count) < special.expit(rng.normal(-0.5, 1.5, n_patients))[patient]
    uptake, diffusion, latent_rating = (
        0.7 * rng.normal(size=(3, n_patients))[:, patient]
        + 0.4 * rng.normal(size=row_count)
        + 0.6 * rng.normal(size=(3, row_count))
    )
    grades = ["benign", "probably benign", "equivocal", "suspicious", "malignant"]
    columns = {
        "patient": patient + 1,
        "D": is_case.astype(int),
        "uptake": np.exp(1 + 0.4 * (uptake + 1.4 * is_case)).round(1),
        "diffusion": (1.4 - 0.2 * (diffusion + 1.0 * is_case)).round(2),
        "rating": pd.cut(latent_rating + 1.6 * is_case, [-np.inf, -0.3, 0.5, 1.2, 2, np.inf], labels=grades),
    }
    return build_simulated_frame(columns, "three imaging readings of lesions within patients")


def multicentre(n_per_centre: int = 250, *, seed: int = 0) -> pd.DataFrame:
    """A simulated study at four centres, whose pooled curve overestimates one of its two markers.

    Parameters
    ----------
    n_per_centre : int, default 250
    seed : int, default 0

    Returns
    -------
    DataFrame
        ``centre``, ``D``, ``age``, ``assay`` and ``antigen``. Centres with more cases also read ``assay``
        higher; within a centre its true AUC is 0.71. That of ``antigen`` is 0.80 before values under its
        detection limit are recorded as 0.5, and about 5% of them are missing.

    Examples
    --------
    >>> from rocreg import datasets
    >>> datasets.multicentre().shape
    (1000, 5)
    """
    rng = create_generator(seed, n_per_centre=n_per_centre)
    centre = np.repeat(np.arange(4), n_per_centre)
    row_count = len(centre)
    is_case = rng.random(row_count) < np.array([0.12, 0.25, 0.4, 0.6])[centre]
    assay, antigen = np.sqrt(0.3) * rng.normal(size=row_count) + np.sqrt(0.7) * rng.normal(
        size=(2, row_count)
    )
    antigen = np.exp(antigen + 1.2 * is_case).clip(0.5).round(2)
    columns = {
        "centre": np.array(["A", "B", "C", "D"])[centre],
        "D": is_case.astype(int),
        "age": np.round(35 + 45 * rng.beta(2.5 + 0.5 * is_case, 2.5)).astype(int),
        "assay": (100 + 15 * (assay + 0.8 * is_case + 0.7 * centre)).round(1),
        "antigen": np.where(rng.random(row_count) < 0.05, np.nan, antigen),
    }
    return build_simulated_frame(columns, "two markers at four centres", rng)


def survey(n_strata: int = 15, n_per_cluster: int = 80, *, seed: int = 0) -> pd.DataFrame:
    """A simulated health survey with two clusters per stratum, which oversamples older people.

    Parameters
    ----------
    n_strata : int, default 15
    n_per_cluster : int, default 80
    seed : int, default 0

    Returns
    -------
    DataFrame
        ``stratum``, ``psu`` (1 or 2 within each stratum), ``weight``, ``D`` (1 for diabetes), ``age``,
        ``sex``, ``bmi`` and ``waist``. Both markers discriminate less well in the old, so an unweighted
        analysis understates the population's AUC.

    Examples
    --------
    >>> from rocreg import datasets
    >>> datasets.survey().groupby(["stratum", "psu"]).ngroups
    30
    """
    rng = create_generator(seed, n_strata=n_strata, n_per_cluster=n_per_cluster)
    check_count("n_strata * n_per_cluster", n_strata * n_per_cluster, 1, 5 * MAX_SIMULATED_UNITS)
    cluster = np.repeat(np.arange(2 * n_strata), n_per_cluster)
    row_count = len(cluster)
    is_old, is_male = rng.random((2, row_count)) < 0.5
    age = np.where(is_old, rng.integers(60, 85, row_count), rng.integers(20, 60, row_count))
    uniform = rng.random(row_count)
    is_case = uniform < special.expit(-1.7 + 0.03 * (age - 55) + rng.normal(0, 0.3, 2 * n_strata)[cluster])
    cluster_effect, cluster_slope = rng.normal(0, 0.25, (2, 2 * n_strata))[:, cluster]
    shift = is_case * (np.where(is_old, 0.5, 1.2) + cluster_slope)
    bmi, waist = cluster_effect + 0.85 * rng.normal(size=row_count) + 0.5 * rng.normal(size=(2, row_count))
    columns = {
        "stratum": cluster // 2 + 1,
        "psu": cluster % 2 + 1,
        "weight": (np.where(is_old, 2000, 8000) * np.exp(rng.normal(0, 0.3, row_count))).round(),
        "D": is_case.astype(int),
        "age": age,
        "sex": np.where(is_male, "Male", "Female"),
        "bmi": (27 * np.exp(0.17 * (bmi + 0.8 * shift))).round(1),
        "waist": (90 + 8 * is_male + 12 * (waist + 1.1 * shift)).round(1),
    }
    return build_simulated_frame(columns, "a stratified cluster survey of body size and diabetes")
