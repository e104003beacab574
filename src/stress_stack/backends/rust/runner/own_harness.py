"""Runs a test program that has `harness = false`, and so reports only by its exit status.

One that lists its tests as libtest does, as those built on libtest-mimic do, is started once for
each. Any other is one test.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from stress_stack.runners.processes import Command, Exit
from stress_stack.runners.session import Session
from stress_stack.runners.supervisor import Framework, Supervisor, run_timed

from .libtest import panic_message
from .line_coverage import LineCoverage

_LISTED = re.compile(r"^(.+): test$", re.MULTILINE)
_SAID_BYTES = 600


class HarnessCase(NamedTuple):
    id: str
    arguments: tuple[str, ...] = ()
    is_ignored: bool = False


class HarnessProgram:
    def __init__(self, session: Session, root: str, line: int, command: Command) -> None:
        """`root` is its crate's first file, and `line` that of its `main`."""
        self._session, self._root, self._line, self._command = session, root, line, command

    def cases(self, may_list: bool) -> Iterator[HarnessCase]:
        """A program that knows no `--list` would run its tests when it is asked."""
        names = self._listed() if may_list else []
        ignored = self._listed("--ignored") if names else []
        for name in names:
            shown = name.replace(f"{self._session.tree}/", "")
            yield HarnessCase(f"{self._root}::{shown}", ("--exact", name), name in ignored)
        if not names:
            yield HarnessCase(f"{self._root}::main")

    def run(
        self, case: HarnessCase, coverage: LineCoverage | None, programs: Collection[str]
    ) -> None:
        session = self._session
        if case.is_ignored:
            session.record(case.id, "skipped", self._root, self._line, "it is ignored")
            return
        if coverage:
            coverage.clear()
        self._sources_read()
        supervisor = Supervisor(session)
        command = self._with(*case.arguments)
        results = supervisor.run(_OneProcess(supervisor, case.id, self._root, self._line, command))
        if coverage:
            coverage.collect(case.id, programs)
        for result in results:
            result.reads.update(self._sources_read())
            # A task's protection is that of the run on its input, where its targets fail. Any code
            # could make this one pass, by exiting with status 0.
            if result.outcome != "passed":
                session.results.protection = "basic"
        session.report(results)

    def _listed(self, *options: str) -> list[str]:
        command = self._with("--list", "--format", "terse", *options)
        command.quiet = True
        ended = run_timed(self._session, command)
        return [] if ended.status else _LISTED.findall(ended.output)

    def _with(self, *arguments: str) -> Command:
        own = self._command
        return Command([*own.argv, *arguments], own.folder, own.variables)

    def _sources_read(self) -> list[str]:
        return self._session.reads() if self._session.request.sources else []


class _OneProcess(Framework):
    def __init__(
        self, supervisor: Supervisor, test: str, path: str, line: int, command: Command
    ) -> None:
        super().__init__(supervisor)
        self.files = (path,)
        self._test, self._line, self._command = test, line, command
        supervisor.planned([test])

    def command(self) -> Command:
        self.supervisor.started(self._test, self.files[0], self._line)
        return self._command

    def process_ended(self, ended: Exit) -> None:
        if ended.timed_out or ended.signalled:
            return
        if ended.status == 0:
            self.supervisor.finished(self._test, "passed")
        else:
            said = panic_message(ended.output)[-_SAID_BYTES:]
            self.supervisor.finished(self._test, "failed", said or f"status {ended.status}")
