"""These run in the sandbox, on the target's Python, which may be 3.8.

Each replay of a failure starts them anew, so they avoid slow imports such as `typing`.
"""


class SetUpError(Exception):
    """The build failed, or the spec names a function or an exception that is not there."""
