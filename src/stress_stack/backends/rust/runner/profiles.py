"""Lines that ran, read from LLVM's coverage map and raw profiles.

The programs that read those must match the compiler's LLVM, and no toolchain has them by default.
"""

from __future__ import annotations

import hashlib
import os
import struct
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

_MAGIC = 0xFF6C70726F667281
# By version: the words in the header, which of them is the counters' address, the size of a
# function's record, and where in that its number of counters is.
_LAYOUTS = {8: (11, 8, 48, 40), 9: (14, 10, 64, 48), 10: (16, 10, 64, 48)}
_FUNCTION = struct.Struct("<QIQQ")
_COUNTER, _SUBTRACTION = 1, 2
_BRANCH = 4
_GAP = 1 << 31


class UnreadableError(Exception):
    """A format that is not known here."""


class Function(NamedTuple):
    expressions: list[tuple[int, int]]
    regions: list[tuple[int, str, range]]
    """Each with its counter and its file."""


class Meter:
    def __init__(self, tree: str, paths: Collection[str]) -> None:
        self._tree, self._paths = tree, frozenset(paths)
        self._functions: dict[tuple[int, int], Function] = {}
        self._programs: set[str] = set()
        self.statements: dict[str, set[int]] = {}

    def add_program(self, program: str) -> None:
        if program in self._programs:
            return
        self._programs.add(program)
        sections = _sections(Path(program).read_bytes())
        tables = dict(self._file_tables(sections.get(b"__llvm_covmap", b"")))
        records, at = sections.get(b"__llvm_covfun", b""), 0
        while at + _FUNCTION.size <= len(records):
            name, size, digest, table = _FUNCTION.unpack_from(records, at)
            at += _FUNCTION.size
            if (name, digest) not in self._functions and any(tables.get(table, ())):
                function = _function(_numbers(records[at : at + size]), tables[table])
                if function.regions:
                    self._functions[name, digest] = function
                for _, path, lines in function.regions:
                    self.statements.setdefault(path, set()).update(lines)
            at = _aligned(at + size)

    def lines(self, profile: bytes) -> Iterator[tuple[str, range]]:
        for key, counters in _counters(profile, self._functions):
            function = self._functions[key]
            values: dict[int, int] = {}
            for counter, path, lines in function.regions:
                if _value(counter, function.expressions, counters, values) > 0:
                    yield path, lines

    def _file_tables(self, section: bytes) -> Iterator[tuple[int, list[str]]]:
        """A file that is not asked for has the name ""."""
        at = 0
        while at + 16 <= len(section):
            size = struct.unpack_from("<I", section, at + 4)[0]
            table = section[at + 16 : at + 16 + size]
            at = _aligned(at + 16 + size)
            names = list(_file_names(table))
            paths = (os.path.relpath(Path(names[0], name), self._tree) for name in names)
            digest = int.from_bytes(hashlib.md5(table).digest()[:8], "little")
            yield digest, [path if path in self._paths else "" for path in paths]


def _sections(program: bytes) -> dict[bytes, bytes]:
    if not program.startswith(b"\x7fELF\x02\x01"):
        raise UnreadableError("it is no little-endian, 64-bit ELF program")
    start = struct.unpack_from("<Q", program, 0x28)[0]
    step, count, strings = struct.unpack_from("<HHH", program, 0x3A)
    headers = [struct.unpack_from("<I20xQQ", program, start + n * step) for n in range(count)]
    names = program[headers[strings][1] :][: headers[strings][2]]
    return {
        names[name : names.index(b"\0", name)]: program[offset : offset + size]
        for name, offset, size in headers
        if names.startswith(b"__llvm_cov", name)
    }


def _file_names(table: bytes) -> Iterator[str]:
    count, at = _number(table, 0)
    packed, at = _number(table, _number(table, at)[1])
    text, at = zlib.decompress(table[at:]) if packed else table[at:], 0
    for _ in range(count):
        size, at = _number(text, at)
        yield os.fsdecode(text[at : at + size])
        at += size


def _function(numbers: Iterator[int], table: list[str]) -> Function:
    files = [table[next(numbers)] for _ in range(next(numbers))]
    function = Function([(next(numbers), next(numbers)) for _ in range(next(numbers))], [])
    for path in files:
        line = 0
        for _ in range(next(numbers)):
            counter = next(numbers)
            is_code = bool(counter & 3) or counter == 0
            if counter == _BRANCH << 3:
                next(numbers), next(numbers)
            step, _, more, last_column = (next(numbers) for _ in range(4))
            line += step
            if path and is_code and not last_column & _GAP:
                function.regions.append((counter, path, range(line, line + more + 1)))
    return function


def _counters(
    profile: bytes, wanted: Collection[tuple[int, int]]
) -> Iterator[tuple[tuple[int, int], tuple[int, ...]]]:
    """Those of each function that ran. A process that was killed leaves an empty profile."""
    if not profile:
        return
    magic, version = struct.unpack_from("<QI", profile)
    if magic != _MAGIC or version not in _LAYOUTS:
        raise UnreadableError(f"its profiles have version {version}")
    words, address, size, count_at = _LAYOUTS[version]
    header = struct.unpack_from(f"<{words}q", profile)
    records = words * 8 + header[2]
    counters = records + header[3] * size + header[4]
    record = struct.Struct(f"<QQq{count_at - 24}xI{size - count_at - 4}x")
    listed = record.iter_unpack(profile[records : records + header[3] * size])
    for number, (name, digest, offset, count) in enumerate(listed):
        if (name, digest) in wanted:
            at = counters + offset - header[address] + number * size
            if any(values := struct.unpack_from(f"<{count}q", profile, at)):
                yield (name, digest), values


def _value(
    counter: int,
    expressions: list[tuple[int, int]],
    counters: tuple[int, ...],
    known: dict[int, int],
) -> int:
    """Without recursion: a large `match` makes a long chain of sums."""
    waiting = [counter]
    while waiting:
        kind, index = waiting[-1] & 3, waiting[-1] >> 2
        if kind <= _COUNTER:
            known[waiting.pop()] = counters[index] if kind and index < len(counters) else 0
        elif unknown := [operand for operand in expressions[index] if operand not in known]:
            waiting += unknown
        else:
            left, right = (known[operand] for operand in expressions[index])
            known[waiting.pop()] = left - right if kind == _SUBTRACTION else left + right
    return known[counter]


def _number(data: bytes, at: int) -> tuple[int, int]:
    """One in LEB128, and where the next begins."""
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _numbers(data: bytes) -> Iterator[int]:
    at = 0
    while True:
        value, at = _number(data, at)
        yield value


def _aligned(offset: int) -> int:
    return -(-offset // 8) * 8
