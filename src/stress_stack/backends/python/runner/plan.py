"""The part of a request that a worker is told."""

from __future__ import annotations

from typing import TypedDict


class Plan(TypedDict):
    tree: str
    scratch: str
    python_path: str
    options: list[str]
    paths: list[str]
    named: list[str]
    tests: list[str] | None
    targets: list[str]
    cover: list[str]
    sources: list[str]
    days_ahead: int
    watchful: bool
    finished: list[str]
    """Tests that an earlier worker ran, or died in."""
    fatal: list[str]
    """Files that an earlier worker died in."""
    tripwires: list[str]
    """A random word for each tripwire that is still to be placed."""
