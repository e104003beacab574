"""Formatting and linting with ruff."""
