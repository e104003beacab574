"""Write tests from observed behaviour.

The half that runs in the sandbox is scripts/testgen_*.py.
"""
