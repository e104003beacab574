"""Which lines each test ran, from LLVM's coverage map and raw profiles.

They are read here directly. LLVM's own tools must match the compiler's version, no toolchain has
them by default, and starting them for each test is slow. So they are only the fallback for a format
that is not known here.
"""

from __future__ import annotations

import hashlib
import os
import struct
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from stress_stack.runners.session import Session

from .inline_tests import test_items
from .parser import parse, to_text

_MAGIC = 0xFF6C70726F667281
# By version: the words in the header, which of them is the counters' address, the size of a
# function's record, and where in that its number of counters is.
_LAYOUTS = {8: (11, 8, 48, 40), 9: (14, 10, 64, 48), 10: (16, 10, 64, 48)}
_FUNCTION_HEADER = struct.Struct("<QIQQ")
# LLVM counts these from 0, so they are what it calls versions 6 and 7.
_MAP_VERSIONS = (5, 6)
_COUNTER, _SUBTRACTION = 1, 2
_BRANCH = 4
_GAP = 1 << 31


class LineCoverage:
    def __init__(self, session: Session, libraries: str) -> None:
        """`libraries` is the toolchain's `target-libdir`. LLVM's tools would be beside it."""
        self._session = session
        self._folder = Path(session.scratch, "profiles")
        self._folder.mkdir()
        self.variables = {"LLVM_PROFILE_FILE": f"{self._folder}/%p.profraw"}
        self._readers: list[ProfileReader | LlvmTools] = [
            ProfileReader(session.tree, session.request.cover),
            LlvmTools(session, Path(libraries).parent / "bin"),
        ]
        self._lines: dict[str, dict[str, set[int]]] = {}
        self._unmeasured: list[str] = []

    def clear(self) -> None:
        for profile in self._folder.iterdir():
            profile.unlink()

    def collect(self, test: str, programs: Collection[str]) -> None:
        """Reads the profiles of the test that just ran, and of any `programs` that it started."""
        # A process that was killed leaves an empty profile.
        profiles = [path for path in self._folder.iterdir() if path.stat().st_size]
        reasons = []
        for reader in self._readers:
            try:
                ran = reader.lines(programs, profiles)
            except UnknownFormatError as error:
                reasons.append(str(error))
                continue
            for path, lines in ran:
                self._lines.setdefault(path, {}).setdefault(test, set()).update(lines)
            return
        self._unmeasured.append(test)
        self._session.note(
            f"This compiler's coverage can't be read ({'; '.join(reasons)}), so each test is taken "
            "to run every line. `rustup component add llvm-tools` installs the tools that read it."
        )

    def report(self) -> None:
        for path in self._session.request.cover:
            file = Path(self._session.tree, path)
            source = parse(to_text(file.read_bytes()) if file.is_file() else "")
            statements = {line for each in self._readers for line in each.statements.get(path, ())}
            if self._unmeasured and not statements:
                statements = set(source.span(source.root))
            for _, item in test_items(source.root):
                statements = statements.difference(source.span(item))
            lines = {test: ran & statements for test, ran in self._lines.get(path, {}).items()}
            lines.update(dict.fromkeys(self._unmeasured, statements))
            self._session.cover(path, statements, lines)


class UnknownFormatError(Exception):
    """Says why the coverage can't be read."""


