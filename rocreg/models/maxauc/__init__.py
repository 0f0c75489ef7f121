"""`maxauc`: the linear combination of markers with the largest AUC."""
