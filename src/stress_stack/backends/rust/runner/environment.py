"""What the test runner and the recipe in `lock.py` must agree on about the environment."""

from pathlib import Path

ENVIRONMENT = Path("/opt/env")
PROFILE = {"CARGO_PROFILE_DEV_DEBUG": "0", "CARGO_PROFILE_TEST_DEBUG": "0"}
"""Cargo reuses the dependencies that the recipe compiled only if these are the same in each run."""
