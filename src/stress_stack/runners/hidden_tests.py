"""Blanks the files that hold tests while those run, so that no solution can read the answers.

Reading such a file is no offence, since tracebacks and linters do it. It only gains nothing.
"""

# Importing pathlib and contextlib would be a large part of the runner's start-up time.
# ruff: noqa: PTH123
from __future__ import annotations

import os
import stat

from .workspace import Workspace

EMBEDDED = "the project's code embeds a file of tests"
"""The alteration for a compiler's reading, which happens while the files can't be blank."""
_SPACES = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


def blank(text: bytes) -> bytes:
    """It keeps its size and its lines. No language parses it, so running it can't pass a test."""
    return text.translate(_SPACES).replace(b" ", b"=", 1)


class HiddenTests:
    """The files are blank within a `with` block. Nothing may be built in one."""

    def __init__(self, workspace: Workspace, paths: list[str]) -> None:
        self._workspace = workspace
        self.texts = {path: text for path in paths if (text := self._read(path))}
        """What each file really holds, by its path from the tree's root."""

    def __enter__(self) -> None:
        for path, text in self.texts.items():
            self._exchange(path, text, blank(text))

    def __exit__(self, *_: object) -> None:
        self.reveal()

    def reveal(self) -> None:
        for path, text in self.texts.items():
            self._exchange(path, blank(text), text)

    def _read(self, path: str) -> bytes:
        place = f"{self._workspace.tree}/{path}"
        try:
            if not stat.S_ISREG(os.lstat(place).st_mode):
                return b""
            with open(place, "rb") as file:
                return file.read()
        except OSError:
            return b""

    def _exchange(self, path: str, old: bytes, new: bytes) -> None:
        """A file that something else has written to is left, to be reported as rewritten."""
        if self._read(path) == old:
            self._workspace.overwrite(path, new)
