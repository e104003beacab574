"""Read what a Python repository declares, without running any of it."""
