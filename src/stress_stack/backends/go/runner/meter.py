"""Lines by test. Go's cover tool adds the counters, and the hooks read them between tests."""

from __future__ import annotations

import json
import re
from pathlib import Path

from stress_stack.runners.session import Session

from .toolchain import Toolchain

_PACKAGE = re.compile(rb"(?:\s|//[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)*package\s+[\w\x80-\xff]+")
_BLOCK = re.compile(rb"^\t\t(\d+), (\d+), (0x[0-9a-f]+), // \[\d+\]$", re.MULTILINE)
_NO_CODE = re.compile(rb"[\s{}()]*(//.*)?", re.DOTALL)


class Meter:
    def __init__(self, session: Session, toolchain: Toolchain, variables: dict[str, str]) -> None:
        self._session = session
        self._blocks: dict[str, list[list[int]]] = {}
        paths = [path for path in session.request.cover if Path(session.tree, path).is_file()]
        if not paths:
            return
        found = session.run([toolchain.go, "tool", "-n", "cover"], variables=variables, quiet=True)
        if found.status:
            session.note("Lines could not be recorded: this Go has no cover tool.")
            return
        tool = found.output.strip().splitlines()[-1]
        copies = (self._instrument(tool, path, number) for number, path in enumerate(paths))
        toolchain.replace({original: copy for original, copy in copies if copy})

    def ran(self, tests: list[str], path: str, blocks: str) -> None:
        lines = {line for block in blocks.split() for line in self._blocks[path][int(block)]}
        self._session.cover(path, (), dict.fromkeys(tests, lines))

    def _instrument(self, tool: str, path: str, number: int) -> tuple[str, str]:
        """The file and its instrumented copy, which is "" if it has nothing to count."""
        session, name = self._session, f"kitCounters{number}"
        original, copy = Path(session.tree, path), Path(session.scratch, f"{name}.go")
        source = original.read_bytes()
        command = [tool, "-mode=set", f"-var={name}", "-o", str(copy), str(original)]
        text = b"" if session.run(command).status else copy.read_bytes()
        # The tool's //line comment goes before a byte order mark, which is then out of place.
        text = text.replace(b"\n\xef\xbb\xbf", b"\n", 1)
        blocks = _BLOCK.findall(text.rpartition(f"\nvar {name} = ".encode())[2])
        clause = _PACKAGE.match(text)
        if not blocks or clause is None:
            return str(original), ""
        lines = source.split(b"\n")
        self._blocks[path] = [_code_lines(lines, *(int(n, 0) for n in block)) for block in blocks]
        session.cover(path, {line for block in self._blocks[path] for line in block}, {})
        quoted = json.dumps(path, ensure_ascii=False)
        hook = f"\nfunc init() {{ kittesting.KitCover({quoted}, {name}.Count[:]) }}\n"
        head, rest = text[: clause.end()], text[clause.end() :]
        copy.write_bytes(head + b'; import kittesting "testing"' + rest + hook.encode())
        return str(original), str(copy)


def _code_lines(lines: list[bytes], first: int, last: int, columns: int) -> list[int]:
    """A block starts and ends in mid-line, often with nothing there but a brace."""
    found = []
    for number in range(first, min(last, len(lines)) + 1):
        start = (columns & 0xFFFF) - 1 if number == first else 0
        end = (columns >> 16) - 1 if number == last else None
        if not _NO_CODE.fullmatch(lines[number - 1][start:end]):
            found.append(number)
    return found
