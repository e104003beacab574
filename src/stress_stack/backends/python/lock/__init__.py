"""Pin a Python project's dependencies with uv, and build its project layer, in the sandbox."""
