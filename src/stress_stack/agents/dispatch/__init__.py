"""Sending a brief to a role. `dispatcher.py` is the entry point."""
