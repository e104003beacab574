"""Deciding which of a task's checks a solver is shown, and which are held back."""
