"""One package for each model function. Each `__init__.py` imports nothing, so that workers need no pandas."""
