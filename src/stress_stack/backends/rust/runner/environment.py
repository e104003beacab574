"""What the test runner and the recipe in `recipe.py` must agree on about the environment."""

from pathlib import Path

ENVIRONMENT = Path("/opt/env")
LEFT_OUT = "left-out.json"
"""If members could not be resolved: the manifests of the workspace and of the members that are
kept, and the reason for each other one."""
PROFILE = {"CARGO_PROFILE_DEV_DEBUG": "0", "CARGO_PROFILE_TEST_DEBUG": "0"}
"""Cargo reuses the dependencies that the recipe compiled only if these are the same in each run."""
