"""Runs vitest, jest, mocha or `node --test` in the sandbox. The scripts need Node 18."""
