"""What every language's kit shares. It runs in the sandbox, on Python 3.8 or later alone."""
