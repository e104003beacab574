"""Keeps what a package's build writes in the build cache, keyed by what it was made from."""

from __future__ import annotations

import io
import os
import tarfile
from pathlib import Path
from typing import Callable

from stress_stack.runners.session import Session

from .packages import Package, files_in


class BuildOutputs:
    def __init__(self, session: Session, packages: list[Package], package: Package) -> None:
        self._tree, self._cache = Path(session.tree), session.cache
        self._variables = repr(sorted(session.request.variables.items()))
        self._day = str(session.request.days_ahead)
        self._packages, self._package = packages, package

    def make(self, steps: list[str], build: Callable[[], None]) -> None:
        """Call `build`, unless its outputs are in the cache."""
        if not self._cache.enabled:
            return build()
        key = self._key(steps)
        if stored := self._cache.get(key):
            return self._unpack(stored)
        before = self._stamps()
        build()
        after = self._stamps()
        if after.keys() >= before.keys():  # An archive can't say that a file was removed.
            written = [path for path in after if after[path] != before.get(path)]
            self._cache.write(key, self._packed(written))
        return None

    def _key(self, steps: list[str]) -> str:
        """Of every file, except those of the packages that this one has no way to reach."""
        files: dict[Path, list[Path]] = {package.folder: [] for package in self._packages}
        for path in files_in(self._tree):
            home = next((folder for folder in path.parents if folder in files), self._tree)
            files.setdefault(home, []).append(path)
        own = self._package.folder
        reached = {folder for folder in files if own in (folder, *folder.parents)}
        pending, read = sorted(reached), {}
        while pending:
            contents = {path: _content(path) for path in files[pending.pop()]}
            read.update({path: self._cache.key(content) for path, content in contents.items()})
            for other in self._packages:
                if other.folder not in reached and any(_names(other, c) for c in contents.values()):
                    reached.add(other.folder)
                    # The top names all its members, but lends only its own settings and scripts.
                    pending += [] if other.folder in own.parents else [other.folder]
        above = (path for folder in own.parents for path in files.get(folder, ()))
        read.update({path: self._cache.key(_content(path)) for path in above})
        entries = (f"{path.relative_to(self._tree)} {read[path]}" for path in sorted(read))
        place = str(own.relative_to(self._tree))
        return self._cache.key(place, self._variables, self._day, *steps, *entries)

    def _stamps(self) -> dict[Path, int]:
        return {path: path.lstat().st_ctime_ns for path in files_in(self._tree)}

    def _packed(self, paths: list[Path]) -> bytes:
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
            for path in filter(Path.is_file, paths):
                archive.add(path, str(path.relative_to(self._tree)))
        return buffer.getvalue()

    def _unpack(self, stored: str) -> None:
        """The files get the present time, since some tests check that a build is not stale."""
        with tarfile.open(stored) as archive:
            for member in archive:
                path, content = self._tree / member.name, archive.extractfile(member)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read() if content else b"")
                path.chmod(member.mode)


def _content(path: Path) -> bytes:
    if path.is_symlink():
        return os.fsencode(os.readlink(path))
    return path.read_bytes() if path.is_file() else b""


def _names(package: Package, content: bytes) -> bool:
    """Whether a file mentions the package, by its name or by a path."""
    marks = (package.name or "\0", f"../{package.folder.name}")
    return any(os.fsencode(mark) in content for mark in marks)
