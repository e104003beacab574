"""Modification times under which no stale bytecode or build output passes for fresh."""

import time
from threading import Lock

from stress_stack.domain.files import Digest


class Mtimes:
    """One per environment, made after it was built.

    Cargo and make rebuild what is newer than their output, so a file is never older than the
    environment. Python trusts bytecode whose source has the same size and second, so two contents
    of one path never share both.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._given: dict[tuple[str, int], dict[Digest, float]] = {}

    def of(self, path: str, size: int, content: Digest) -> float:
        with self._lock:
            given = self._given.setdefault((path, size), {})
            if content not in given:
                given[content] = max(time.time(), int(max(given.values(), default=0)) + 1)
            return given[content]
