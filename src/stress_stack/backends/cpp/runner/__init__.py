"""Runs inside the sandbox, on Python 3.8 or later with the standard library alone."""
