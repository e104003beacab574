"""Merged pull requests and their issues, from GitHub or from a file."""
