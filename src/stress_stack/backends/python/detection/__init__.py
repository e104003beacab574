"""What a repository declares, read without running any of it."""