class ProfileReader:
    """Reads the formats that are known here: raw profiles 8 to 10, of 64-bit ELF programs."""

    def __init__(self, tree: str, paths: Collection[str]) -> None:
        self._tree, self._paths = tree, frozenset(paths)
        self._functions: dict[tuple[int, int], _Function] = {}
        self._programs: set[str] = set()
        self.statements: dict[str, set[int]] = {}

    def lines(self, programs: Collection[str], profiles: list[Path]) -> list[tuple[str, range]]:
        """The lines that ran. It also adds those that can run to `statements`."""
        try:
            for program in programs:
                self._add_program(program)
            return [each for profile in profiles for each in self._ran(profile.read_bytes())]
        except (LookupError, ValueError, struct.error, zlib.error) as error:
            raise UnknownFormatError("it is laid out in an unknown way") from error

    def _add_program(self, program: str) -> None:
        if program in self._programs:
            return
        sections = _sections(Path(program).read_bytes())
        tables = dict(self._file_tables(sections.get(b"__llvm_covmap", b"")))
        records, at = sections.get(b"__llvm_covfun", b""), 0
        while at + _FUNCTION_HEADER.size <= len(records):
            name, size, digest, table = _FUNCTION_HEADER.unpack_from(records, at)
            at += _FUNCTION_HEADER.size
            if (name, digest) not in self._functions and any(tables.get(table, ())):
                function = _function(_numbers(records[at : at + size]), tables[table])
                if function.regions:
                    self._functions[name, digest] = function
                for _, path, lines in function.regions:
                    self.statements.setdefault(path, set()).update(lines)
            at = _aligned(at + size)
        self._programs.add(program)

    def _ran(self, profile: bytes) -> Iterator[tuple[str, range]]:
        for key, counters in _counters(profile, self._functions):
            function = self._functions[key]
            values: dict[int, int] = {}
            for counter, path, lines in function.regions:
                if _value(counter, function.expressions, counters, values) > 0:
                    yield path, lines

    def _file_tables(self, section: bytes) -> Iterator[tuple[int, list[str]]]:
        """Each table of file names, by its digest. A file that is not asked for is named ""."""
        at = 0
        while at + 16 <= len(section):
            size, _, version = struct.unpack_from("<III", section, at + 4)
            if version not in _MAP_VERSIONS:
                raise UnknownFormatError(f"its coverage map has version {version + 1}")
            table = section[at + 16 : at + 16 + size]
            at = _aligned(at + 16 + size)
            names = list(_file_names(table))
            paths = (os.path.relpath(Path(names[0], name), self._tree) for name in names)
            digest = int.from_bytes(hashlib.md5(table).digest()[:8], "little")
            yield digest, [path if path in self._paths else "" for path in paths]


class LlvmTools:
    """Has `llvm-profdata` and `llvm-cov` read the profiles, if they are in this folder."""

    def __init__(self, session: Session, folder: Path) -> None:
        self._session, self._folder = session, folder
        self.statements: dict[str, set[int]] = {}

    def lines(self, programs: Collection[str], profiles: list[Path]) -> list[tuple[str, range]]:
        """The lines that ran. It also adds those that can run to `statements`."""
        if not profiles:
            return []
        merged = f"{self._session.scratch}/merged.profdata"
        self._run("llvm-profdata", ["merge", "--sparse", "-o", merged, *map(str, profiles)])
        objects = [word for program in programs for word in ("--object", program)]
        export = ["export", "--format=lcov", "--skip-functions", f"--instr-profile={merged}"]
        ran: list[tuple[str, range]] = []
        wanted, path = frozenset(self._session.request.cover), ""
        for line in self._run("llvm-cov", [*export, *objects[1:]]):
            if line.startswith("SF:"):
                path = os.path.relpath(line[3:], self._session.tree)
            elif line.startswith("DA:") and path in wanted:
                number, count = map(int, line[3:].split(",")[:2])
                self.statements.setdefault(path, set()).add(number)
                if count:
                    ran.append((path, range(number, number + 1)))
        return ran

    def _run(self, tool: str, arguments: list[str]) -> list[str]:
        if not (self._folder / tool).exists():
            raise UnknownFormatError(f"the toolchain has no {tool}")
        lines: list[str] = []
        argv = [str(self._folder / tool), *arguments]
        if self._session.run(argv, on_line=lines.append, quiet=True).status:
            raise UnknownFormatError(f"{tool} failed")
        return lines


class _Function(NamedTuple):
    expressions: list[tuple[int, int]]
    regions: list[tuple[int, str, range]]
    """Each with its counter and its file."""


def _sections(program: bytes) -> dict[bytes, bytes]:
    if not program.startswith(b"\x7fELF\x02\x01"):
        raise UnknownFormatError("it is not a little-endian, 64-bit ELF program")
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


def _function(numbers: Iterator[int], table: list[str]) -> _Function:
    files = [table[next(numbers)] for _ in range(next(numbers))]
    function = _Function([(next(numbers), next(numbers)) for _ in range(next(numbers))], [])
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
    """The counters of each function that ran."""
    magic, version = struct.unpack_from("<QI", profile)
    if magic != _MAGIC or version not in _LAYOUTS:
        raise UnknownFormatError(f"its profiles have version {version}")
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
    """Evaluates a counter without recursion, since a large `match` makes a long chain of sums."""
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
    """A number in LEB128, and the offset after it."""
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
