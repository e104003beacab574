"""What scripts import, call and extend."""
