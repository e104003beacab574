"""Reading and editing Go."""
