"""The merge gate, which judges a change by the rules of the branch that it is meant for."""
