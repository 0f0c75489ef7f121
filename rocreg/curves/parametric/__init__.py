"""Curves of the form link(ROC(t)) = coefficients @ baseline(t)."""
