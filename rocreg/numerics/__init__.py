"""Estimates, links, Newton's method, weighted distributions and regressions, on arrays only."""
