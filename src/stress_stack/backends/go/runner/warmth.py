"""What goes from one validation run to the next. Each is named by all that went into it."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from stress_stack.runners.cache import Cache
from stress_stack.runners.session import Session

from .build_cache import BuildCache
from .modules import LOCKED, Modules
from .toolchain import SETTINGS, Toolchain

# Go also caches what it read in each folder, by the files' times, which are not to be trusted.
_ARCHIVE = b"!<arch>\n"
# Binaries stay in the store for good, and the tree is read whole to name them.
_MOST_BINARY_BYTES = 12 * 2**20
_MOST_TREE_BYTES = 20 * 2**20


class Warmth:
    """Compiled packages. The kit's cache can't be listed, so each build adds a numbered list."""

    def __init__(self, cache: Cache, build: BuildCache) -> None:
        self._cache, self._build = cache, build
        self._lists = 0
        while listed := cache.read(self._list_key()):
            self._lists += 1
            for action, (entry, output) in json.loads(listed).items():
                if path := cache.get(cache.key("go", output)):
                    build.write(action, entry.encode())
                    build.link(output, path)
        self._known = set(build.names()) if cache.enabled else set()

    def keep(self) -> None:
        """What was compiled since the last call."""
        cache, build = self._cache, self._build
        if not cache.enabled:
            return
        new = set(build.names()) - self._known
        self._known |= new
        listed = {}
        for action in sorted(name for name in new if name.endswith("-a")):
            output = build.output_of(action)
            if build.read(output, len(_ARCHIVE)) == _ARCHIVE:
                cache.put(cache.key("go", output), build.path(output))
                listed[action] = (build.read(action).decode(), output)
        if listed:
            cache.write(self._list_key(), json.dumps(listed).encode())
            self._lists += 1

    def _list_key(self) -> str:
        return self._cache.key("go list", str(self._lists))


class Binaries:
    """Linked tests of a small project. Most runs repeat a tree, and linking is most of a run."""

    def __init__(self, session: Session, modules: Modules, toolchain: Toolchain) -> None:
        request, self._cache = session.request, session.cache
        self._room, self._key = _MOST_BINARY_BYTES, ""
        if not self._cache.enabled or request.cover or request.restores:
            return
        files = [*_files(modules.tree), *_files(LOCKED), SETTINGS, toolchain.goroot / "VERSION"]
        files = [file for file in files if file.is_file()]
        if sum(file.stat().st_size for file in files) <= _MOST_TREE_BYTES:
            settings = json.dumps([request.folder, request.options, request.variables])
            contents = (part for file in files for part in (str(file), file.read_bytes()))
            hooks = (Path(copy).read_bytes() for copy in toolchain.library.values())
            self._key = self._cache.key(settings, *hooks, *contents)

    def restore(self, package: str, binary: Path) -> bool:
        stored = self._key and self._cache.get(self._cache.key(self._key, package))
        if stored:
            shutil.copyfile(stored, binary)
            binary.chmod(0o755)
            self._room -= binary.stat().st_size
        return bool(stored)

    def keep(self, package: str, binary: Path) -> None:
        if self._key and binary.exists():
            self._room -= binary.stat().st_size
            if self._room >= 0:
                self._cache.put(self._cache.key(self._key, package), str(binary))


def _files(top: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(top):
        folders.sort()
        yield from (Path(parent, name) for name in sorted(names))
