"""Writing tests from observed behaviour. The scripts named testgen_* are its sandboxed half."""
