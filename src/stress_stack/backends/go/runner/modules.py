"""Reads go.mod and go.work: which modules a folder's tests are in, and what builds them."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

ENVIRONMENT = Path("/opt/env")
LOCKED = ENVIRONMENT / "locked"
"""The lock's go.mod, go.sum and go.work files, each at its path in the tree."""
SETTINGS = ENVIRONMENT / "settings.json"
_WORD = re.compile(r'//.*|"((?:[^"\\]|\\.)*)"|`([^`]*)`|([()]|(?:(?!//)[^\s()])+)')


def content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def read_settings() -> dict[str, Any]:
    """What the lock decided. Empty where there is no environment."""
    settings: dict[str, Any] = json.loads(content(SETTINGS) or b"{}")
    return settings


class Modules:
    def __init__(self, tree: Path, folder: Path, separate: Collection[str] = ()) -> None:
        """`separate` are the folders of modules that are each built by its own go.mod."""
        self.tree, self.folder = tree, folder
        self.work: Path | None = None
        self._separate = [tree / name for name in separate if (tree / name).is_dir()]
        self.roots = _inside(self._separate, folder)
        around = [path for path in (folder, *folder.parents) if path not in tree.parents]
        for place in () if self.roots else around:
            used = [Path(path) for path in used_folders(content(place / "go.work"), str(place))]
            if inside := _inside(used, folder):
                self.work, self.roots = place / "go.work", inside
                break
        self.roots = self.roots or [folder]

    @property
    def homes(self) -> list[Path]:
        """The folders that `go` is started in. Each has versions of its own."""
        return [self.folder] if self.work else self.roots

    def home_of(self, place: Path) -> Path:
        return next((path for path in (place, *place.parents) if path in self.homes), self.folder)

    def is_vendored(self, home: Path) -> bool:
        top = self.work.parent if self.work else home
        has_manifest = self.work is not None or (home / "go.mod").is_file()
        return has_manifest and (top / "vendor/modules.txt").is_file()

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
        return sorted(set(found))

    def stand_ins(self, scratch: Path) -> dict[str, str]:
        """Overlay entries for the lock's go.mod and go.sum. An old commit has others, or none."""
        replacements = {}
        for number, home in enumerate(() if self.work else sorted({*self.roots, *self._separate})):
            for name, text in self._locked_files(home).items():
                if text != content(home / name):
                    copy = scratch / f"locked.{number}.{name}"
                    copy.write_bytes(text)
                    replacements[str(home / name)] = str(copy)
        return replacements

    def _locked_files(self, home: Path) -> dict[str, bytes]:
        locked = LOCKED / home.relative_to(self.tree)
        own, pinned = content(home / "go.mod"), content(locked / "go.mod")
        if self.is_vendored(home) or not pinned or (own and not directives(pinned, "require")):
            return {}
        if (name := directive(own, "module")) and name != directive(pinned, "module"):
            line = f"module {name}".encode()
            pinned = re.sub(rb"(?m)^\s*module\s*(\([^)]*\)|.*)", lambda _: line, pinned, count=1)
        return {"go.mod": pinned, "go.sum": content(locked / "go.sum")}


def _inside(paths: list[Path], folder: Path) -> list[Path]:
    return [path for path in paths if folder in (path, *path.parents)]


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
