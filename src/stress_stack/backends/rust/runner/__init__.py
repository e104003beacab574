"""Builds and runs Rust tests inside the sandbox. Python 3.8 or later, and no packages."""
