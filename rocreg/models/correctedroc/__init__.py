"""`correctedroc`: the ROC curve corrected for measurement error."""
