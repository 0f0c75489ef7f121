"""ROC-GLM: binomial quasi-likelihood over cases and false-positive rates, without listing the table."""
