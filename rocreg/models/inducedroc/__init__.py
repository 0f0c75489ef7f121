"""`inducedroc`: the curves induced by a regression of the marker in each group."""
