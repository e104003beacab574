"""The `lessons` commands. `agents/lessons.py` has the stored format, and what briefs read."""
