"""Open a target, lock and build its environment, and run a tree's tests in that."""
