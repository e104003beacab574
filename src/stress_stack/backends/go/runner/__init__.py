"""The Go test runner. It runs in the sandbox, on Python 3.8 or later, with no packages."""
