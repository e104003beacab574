"""Per-test coverage: each test gets a process, and so a profile, of its own."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterable
from pathlib import Path

from stress_stack.runners.session import Session

from .inline import test_items
from .items import decode, parse
from .profiles import Meter, UnreadableError

_UNREADABLE = (UnreadableError, IndexError, struct.error, zlib.error)


class Tracer:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._meter = Meter(session.tree, session.request.cover)
        self._folder = Path(session.scratch, "profiles")
        self._folder.mkdir()
        self.variables = {"LLVM_PROFILE_FILE": f"{self._folder}/%p.profraw"}
        self._lines: dict[str, dict[str, set[int]]] = {}
        self._blind: list[str] = []

    def clear(self) -> None:
        for profile in self._folder.iterdir():
            profile.unlink()

    def collect(self, test: str, programs: Iterable[str]) -> None:
        """The profiles of the test that just ran, and of any of `programs` that it started."""
        try:
            for program in programs:
                self._meter.add_program(program)
            for profile in self._folder.iterdir():
                for path, lines in self._meter.lines(profile.read_bytes()):
                    self._lines.setdefault(path, {}).setdefault(test, set()).update(lines)
        except _UNREADABLE as error:
            self._blind.append(test)
            self._session.note(
                f"This compiler's coverage can't be read ({error}): "
                "each test is taken to run every line."
            )

    def report(self) -> None:
        for path in self._session.request.cover:
            file = Path(self._session.tree, path)
            source = parse(decode(file.read_bytes()) if file.is_file() else "")
            statements = self._meter.statements.get(path, set())
            if self._blind and not statements:
                statements = set(source.span(source.root))
            for _, item in test_items(source.root):
                statements = statements.difference(source.span(item))
            lines = {test: ran & statements for test, ran in self._lines.get(path, {}).items()}
            self._session.cover(
                path, statements, {**lines, **dict.fromkeys(self._blind, statements)}
            )
