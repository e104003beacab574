"""Where tasks come from: one file for each source, and `registry.py` to list them."""
