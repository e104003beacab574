"""Pinning dependencies and building the project layer, through the sandbox."""
