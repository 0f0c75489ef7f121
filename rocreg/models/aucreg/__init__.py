"""`aucreg`: regression of the AUC on covariates."""
