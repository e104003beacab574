"""Scripts that run inside the sandbox, on Python 3.8 or later with no packages."""
