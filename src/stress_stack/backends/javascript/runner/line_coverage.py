"""Takes the lines that line_coverage.cjs reports, and keeps those that hold code."""

from __future__ import annotations

import re
from pathlib import Path

from stress_stack.runners.session import Session

_NO_CODE = re.compile(r"\s*([\s()\[\]{};,]*|//.*|/?\*.*|import\b.*|#!.*)")


class LineCoverage:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._code: dict[str, set[int]] = {}
        self._compiled: set[str] = set()

    def compiled(self, lines: dict[str, list[int]]) -> None:
        """The lines of each file that made it into a script, and so can run."""
        for path, numbers in lines.items():
            self._compiled.add(path)
            self._session.cover(path, self._code_lines(path).intersection(numbers), {})

    def ran(self, tests: list[str], lines: dict[str, list[int]]) -> None:
        for path, numbers in lines.items():
            ran = self._code_lines(path).intersection(numbers)
            self._session.cover(path, (), dict.fromkeys(tests, ran))

    def add_unloaded_files(self) -> None:
        """In a file that no test loaded, every line that looks like code counts as a statement."""
        for path in self._session.request.cover:
            if path not in self._compiled and not path.endswith(".d.ts"):
                self._session.cover(path, self._code_lines(path), {})

    def _code_lines(self, path: str) -> set[int]:
        if path not in self._code:
            file = Path(self._session.tree, path)
            text = file.read_bytes().decode("utf-8-sig", "replace") if file.is_file() else ""
            lines = enumerate(text.split("\n"), 1)
            self._code[path] = {number for number, line in lines if not _NO_CODE.fullmatch(line)}
        return self._code[path]
