"""The induced ROC curve: a regression of the marker in each group, and what follows from the two."""
