"""The estimated transformation of the measurements, on arrays only."""
