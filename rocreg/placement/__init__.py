"""Control models: their placement methods, their default terms, and their checks."""
