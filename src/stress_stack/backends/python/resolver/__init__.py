"""What Python's files import, call and extend."""
