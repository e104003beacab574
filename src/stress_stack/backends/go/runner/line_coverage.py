"""The lines that each test runs.

Go's cover tool adds counters to a copy of each file, and the hooks read them between tests. Without
the hooks, the tests are built with `-cover`, and each is run alone for a profile of its own.
"""

from __future__ import annotations

import json
import posixpath
import re
from collections import Counter
from pathlib import Path

from stress_stack.runners.session import Session

from .build import Builder

_PACKAGE = re.compile(rb"(?:\s|//[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)*package\s+[\w\x80-\xff]+")
_BLOCK = re.compile(rb"^\t\t(\d+), (\d+), (0x[0-9a-f]+), // \[\d+\]$", re.MULTILINE)
_PROFILED = re.compile(r"^(.+):(\d+)\.(\d+),(\d+)\.(\d+) \d+ (\d+)$", re.MULTILINE)
_NO_CODE = re.compile(rb"[\s{}()]*(//.*)?", re.DOTALL)


class LineCoverage:
    def __init__(self, session: Session, builder: Builder) -> None:
        """Make it before anything is built, since it changes how."""
        toolchain, variables = builder.toolchain, builder.variables
        self._session = session
        self._imported: dict[str, str] = {}
        self._sources: dict[str, list[bytes]] = {}
        self._blocks: dict[str, list[list[int]]] = {}
        paths = [path for path in session.request.cover if Path(session.tree, path).is_file()]
        if not paths:
            return
        self._sources = {p: Path(session.tree, p).read_bytes().split(b"\n") for p in paths}
        found = session.run([toolchain.go, "tool", "-n", "cover"], variables=variables, quiet=True)
        if found.status:
            session.note("Lines could not be recorded: this Go has no cover tool.")
            return
        tool = found.output.strip().splitlines()[-1]
        # This also finds each file's statements, which a profile has only for the files it links.
        copies = [self._instrument(tool, path, number) for number, path in enumerate(paths)]
        if "testing" in toolchain.patches:
            toolchain.replace({original: copy for original, copy in copies if copy})
        else:
            self._ask_for_profiles(builder, paths)

    @property
    def needs_profiles(self) -> bool:
        return bool(self._imported)

    def read_profile(self, profile: Path) -> Counter[tuple[str, int]]:
        """How often each line of each file ran. A test that panics leaves no profile."""
        counts: Counter[tuple[str, int]] = Counter()
        text = profile.read_text("utf-8", "replace") if profile.is_file() else ""
        for name, *place, count in _PROFILED.findall(text):
            if count != "0" and (path := self._imported.get(name)):
                for line in _code_lines(self._sources[path], *map(int, place)):
                    counts[path, line] += int(count)
        return counts

    def ran(self, tests: list[str], path: str, blocks: str) -> None:
        """Credit `tests` with blocks of an instrumented file, given by their numbers."""
        lines = {line for block in blocks.split() for line in self._blocks[path][int(block)]}
        self._session.cover(path, (), dict.fromkeys(tests, lines))

    def _ask_for_profiles(self, builder: Builder, paths: list[str]) -> None:
        template = "{{if not .Error}}{{.ImportPath}}{{end}}"
        folders = dict.fromkeys(map(posixpath.dirname, paths))
        packages = {folder: builder.describe(folder, template) for folder in folders}
        for path in paths:
            if package := packages[posixpath.dirname(path)]:
                self._imported[f"{package}/{posixpath.basename(path)}"] = path
        if self._imported:
            named = ",".join(filter(None, packages.values()))
            builder.options += ["-covermode=atomic", f"-coverpkg={named}"]

    def _instrument(self, tool: str, path: str, number: int) -> tuple[str, str]:
        """The file and its instrumented copy, which is "" if it has nothing to count."""
        session, name = self._session, f"runnerCounters{number}"
        original, copy = Path(session.tree, path), Path(session.scratch, f"{name}.go")
        command = [tool, "-mode=set", f"-var={name}", "-o", str(copy), str(original)]
        text = b"" if session.run(command).status else copy.read_bytes()
        # The tool's //line comment goes before a byte order mark, which is then out of place.
        text = text.replace(b"\n\xef\xbb\xbf", b"\n", 1)
        blocks = _BLOCK.findall(text.rpartition(f"\nvar {name} = ".encode())[2])
        clause = _PACKAGE.match(text)
        if not blocks or clause is None:
            return str(original), ""
        self._blocks[path] = []
        for block in blocks:
            first, last, columns = (int(number, 0) for number in block)
            place = (first, columns & 0xFFFF, last, columns >> 16)
            self._blocks[path].append(_code_lines(self._sources[path], *place))
        session.cover(path, {line for block in self._blocks[path] for line in block}, {})
        quoted = json.dumps(path, ensure_ascii=False)
        hook = f"\nfunc init() {{ runnertesting.RunnerCover({quoted}, {name}.Count[:]) }}\n"
        head, rest = text[: clause.end()], text[clause.end() :]
        copy.write_bytes(head + b'; import runnertesting "testing"' + rest + hook.encode())
        return str(original), str(copy)


def _code_lines(
    lines: list[bytes], first: int, start_column: int, last: int, end_column: int
) -> list[int]:
    """The lines of a block, which may start or end on a line where it has only a brace."""
    found = []
    for number in range(first, min(last, len(lines)) + 1):
        start = start_column - 1 if number == first else 0
        end = end_column - 1 if number == last else None
        if not _NO_CODE.fullmatch(lines[number - 1][start:end]):
            found.append(number)
    return found
