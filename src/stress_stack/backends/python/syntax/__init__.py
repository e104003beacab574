"""Python's dialect for the syntax engine."""
