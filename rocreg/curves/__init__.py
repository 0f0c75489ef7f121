"""Empirical and parametric ROC curves, with their areas, thresholds and comparisons."""
