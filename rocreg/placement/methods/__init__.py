"""The registry of placement methods. A new method is a module with a `PlacementMethod`, listed here."""

from rocreg.numerics.arrays import Floats
from rocreg.placement.methods.ordinal import ORDINAL
from rocreg.placement.methods.protocol import (
    ControlSample,
    CovariateProfile,
    FittedControlModel,
    PlacementMethod,
    PlacementValues,
)
from rocreg.placement.methods.quantile import QUANTILE
from rocreg.placement.methods.residual import LINEAR, NORMAL
from rocreg.placement.methods.scores import SCORES
from rocreg.placement.methods.stratified import STRATIFIED

PLACEMENT_METHODS = {
    method.name: method for method in (SCORES, STRATIFIED, LINEAR, NORMAL, ORDINAL, QUANTILE)
}


def fit_control_model(controls: ControlSample, weights: Floats) -> FittedControlModel:
    """Fit the placement method of `controls`, given their row `weights` (n,)."""
    return PLACEMENT_METHODS[controls.method].fit(controls, weights)


__all__ = [
    "LINEAR",
    "ORDINAL",
    "PLACEMENT_METHODS",
    "SCORES",
    "STRATIFIED",
    "ControlSample",
    "CovariateProfile",
    "FittedControlModel",
    "PlacementMethod",
    "PlacementValues",
    "fit_control_model",
]
