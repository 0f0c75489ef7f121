"""ROC analysis with R-style formulas."""

from rocreg.errors import FitError, InputError, RocregError, RocregWarning

# Lazy, so that parallel workers, which need the engines only, start without pandas and formulaic.
lazy from rocreg import datasets
lazy from rocreg import sklearn as sklearn  # not in __all__, because scikit-learn is optional
lazy from rocreg.models.aucreg.api import aucreg
lazy from rocreg.models.correctedroc.api import correctedroc
lazy from rocreg.models.inducedroc.api import inducedroc
lazy from rocreg.models.maxauc.api import maxauc
lazy from rocreg.models.planning.api import compute_power, compute_sample_size
lazy from rocreg.models.roc.api import roc
lazy from rocreg.models.rocglm.api import rocglm
lazy from rocreg.reporting.pool.api import pool
lazy from rocreg.reporting.table.api import table

__version__ = "0.2.0"

__all__ = [
    "FitError",
    "InputError",
    "RocregError",
    "RocregWarning",
    "aucreg",
    "compute_power",
    "compute_sample_size",
    "correctedroc",
    "datasets",
    "inducedroc",
    "maxauc",
    "pool",
    "roc",
    "rocglm",
    "table",
]
