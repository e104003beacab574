"""Go's build cache: `xx/ID-a` names an action's output, which is in `yy/DIGEST-d`."""

# A cache has thousands of files, and pathlib would take most of the time.
# ruff: noqa: PTH103, PTH112, PTH123, PTH208, PTH211
from __future__ import annotations

import os
from contextlib import suppress


class BuildCache:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._made: set[str] = set()

    def path(self, name: str) -> str:
        return f"{self.folder}/{name[:2]}/{name}"

    def names(self) -> list[str]:
        parts = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        return [
            name for part in parts if len(part) == 2 for name in os.listdir(f"{self.folder}/{part}")
        ]

    def read(self, name: str, size: int = -1) -> bytes:
        try:
            with open(self.path(name), "rb") as file:
                return file.read(size)
        except OSError:
            return b""

    def output_of(self, action: str) -> str:
        """Its name; "" if the action is not cached."""
        fields = self.read(action).split()
        return f"{fields[2].decode()}-d" if len(fields) > 2 else ""

    def write(self, name: str, content: bytes) -> None:
        with suppress(FileExistsError), open(self._place(name), "xb") as file:
            file.write(content)

    def link(self, name: str, target: str) -> None:
        with suppress(FileExistsError):
            os.symlink(target, self._place(name))

    def borrow(self, other: BuildCache) -> None:
        """Go must be able to write to its cache, and `other` is read-only."""
        for name in other.names():
            if name.endswith("-a"):
                self.write(name, other.read(name))
            else:
                self.link(name, other.path(name))

    def _place(self, name: str) -> str:
        if name[:2] not in self._made:
            os.makedirs(f"{self.folder}/{name[:2]}", exist_ok=True)
            self._made.add(name[:2])
        return self.path(name)
