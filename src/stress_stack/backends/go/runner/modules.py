"""Reads go.mod and go.work: which modules a folder's tests are in, and what builds them."""

from __future__ import annotations

import os
import posixpath
import re
from pathlib import Path

ENVIRONMENT = Path("/opt/env")
LOCKED = ENVIRONMENT / "locked"
"""The lock's go.mod, go.sum and go.work files, each at its path in the tree."""
_WORD = re.compile(r'//.*|"((?:[^"\\]|\\.)*)"|`([^`]*)`|([()]|(?:(?!//)[^\s()])+)')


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
        """The files that `go test ./...` would look at in each module."""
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
        """Overlay entries for the lock's go.mod and go.sum. An old commit has others, or none."""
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


def directives(content: bytes, verb: str) -> list[list[str]]:
    """The arguments of each directive with this verb, whether or not it is in a block."""
    found, block = [], ""
    for line in content.decode("utf-8-sig", errors="replace").splitlines():
        words = [word for word in map("".join, _WORD.findall(line)) if word]
        if words[1:] == ["("]:
            block = words[0]
        elif words == [")"]:
            block = ""
        elif words and block == verb:
            found.append(words)
        elif words[:1] == [verb] and not block and words[1:2] not in ([], ["("]):
            found.append(words[1:])
    return found


def directive(content: bytes, verb: str) -> str:
    """The first argument of the first directive with this verb; "" if there is none."""
    return next((words[0] for words in directives(content, verb)), "")


def used_folders(work: bytes, folder: str) -> list[str]:
    """The modules of the go.work in `folder`, as paths that start as `folder` does."""
    joined = (posixpath.normpath(posixpath.join(folder, use[0])) for use in directives(work, "use"))
    return ["" if path == "." else path for path in joined]
