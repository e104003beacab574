"""The suffixes of C and C++ files, and a tree's files as text, as code and as digests."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path

UNITS = (".c", ".cc", ".cpp", ".cxx", ".c++")
"""The suffixes of files that are compiled, and not included."""
SUFFIXES = (*UNITS, ".h", ".hh", ".hpp", ".hxx", ".h++", ".inl", ".ipp", ".tpp")


_NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]*|[^'\\\n])'""",
    re.DOTALL,
)


class SourceFiles:
    """Reads each file once, so make a new one after anything has changed the tree."""

    def __init__(self, tree: str) -> None:
        self.tree = tree
        self.paths = sorted(files_under(tree))
        self.by_name: dict[str, list[str]] = {}
        for path in self.paths:
            self.by_name.setdefault(base_name(path), []).append(path)
        self._digests: dict[str, str] = {}
        self._texts: dict[str, str] = {}

    def digest(self, path: str) -> str:
        if path not in self._digests:
            self._digests[path] = blake2b(_bytes(path), digest_size=16).hexdigest()
        return self._digests[path]

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = _bytes(path).decode(errors="replace")
        return self._texts[path]

    def code(self, path: str) -> str:
        """Its text without comments and literals. No line moves."""
        return _NOT_CODE.sub(lambda found: " " + "\n" * found[0].count("\n"), self.text(path))

    def from_root(self, path: str) -> str:
        """The path from the tree's root, or "" for a path outside the tree."""
        path = os.path.normpath(path)
        return path[len(self.tree) + 1 :] if path.startswith(f"{self.tree}/") else ""


def files_under(folder: str) -> Iterator[str]:
    """Links to folders count as files."""
    for entry in os.scandir(folder):
        if entry.name == ".git":
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from files_under(entry.path)
        else:
            yield entry.path


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _bytes(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b"\0"
