"""The tests of one program: running them, checking its tripwires, and recording what happened."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from stress_stack.runners.session import Session

from .failures import message_of, places_in
from .libtest import Finished, Program
from .tracing import Tracer


class Test(NamedTuple):
    id: str
    path: str
    line: int
    own_line: Callable[[str, int], int]
    """Given a file and line that were compiled, the line of this test that they are, or 0."""


class Suite:
    def __init__(
        self, session: Session, program: Program, tests: dict[str, Test], folders: list[str]
    ) -> None:
        """`tests` are by libtest's names, in its order. A panic's path is from one of `folders`."""
        self._session, self._program, self._tests, self._folders = session, program, tests, folders

    def check(self, root: str, tripwires: list[str]) -> None:
        """They share a process with no test, so they show what was done before any began."""
        for name, finished in self._program.run(tripwires, quiet=True).items():
            if finished.outcome != "failed":
                self._session.alter(f"a false assertion does not fail in {_module(root, name)}")
        wired = {_module(root, name) for name in tripwires}
        for name, test in self._tests.items():
            if test.id.startswith(f"{root}::") and _module(root, name) not in wired:
                self._session.alter(f"{_module(root, name)} has tests that are not in its text")

    def run(self) -> None:
        names = list(self._tests)
        self._opened()
        finished = self._program.run(names, on_result=self._settle)
        reads: dict[str, list[str]] = {}
        if self._opened():
            for name in names:
                self._program.run([name] * (finished[name].outcome == "passed"), quiet=True)
                reads[name] = self._opened()
        self._record(finished, reads)

    def trace(self, tracer: Tracer, programs: Iterable[str]) -> None:
        finished: dict[str, Finished] = {}
        reads: dict[str, list[str]] = {}
        self._opened()
        for name, test in self._tests.items():
            tracer.clear()
            finished.update(self._program.run([name]))
            reads[name] = self._opened()
            tracer.collect(test.id, programs)
        self._record(finished, reads)

    def _settle(self, name: str, outcome: str) -> None:
        """A wrong solution's first failure ends the run: its next test might loop for ever."""
        test, request = self._tests[name], self._session.request
        if request.fail_fast and outcome != "passed" and test.id in request.required:
            self._session.record(test.id, outcome, test.path, test.line)

    def _opened(self) -> list[str]:
        return self._session.reads() if self._session.request.sources else []

    def _record(self, finished: dict[str, Finished], reads: dict[str, list[str]]) -> None:
        failed = [name for name, result in finished.items() if result.outcome == "failed"]
        lines = {name: self._failure_line(name, finished[name].output) for name in failed}
        # Only a backtrace tells which line led to a panic elsewhere, and making one is slow.
        deeper = [name for name in failed if not lines[name] and places_in(finished[name].output)]
        for name, again in self._program.run(deeper, {"RUST_BACKTRACE": "1"}, quiet=True).items():
            lines[name] = self._failure_line(name, again.output)
        for name, (outcome, output) in finished.items():
            test = self._tests[name]
            message = "" if outcome == "passed" else message_of(output)
            if outcome == "skipped":
                message = output.partition("\n")[0]
            self._session.record(
                test.id,
                outcome,
                test.path,
                test.line,
                message,
                lines.get(name, 0),
                reads.get(name, ()),
            )

    def _failure_line(self, name: str, output: str) -> int:
        for path, line in places_in(output):
            for folder in self._folders:
                file = os.path.relpath(Path(folder, path), self._session.tree)
                if own := self._tests[name].own_line(file, line):
                    return own
        return 0


def _module(root: str, name: str) -> str:
    return f"{root}::{name}".rpartition("::")[0]
