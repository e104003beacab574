"""Which lines ran, from the files that gcov reads.

Starting `gcov` for each test and object would take far longer than the tests. The format is that
of gcc/gcov-io.h in GCC 9 and later, on a little-endian machine.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path

_FUNCTION, _ARCS, _LINES = 0x01000000, 0x01430000, 0x01450000
_ON_TREE = 1
_ENTRY, _EXIT = 0, 1
_OLDEST = 9
# A function's record and its counters. Their length is negative if all are zero.
_COUNTED = re.compile(rb"\0\0\0\x01[\x03\x0c]\0\0\0(....).{8}\0\0\xa1\x01(...\0)", re.DOTALL)


class FormatError(Exception):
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


class Notes:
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
            raise FormatError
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
