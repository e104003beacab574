"""Files that build and record a hunted function in the sandbox, on Python 3.8 or later."""
