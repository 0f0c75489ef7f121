"""`roc`: empirical ROC curves, pooled or covariate-adjusted."""
