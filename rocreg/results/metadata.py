"""A result's description of itself, which is all that `table` and `pool` know of its model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from rocreg.curves.protocol import RateRange
from rocreg.data.covariate_space import CovariateDistribution
from rocreg.formula import Encoder
from rocreg.inference import EstimateWithCovariance
from rocreg.numerics.arrays import Floats


class DirectionInference(Protocol):
    """Inference for coefficients that are identified only up to a positive factor."""

    @property
    def direction(self) -> EstimateWithCovariance:
        """The coefficients (k,) before anchoring."""

    def convert_hypothesis(self, matrix: Floats, constants: Floats) -> Floats:
        """Convert `matrix (q, k) @ coefficients = constants (q,)` to a zero hypothesis on `direction`."""

    def format_anchor_warning(self, alpha: float) -> str:
        """Return an empty string if the anchor's sign is determined at `alpha`."""


class Anchor(NamedTuple):
    """The coefficient `name`, which is fixed at 1 or -1 so that the others are ratios to it."""

    name: str
    columns: Floats  # (n, k), the values that the coefficients multiply
    inference: DirectionInference


@dataclass(frozen=True)
class ModelMetadata:
    """The defaults describe a model with one whole curve and no coefficients."""

    function: str
    variant: str = ""  # distinguishes analyses of one function that cannot be pooled with each other

    coefficient_scale: str = ""  # what the coefficients act on
    encoders: Sequence[Encoder] = ()  # of the coefficients
    hidden_coefficient_count: int = 0  # leading coefficients that tables omit
    has_fixed_coefficient_scale: bool = True  # False if the scale is estimated from each data set
    curve_coefficient_scale: str = ""  # that of `curve_coefficients()`, if the fit has them
    anchor: Anchor | None = None

    covariates: dict[str, CovariateDistribution] = field(default_factory=dict)  # on which the AUC depends
    threshold_covariates: Sequence[str] = ()
    placement_methods: tuple[str, ...] = ()  # one per control model

    area_label: str = "AUC"
    fpr_range: RateRange = (0, 1)
    has_curve: bool = True
    curve_label: str = ""  # the legend entry of a single curve
    has_fitted_score: bool = False  # whether thresholds apply to a score estimated from each data set
    marker_column: str = ""  # the column that names the marker in tables, if there can be several
    ratio_measures: Sequence[str] = ()  # the measures of `accuracy()` that are not probabilities
    directions: Mapping[str, str] = field(default_factory=dict)  # by marker, if the fit has `accuracy()`
    missing_counts: Mapping[str, int] = field(default_factory=dict)  # by marker, beyond the dropped rows
