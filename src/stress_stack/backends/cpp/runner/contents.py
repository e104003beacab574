"""Files by content, and results that hold for as long as the files that they read are the same."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from hashlib import blake2b
from itertools import count
from pathlib import Path

from stress_stack.runners.session import Session

from .tools import stamp

_NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]*|[^'\\\n])'""",
    re.DOTALL,
)


class Contents:
    """A file is read once. Make another after anything has changed the tree."""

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
        """Its text less comments and literals, with every line in its place."""
        return _NOT_CODE.sub(lambda found: " " + "\n" * found[0].count("\n"), self.text(path))

    def inside(self, path: str) -> str:
        """From the tree's root; "" for a path outside it."""
        path = os.path.normpath(path)
        return path[len(self.tree) + 1 :] if path.startswith(f"{self.tree}/") else ""


class Memory:
    """What a command will read is known only afterwards, so each list that it had is tried."""

    def __init__(self, session: Session, contents: Contents, *command: str) -> None:
        self._cache, self._contents = session.cache, contents
        self._command = self._cache.key(stamp(session.variables["PATH"]), *command)

    def recall(self) -> Iterator[tuple[str, list[str]]]:
        """Each key under which the result may be, with the files that it was made from."""
        for number in count():
            listed = self._cache.read(self._cache.key(self._command, str(number)))
            if listed is None:
                return
            reads = json.loads(listed)
            yield self._key(reads), reads

    def learn(self, reads: list[str]) -> str:
        """The key to keep the result under."""
        known = [listed for _, listed in self.recall()]
        if reads not in known:
            slot = self._cache.key(self._command, str(len(known)))
            self._cache.write(slot, json.dumps(reads).encode())
        return self._key(reads)

    def _key(self, reads: list[str]) -> str:
        # A new file of the same name may come earlier on the search path.
        named = self._contents.by_name
        namesakes = [other for path in reads for other in named.get(base_name(path), ())]
        digests = map(self._contents.digest, reads)
        return self._cache.key(self._command, "\0".join([*reads, *digests, *namesakes]))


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
