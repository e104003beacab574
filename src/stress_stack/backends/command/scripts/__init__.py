"""What the recipe of an install runs, inside the sandbox."""
