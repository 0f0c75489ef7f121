"""Functions of several results."""
