"""The covariate-specific AUCs of a fitted AUC regression."""

import numpy as np
import pandas as pd

from rocreg.curves.tables import format_profiles
from rocreg.errors import FitError
from rocreg.inference import EstimateWithCovariance
from rocreg.inference.intervals import LinkScaleInterval
from rocreg.numerics.arrays import Floats
from rocreg.numerics.links import IDENTITY, LOGIT, Link


def estimate_aucs(
    rows: pd.DataFrame, covariates: Floats, coefficients: EstimateWithCovariance, link: Link
) -> LinkScaleInterval:
    """Return the AUCs (m,) at `covariates` (m, j), which `rows` identify. A pair's differences are zero."""
    design = np.zeros((len(rows), len(coefficients.value)))
    design[:, 0], design[:, 1 : 1 + covariates.shape[1]] = 1, covariates
    eta = design @ coefficients.value
    if link is IDENTITY and (is_outside := (eta < 0) | (eta > 1)).any():
        raise FitError(
            f"The identity link gives an AUC outside [0, 1]{format_profiles(rows[is_outside])}. "
            "Use link='logit'."
        )
    areas = coefficients.apply_delta_method(link.inverse(eta), link.density(eta)[:, None] * design)
    return LinkScaleInterval(areas, LOGIT if link is IDENTITY else link)
