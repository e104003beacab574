"""The Rust test runner. It runs in the sandbox, with only Python 3.8's standard library."""
