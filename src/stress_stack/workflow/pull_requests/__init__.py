"""A branch's pull request on GitHub."""
