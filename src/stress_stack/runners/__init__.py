"""What all test runners share. It runs in the sandbox, on Python 3.8's standard library."""
