"""Keys for a command's results, which hold for as long as all that it read is the same."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from pathlib import Path

from stress_stack.runners.request import RunnerError
from stress_stack.runners.session import Session

from .cmake import LOCK
from .source_files import SourceFiles, base_name

_TOOLS = ("cmake", "ctest", "ninja", "gcc", "g++")


class CommandCache:
    """One command's entries in the build cache.

    Which files a command reads is known only after it has run. So each list of files that it has
    ever read is stored, and gives one key to try with those files' present content.
    """

    def __init__(self, session: Session, sources: SourceFiles, *command: str) -> None:
        self._cache, self._sources = session.cache, sources
        self._command = self._cache.key(toolchain_key(session.variables["PATH"]), *command)

    def recall(self) -> Iterator[tuple[str, list[str]]]:
        """Each key under which the result may be, with the files that it was made from."""
        for number in count():
            listed = self._cache.read(self._cache.key(self._command, str(number)))
            if listed is None:
                return
            reads = json.loads(listed)
            yield self._key(reads), reads

    def learn(self, reads: list[str]) -> str:
        """Stores this list of files, and returns the key to keep the result under."""
        known = [listed for _, listed in self.recall()]
        if reads not in known:
            slot = self._cache.key(self._command, str(len(known)))
            self._cache.write(slot, json.dumps(reads).encode())
        return self._key(reads)

    def _key(self, reads: list[str]) -> str:
        # A new file of the same name may come earlier on the search path.
        named = self._sources.by_name
        namesakes = [other for path in reads for other in named.get(base_name(path), ())]
        digests = map(self._sources.digest, reads)
        return self._cache.key(self._command, "\0".join([*reads, *digests, *namesakes]))


@lru_cache(maxsize=1)
def toolchain_key(search_path: str) -> str:
    """Stands for the tools and the dependencies, in every key of the cache."""
    lock = Path("/opt/env", LOCK)
    parts = [lock.read_text() if lock.exists() else ""]
    for tool in _TOOLS:
        if not (path := shutil.which(tool, path=search_path)):
            raise RunnerError(f"{tool} is not installed")
        parts.append(f"{os.path.realpath(path)} {Path(path).stat().st_size}")
    return "\n".join(parts)
