"""The gates: one file for each, and `step.py` for their order."""
