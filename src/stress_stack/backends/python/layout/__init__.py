"""Where a tree keeps its code and its tests."""
