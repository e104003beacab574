"""Parsing Python and reading its trees, for the dialect, the resolver and the scaffold."""
