"""Read options, the status, the marker, covariates and `at=` into an analysis sample."""
