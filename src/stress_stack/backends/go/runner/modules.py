"""Which modules a folder's tests are in, and which go.mod they are built by."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .directives import directive, directives, used_folders

ENVIRONMENT = Path("/opt/env")
LOCKED = ENVIRONMENT / "locked"
"""The lock's go.mod, go.sum and go.work files, each at its path in the tree."""


def content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


class Modules:
    def __init__(self, tree: Path, folder: Path) -> None:
        self.tree, self.folder = tree, folder
        self.work: Path | None = None
        self.roots = [folder]
        around = [path for path in (folder, *folder.parents) if path not in tree.parents]
        for place in around:
            used = [Path(path) for path in used_folders(content(place / "go.work"), str(place))]
            if inside := [path for path in used if folder in (path, *path.parents)]:
                self.work, self.roots = place / "go.work", inside
                break
        top = self.work.parent if self.work else folder
        self.is_vendored = (top / "vendor/modules.txt").is_file() and (
            self.work is not None or (folder / "go.mod").is_file()
        )

    def test_files(self) -> list[Path]:
        """Those that `go test ./...` would look at in each module."""
        found = []
        for root in self.roots:
            for parent, folders, names in os.walk(root):
                folders[:] = [
                    name
                    for name in folders
                    if not is_ignored(name) and not Path(parent, name, "go.mod").is_file()
                ]
                tests = (name for name in names if name.endswith("_test.go"))
                found += [Path(parent, name) for name in tests if not is_ignored(name)]
        return sorted(found)

    def stand_ins(self, scratch: Path) -> dict[str, str]:
        """The lock's files in place of the tree's: an old commit has other versions, or none."""
        locked = LOCKED / self.folder.relative_to(self.tree)
        own, pinned = content(self.folder / "go.mod"), content(locked / "go.mod")
        if self.work or self.is_vendored or not pinned:
            return {}
        if own and not directives(pinned, "require"):
            return {}
        if (name := directive(own, "module")) and name != directive(pinned, "module"):
            line = f"module {name}".encode()
            pinned = re.sub(rb"(?m)^\s*module\s*(\([^)]*\)|.*)", lambda _: line, pinned, count=1)
        replacements = {}
        for name, text in (("go.mod", pinned), ("go.sum", content(locked / "go.sum"))):
            if text != content(self.folder / name):
                (scratch / f"locked.{name}").write_bytes(text)
                replacements[str(self.folder / name)] = str(scratch / f"locked.{name}")
        return replacements


def is_ignored(name: str) -> bool:
    """Whether `./...` passes over a file or folder of this name."""
    return name in ("testdata", "vendor") or name.startswith((".", "_"))
