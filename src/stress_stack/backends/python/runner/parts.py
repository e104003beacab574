"""Divides a workspace's suite among its members, each of which gets a pytest of its own.

Members have their own settings, and often each has a package named `tests`.
"""

# Importing pathlib would be a large part of the runner's start-up time.
# ruff: noqa: PTH112, PTH118
from __future__ import annotations

import os

from stress_stack.runners.request import Request

BUILD = "TEST_BUILD"
"""The variable that holds a shell command which makes files for all of the tests."""
DJANGO_COMMAND = "DJANGO_TEST_COMMAND"
"""The variable that holds a Django project's own test command. It is not for the members."""
MEMBERS = "TEST_MEMBERS"
"""The variable that lists the members' folders, from the project's own, with colons between."""


class Part:
    """What one pytest runs. Its paths are from the tree's root."""

    def __init__(self, member: str, paths: list[str], others: list[str]) -> None:
        self.member = member
        """The folder that it runs in; "" for the project's own."""
        self.paths = paths
        self.others = others
        self.is_whole = False


def suite_parts(request: Request, tree: str) -> list[Part]:
    listed = filter(None, request.variables.get(MEMBERS, "").split(":"))
    folders = (os.path.normpath(os.path.join(request.folder, name)) for name in listed)
    members = sorted({f for f in folders if f[0] not in "./" and os.path.isdir(f"{tree}/{f}")})
    parts = []
    for member in ["", *members]:
        inner = [other for other in members if other != member and _within(other, member)]
        paths = [
            path
            for path in request.paths
            if _within(path, member) and not any(_within(path, other) for other in inner)
        ]
        if member and any(_within(member, path) for path in request.paths or [""]):
            paths = [member]
        if paths or not request.paths:
            parts.append(Part(member, paths, inner))
    parts[0].is_whole = len(parts) == 1
    return parts


def _within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")
