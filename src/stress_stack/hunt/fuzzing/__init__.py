"""Coverage-guided fuzzing: what the engine starts from, one round of it, and what it keeps."""
