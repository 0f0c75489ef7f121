"""Base classes of results, and the summary blocks and plots that models share."""
