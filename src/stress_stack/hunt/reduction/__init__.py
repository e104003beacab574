"""Make a failing input smaller, while it fails in the same way.

Code outside this package uses only `reducer`, the values in `search`, and `command`.
"""
