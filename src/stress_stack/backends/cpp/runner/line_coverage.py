"""Which lines each test ran, from GCC's `.gcno` and `.gcda` files.

They are read here directly, since starting `gcov` for each test and object would take far longer
than the tests. The format is that of gcc/gcov-io.h in GCC 9 and later, on a little-endian machine.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from stress_stack.runners.session import Session

from .build_graph import BuildEdge, BuildGraph
from .builder import beside_object
from .source_files import SourceFiles

_INCLUDES_SOURCE = re.compile(r'#\s*include\s*"[^"]+\.c(?:c|pp|xx|\+\+)?"')
_CHEAP_TESTS = 150_000
"""Up to this many bytes of C++ tests are worth compiling a second time, with counters."""
_FUNCTION, _ARCS, _LINES = 0x01000000, 0x01430000, 0x01450000
_ON_TREE = 1
_ENTRY, _EXIT = 0, 1
_OLDEST = 9
# A function's record and its counters. Their length is negative if all are zero.
_COUNTED = re.compile(rb"\0\0\0\x01[\x03\x0c]\0\0\0(....).{8}\0\0\xa1\x01(...\0)", re.DOTALL)


class LineCoverage:
    def __init__(
        self,
        session: Session,
        graph: BuildGraph,
        sources: SourceFiles,
        tests: Collection[BuildEdge],
    ) -> None:
        """`tests` are the compilations of the test programs' own files."""
        self._session, self._sources, self._tests = session, sources, set(tests)
        cover = session.request.cover
        self._names = {os.path.realpath(f"{session.tree}/{path}"): path for path in cover}
        self._source_paths = {f"{session.tree}/{path}" for path in session.request.sources}
        compiled = {edge.inputs[0] for edge in graph.edges if edge.compiles}
        self._has_headers = not self._names.keys() <= compiled
        self._is_header_only = compiled.isdisjoint(self._source_paths | self._names.keys())
        self._is_cheap = sum(len(sources.text(e.inputs[0])) for e in tests) < _CHEAP_TESTS
        self._notes: dict[BuildEdge, GcovNotes] = {}

    def measures(self, edge: BuildEdge) -> bool:
        """Whether this compilation must count its lines."""
        source = edge.inputs[0]
        if not self._names or source in self._names:
            return bool(self._names)
        if source in self._source_paths or edge not in self._tests:
            # A generated file may be made of the project's own, as in a unity build.
            return self._has_headers and (source in self._source_paths or "/Unity/" in source)
        if source.endswith(".c") or _INCLUDES_SOURCE.search(self._sources.text(source)):
            return True
        if self._has_headers and not (self._is_cheap or self._is_header_only):
            self._session.note(
                "Code in headers is counted only where the project's own files use it: "
                "counting in the tests too would compile them all a second time."
            )
            return False
        return self._has_headers

    def learn(self, measured: list[BuildEdge]) -> None:
        """Reads which lines can run in each of these objects."""
        for edge in measured:
            if edge in self._notes:
                continue
            try:
                self._notes[edge] = notes = GcovNotes(beside_object(edge, ".gcno"), self._names)
            except (_UnknownFormatError, OSError):
                self._session.note("Some lines were not counted: that takes GCC 9 or later.")
                continue
            for path, lines in _by_path(notes.statements).items():
                self._session.cover(path, lines, {})

    def collect(self, test: str | None) -> None:
        """Gives this test the lines that ran since the last call. With None, they are dropped."""
        ran: set[tuple[str, int]] = set()
        for edge, notes in self._notes.items():
            counts = Path(beside_object(edge, ".gcda"))
            if counts.exists():
                ran.update(*notes.ran(counts.read_bytes()))
                counts.unlink()
        if test is not None:
            for path, lines in _by_path(ran).items():
                self._session.cover(path, (), {test: lines})


