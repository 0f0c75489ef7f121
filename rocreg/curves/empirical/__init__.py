"""Empirical ROC curves, pooled or covariate-adjusted. The classes exported here need no pandas."""

from rocreg.curves.empirical.adjusted import AdjustedCurve, AdjustedSource
from rocreg.curves.empirical.curve import EmpiricalCurve
from rocreg.curves.empirical.pooled import PooledCurve, PooledSource

__all__ = ["AdjustedCurve", "AdjustedSource", "EmpiricalCurve", "PooledCurve", "PooledSource"]
