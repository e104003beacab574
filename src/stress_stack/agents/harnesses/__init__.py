"""Harnesses are agents' command lines: how to start each, and how to read its output."""
