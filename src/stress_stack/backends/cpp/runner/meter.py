"""Which objects count their lines, and which test ran them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import Path

from stress_stack.runners.session import Session

from .compiling import beside
from .contents import Contents
from .gcov import FormatError, Notes
from .ninja import Edge, Graph

_INCLUDES_SOURCE = re.compile(r'#\s*include\s*"[^"]+\.c(?:c|pp|xx|\+\+)?"')
_CHEAP_TESTS = 150_000
"""Bytes of C++ that are worth compiling a second time."""


class Meter:
    def __init__(
        self, session: Session, graph: Graph, contents: Contents, tests: Collection[Edge]
    ) -> None:
        """`tests` are the compilations of the test programs' own files."""
        self._session, self._contents, self._tests = session, contents, set(tests)
        cover = session.request.cover
        self._names = {os.path.realpath(f"{session.tree}/{path}"): path for path in cover}
        self._sources = {f"{session.tree}/{path}" for path in session.request.sources}
        compiled = {edge.inputs[0] for edge in graph.edges if edge.compiles}
        self._has_headers = not self._names.keys() <= compiled
        self._is_header_only = compiled.isdisjoint(self._sources | self._names.keys())
        self._is_cheap = sum(len(contents.text(e.inputs[0])) for e in tests) < _CHEAP_TESTS
        self._notes: dict[Edge, Notes] = {}

    def measures(self, edge: Edge) -> bool:
        source = edge.inputs[0]
        if not self._names or source in self._names:
            return bool(self._names)
        if source in self._sources or edge not in self._tests:
            # A generated file may be made of the project's own, as in a unity build.
            return self._has_headers and (source in self._sources or "/Unity/" in source)
        if source.endswith(".c") or _INCLUDES_SOURCE.search(self._contents.text(source)):
            return True
        if self._has_headers and not (self._is_cheap or self._is_header_only):
            self._session.note(
                "Code in headers is counted only where the project's own files use it: "
                "counting in the tests too would compile them all a second time."
            )
            return False
        return self._has_headers

    def learn(self, measured: list[Edge]) -> None:
        for edge in measured:
            if edge in self._notes:
                continue
            try:
                self._notes[edge] = notes = Notes(beside(edge, ".gcno"), self._names)
            except (FormatError, OSError):
                self._session.note("Some lines were not counted: that takes GCC 9 or later.")
                continue
            for path, lines in _by_path(notes.statements).items():
                self._session.cover(path, lines, {})

    def collect(self, test: str | None) -> None:
        """Take what ran since the last call. With None, it is dropped."""
        ran: set[tuple[str, int]] = set()
        for edge, notes in self._notes.items():
            counts = Path(beside(edge, ".gcda"))
            if counts.exists():
                ran.update(*notes.ran(counts.read_bytes()))
                counts.unlink()
        if test is not None:
            for path, lines in _by_path(ran).items():
                self._session.cover(path, (), {test: lines})


def _by_path(lines: Collection[tuple[str, int]]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for path, number in lines:
        found.setdefault(path, []).append(number)
    return found
