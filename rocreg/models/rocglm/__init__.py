"""`rocglm`: regression of the ROC curve on covariates."""
