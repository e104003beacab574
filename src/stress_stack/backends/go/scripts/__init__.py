"""Programs that run in the sandbox, on Python 3.8 or later, beside parts of the test runner."""
