"""AUC regression on case-control pairs, on arrays only."""
