"""The gates: one file for each, and `run_gates.py` one folder up for their order."""
