"""What is known about a target's code: its graph, coverage and index, and the optional stages."""
