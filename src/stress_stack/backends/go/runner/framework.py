"""Runs one package's test binary, and reads the events that hooks.go sends from inside it.

Within a package, a test goes by its id without the folder: `lex_test.go::TestLex/empty_input`.
"""

from __future__ import annotations

import os
import posixpath
from pathlib import Path

from stress_stack.runners.processes import Command, Exit
from stress_stack.runners.results import TestRecord
from stress_stack.runners.supervisor import Framework, Supervisor

from .failures import cause_of_death, failure, line_in_traceback
from .line_coverage import LineCoverage
from .selection import Package

MOST_DEATHS_PER_FUNCTION = 4
"""After so many of its subtests have ended the process, the rest of a function is not run."""
_UNESCAPED = {0x1F: "\n", 0x1E: "\t"}


class GoTests(Framework):
    """What is the same with the hooks and without them."""

    restarts_cheaply = True

    def __init__(
        self, supervisor: Supervisor, package: Package, plain: Command, coverage: LineCoverage
    ) -> None:
        super().__init__(supervisor)
        self.files = package.paths
        self._package, self._plain, self._coverage = package, plain, coverage
        self._prefix = posixpath.join(package.folder, "")
        self._lines: dict[str, int] = {}
        """Where each top-level test is defined."""
        self._order: dict[str, int] = {}
        """Each test that has started, with its place in the order of starting."""
        self._latest = ""
        """The last test that ran in the current process."""
        self._is_over = False
        """The current process has run all of its tests."""

    def run(self) -> list[TestRecord]:
        """The results, with each function after its subtests."""
        results = self.supervisor.run(self)
        ends = {self._name(test).partition("/")[0]: place for place, test in enumerate(results)}

        def place(test: TestRecord) -> tuple[int, bool, int, int]:
            # Direct subtests come first, as they started, so they follow the rows of a table.
            name = self._name(test)
            function = name.partition("/")[0]
            return ends[function], name == function, name.count("/"), self._order[name]

        return sorted(results, key=place)

    def process_ended(self, ended: Exit) -> None:
        if self.supervisor.running:
            self._is_over = False
        elif self._is_over:
            self._check_tear_down(ended)
        elif self._latest:
            # Between tests, it is most likely a goroutine of the last one that ended the process.
            self._start(self._latest)

    def explain(self, ended: Exit) -> tuple[str, str, int]:
        cause, trace = self._cause_of_death(ended)
        outcome = "failed" if cause.startswith("panic: ") else "crashed"
        if test := self.supervisor.running:
            return outcome, cause, line_in_traceback(trace, test.path, test.line)
        return outcome, f"before any test ran, {cause}", 0

    def is_complete(self) -> bool:
        return self._is_over

    def _cause_of_death(self, ended: Exit) -> tuple[str, str]:
        """Why the process ended, and the output that holds its traceback."""
        cause = cause_of_death(ended.output) if ended.status == 2 else ""
        return cause or super().explain(ended)[1], ended.output

    def _check_tear_down(self, ended: Exit) -> None:
        """A TestMain can fail its package after the tests, as one that looks for leaks does."""
        results = list(self.supervisor.results.values())
        if (
            ended.status == 0
            or self.supervisor.blamed
            or any(t.outcome == "failed" for t in results)
        ):
            return
        reason = "it ran out of time" if ended.timed_out else self._cause_of_death(ended)[0]
        for test in results:
            if test.parent is None:
                self.supervisor.finished(test.id, "errored", f"after the tests, {reason}")
        print(f"{posixpath.join('.', self._package.folder)}: after the tests, {reason}")

    def _start(self, test: str) -> None:
        """It begins, or it resumes after a subtest or a pause."""
        self._latest = test
        self._order.setdefault(test, len(self._order))
        parent = "".join(self._prefix + name for name in self._lineage(test)[1:2])
        path, line = test.partition("::")[0], self._lines[test.partition("/")[0]]
        self.supervisor.started(self._prefix + test, self._prefix + path, line, parent)

    def _lineage(self, test: str) -> list[str]:
        """A test and those that it is part of. A subtest's own name may hold a slash too."""
        parts = test.split("/")
        names = ("/".join(parts[:count]) for count in range(len(parts), 0, -1))
        return [name for name in names if name in self._order]

    def _name(self, test: TestRecord) -> str:
        return test.id[len(self._prefix) :]

    def _blamed(self) -> list[str]:
        return [test[len(self._prefix) :] for test in self.supervisor.blamed]

    def _partly_skipped(self, test: str) -> None:
        self.session.alter(f"a part of {self._prefix}{test} was skipped")


class HookedTests(GoTests):
    """Each `_on_` method takes the hooks' event of that name."""

    def __init__(
        self, supervisor: Supervisor, package: Package, plain: Command, coverage: LineCoverage
    ) -> None:
        super().__init__(supervisor, package, plain, coverage)
        self._reads: dict[str, set[str]] = {}
        """By test. With a slash after the name, it holds what that test's subtests read too."""

    def run(self) -> list[TestRecord]:
        results = super().run()
        for test in results:
            name = self._name(test)
            for reader in ("", f"{name}/", *self._lineage(name)):
                test.reads.update(self._reads.get(reader, ()))
        return results

    def command(self) -> Command:
        self._latest, self._is_over = "", False
        done = [test[len(self._prefix) :] for test in self.supervisor.done]
        deaths = [test.partition("/")[0] for test in self._blamed()]
        hopeless = [each for each in deaths if deaths.count(each) >= MOST_DEATHS_PER_FUNCTION]
        steps = {"run": self._package.chosen, "omit": done + hopeless, "fail": self._blamed()}
        lines = [f"{verb} {test}" for verb, tests in steps.items() for test in tests]
        plan = Path(self.session.scratch, "plan")
        plan.write_bytes(os.fsencode("\n".join([self.supervisor.key, *lines])))
        variables = {**self._plain.variables, "TEST_RUNNER_PLAN": str(plan)}
        return Command(self._plain.argv, self._plain.folder, variables)

    def read_event(self, line: str) -> None:
        try:
            _, kind, *fields = line.split("\t")
            getattr(self, f"_on_{kind}")(*fields)
        except (AttributeError, TypeError, ValueError, LookupError):
            return  # The process was ended in the middle of a line.

    def _on_found(self, test: str, line: str) -> None:
        self._lines[test] = int(line)

    def _on_started(self, test: str) -> None:
        self._start(test)

    def _on_finished(self, test: str, outcome: str, line: str, message: str) -> None:
        message = message and failure(message.translate(_UNESCAPED))
        self.supervisor.finished(self._prefix + test, outcome, message, int(line))

    def _on_lines(self, test: str, path: str, blocks: str) -> None:
        tests = [self._prefix + each for each in self._lineage(test)] if test else [""]
        self._coverage.ran(tests, path, blocks)

    def _on_read(self, test: str, file: str) -> None:
        """What a test read counts against its subtests, and against those that it is part of."""
        path = posixpath.relpath(file, self.session.tree)
        if path in self.session.request.sources:
            for each in (test, *(f"{above}/" for above in self._lineage(test))):
                self._reads.setdefault(each, set()).add(path)

    def _on_skip(self, test: str) -> None:
        self._partly_skipped(test)

    def _on_tripwire_passed(self) -> None:
        self.supervisor.tripwire_passed()

    def _on_over(self) -> None:
        self.supervisor.progressed()
        self._is_over = True