class GcovNotes:
    """One object's map from counters to lines."""

    def __init__(self, path: str, names: Mapping[str, str]) -> None:
        """`names` has the files that matter, by their real paths."""
        self._data = Path(path).read_bytes()
        self._names = names
        self._folder = ""
        self._resolved: dict[str, str] = {}
        self._functions: dict[bytes, _Function] = {}
        version = (self._data[7] - ord("A")) * 10 + self._data[6] - ord("0")
        if not self._data.startswith(b"oncg") or version < _OLDEST:
            raise _UnknownFormatError
        # Since GCC 12, lengths are in bytes and not in words, and the header has a checksum.
        self._unit, self._at = (1, 16) if version >= 12 else (4, 12)
        self._folder = self._string()
        self._number()
        self._read_records()
        self._data = b""

    @property
    def statements(self) -> set[tuple[str, int]]:
        functions = self._functions.values()
        return {line for each in functions for lines in each.lines.values() for line in lines}

    def ran(self, counts: bytes) -> Iterator[frozenset[tuple[str, int]]]:
        """`counts` is the content of the object's .gcda file."""
        for found in _COUNTED.finditer(counts):
            if function := self._functions.get(found[1]):
                size = int.from_bytes(found[2], "little") * self._unit
                yield function.ran(counts[found.end() : found.end() + size])

    def _read_records(self) -> None:
        function = None
        while self._at + 8 <= len(self._data):
            tag, size = self._number(), self._number() * self._unit
            end = self._at + size
            if tag == _FUNCTION:
                function = self._function()
            elif function and tag == _ARCS:
                start, *rest = struct.unpack_from(f"<{size // 4}I", self._data, self._at)
                function.arcs += [(start, to, flags) for to, flags in zip(rest[::2], rest[1::2])]
            elif function and tag == _LINES:
                block = self._number()
                function.lines.setdefault(block, []).extend(self._lines(end))
            self._at = end

    def _function(self) -> _Function | None:
        key = self._data[self._at : self._at + 4]
        self._at += 12
        self._string()
        is_artificial = self._number()
        if is_artificial or not self._name(self._string()):
            return None
        return self._functions.setdefault(key, _Function())

    def _lines(self, end: int) -> Iterator[tuple[str, int]]:
        path = ""
        while self._at < end:
            if not (number := self._number()):
                path = self._name(self._string())
            elif path:
                yield path, number

    def _name(self, written: str) -> str:
        if written not in self._resolved:
            real = os.path.realpath(Path(self._folder, written))
            self._resolved[written] = self._names.get(real, "")
        return self._resolved[written]

    def _number(self) -> int:
        self._at += 4
        return int.from_bytes(self._data[self._at - 4 : self._at], "little")

    def _string(self) -> str:
        size = self._number() * self._unit
        self._at += size
        return os.fsdecode(self._data[self._at - size : self._at].rstrip(b"\0"))


def _by_path(lines: Collection[tuple[str, int]]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for path, number in lines:
        found.setdefault(path, []).append(number)
    return found


class _UnknownFormatError(Exception):
    """The compiler's format is not one that is known here."""


class _Function:
    def __init__(self) -> None:
        self.arcs: list[tuple[int, int, int]] = []
        self.lines: dict[int, list[tuple[str, int]]] = {}
        self._known: dict[bytes, frozenset[tuple[str, int]]] = {}

    def ran(self, counters: bytes) -> frozenset[tuple[str, int]]:
        if counters not in self._known:
            counts = self._solved(struct.unpack(f"<{len(counters) // 8}q", counters))
            ran = {end for arc, count in zip(self.arcs, counts) if count > 0 for end in arc[:2]}
            lines = (line for block in ran for line in self.lines.get(block, ()))
            self._known[counters] = frozenset(lines)
        return self._known[counters]

    def _solved(self, counters: tuple[int, ...]) -> list[int]:
        """Arcs of a spanning tree have no counter: what enters a block must leave it."""
        measured, counts = iter(counters), [0] * len(self.arcs)
        surplus: dict[int, int] = {}
        unknown: dict[int, set[int]] = {}
        ends = [(start, _ENTRY if end == _EXIT else end) for start, end, _ in self.arcs]

        def settle(arc: int, count: int) -> None:
            counts[arc] = count
            for block, sign in zip(ends[arc], (-1, 1)):
                surplus[block] = surplus.get(block, 0) + sign * count

        for arc, (_, _, flags) in enumerate(self.arcs):
            if flags & _ON_TREE:
                for block in ends[arc]:
                    unknown.setdefault(block, set()).add(arc)
            else:
                settle(arc, next(measured, 0))
        leaves = list(unknown)
        while leaves:
            block = leaves.pop()
            if len(unknown[block]) == 1:
                (arc,) = unknown[block]
                settle(arc, surplus.get(block, 0) * (1 if ends[arc][0] == block else -1))
                for end in ends[arc]:
                    unknown[end].discard(arc)
                    leaves.append(end)
        return counts
