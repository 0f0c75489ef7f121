"""Sample size and power for the default tests and intervals of `roc`."""
