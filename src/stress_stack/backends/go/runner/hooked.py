"""Runs one package's test binary, and reads the events that hooks.go sends from inside it."""

from __future__ import annotations

import os
import posixpath
from pathlib import Path

from stress_stack.runners.processes import Command, Exit
from stress_stack.runners.results import TestRecord
from stress_stack.runners.supervisor import Framework, Supervisor

from .messages import cause_of_death, failure, line_in_traceback
from .meter import Meter
from .suite import Package

# With one test at a time, a crash and each line that runs have one test to belong to.
_ALWAYS = ("-test.parallel=1", "-test.paniconexit0")
_MOST_DEATHS_PER_FUNCTION = 4
_UNESCAPED = {0x1F: "\n", 0x1E: "\t"}


class HookedTests(Framework):
    """The hooks name a test by its id within the package, such as `lex_test.go::TestLex/empty`."""

    restarts_cheaply = True

    def __init__(
        self,
        supervisor: Supervisor,
        package: Package,
        argv: list[str],
        variables: dict[str, str],
        meter: Meter,
    ) -> None:
        super().__init__(supervisor)
        self.files = package.paths
        self._package, self._argv, self._variables, self._meter = package, argv, variables, meter
        self._prefix = posixpath.join(package.folder, "")
        self._lines: dict[str, int] = {}
        self._started: dict[str, int] = {}
        self._reads: dict[str, set[str]] = {}
        self._latest = ""
        self._is_over = False

    def command(self) -> Command:
        self._latest, self._is_over = "", False
        done = [test[len(self._prefix) :] for test in self.supervisor.done]
        blamed = [test[len(self._prefix) :] for test in self.supervisor.blamed]
        functions = [test.partition("/")[0] for test in blamed]
        hopeless = [
            each for each in functions if functions.count(each) >= _MOST_DEATHS_PER_FUNCTION
        ]
        steps = {"run": self._package.chosen, "omit": done + hopeless, "fail": blamed}
        lines = [f"{verb} {test}" for verb, tests in steps.items() for test in tests]
        plan = Path(self.session.scratch, "plan")
        plan.write_bytes(os.fsencode("\n".join([self.supervisor.key, *lines])))
        return Command(
            [self._argv[0], *_ALWAYS, *self._argv[1:]],
            str(Path(self.session.tree, self._package.folder)),
            {**self._variables, "KIT_PLAN": str(plan)},
        )

    def read_event(self, line: str) -> None:
        try:
            _, kind, *fields = line.split("\t")
            getattr(self, f"_on_{kind}")(*fields)
        except (AttributeError, TypeError, ValueError, LookupError):
            return  # The process was ended in the middle of a line.

    def process_ended(self, ended: Exit) -> None:
        if self.supervisor.running:
            self._is_over = False
        elif self._is_over:
            self._check_tear_down(ended)
        elif self._latest:
            # Between tests, it is most likely a goroutine of the last one that ended the process.
            self._on_run(self._latest)

    def explain(self, ended: Exit) -> tuple[str, str, int]:
        cause = cause_of_death(ended.output) if ended.status == 2 else ""
        outcome = "failed" if cause.startswith("panic: ") else "crashed"
        message = cause or super().explain(ended)[1]
        if test := self.supervisor.running:
            return outcome, message, line_in_traceback(ended.output, test.path, test.line)
        return outcome, message if self._is_over else f"before any test ran, {message}", 0

    def is_complete(self) -> bool:
        return self._is_over

    def arranged(self, results: list[TestRecord]) -> list[TestRecord]:
        """With what each one read, and in the order of the report."""

        def place(test: TestRecord) -> tuple[int, bool, int, int]:
            # Direct subtests come first, as they started, so they follow the rows of a table.
            name = test.id[len(self._prefix) :]
            function = name.partition("/")[0]
            return ends[function], name == function, name.count("/"), self._started[name]

        ends = {t.id[len(self._prefix) :].partition("/")[0]: n for n, t in enumerate(results)}
        for test in results:
            name = test.id[len(self._prefix) :]
            for reader in ("", f"{name}/", *self._lineage(name)):
                test.reads.update(self._reads.get(reader, ()))
        return sorted(results, key=place)

    def _check_tear_down(self, ended: Exit) -> None:
        """A TestMain can fail its package after the tests, as one that looks for leaks does."""
        results = list(self.supervisor.results.values())
        has_failure = any(test.outcome == "failed" for test in results)
        if ended.status == 0 or self.supervisor.blamed or has_failure:
            return
        reason = "it ran out of time" if ended.timed_out else self.explain(ended)[1]
        for test in results:
            if test.parent is None:
                self.supervisor.finished(test.id, "errored", f"after the tests, {reason}")
        print(f"{posixpath.join('.', self._package.folder)}: after the tests, {reason}")

    def _on_found(self, test: str, line: str) -> None:
        self._lines[test] = int(line)

    def _on_run(self, test: str) -> None:
        if test:
            self._latest = test
            self._started.setdefault(test, len(self._started))
            parent = "".join(self._prefix + name for name in self._lineage(test)[1:2])
            path, line = test.partition("::")[0], self._lines[test.partition("/")[0]]
            self.supervisor.started(self._prefix + test, self._prefix + path, line, parent)

    def _on_end(self, test: str, outcome: str, line: str, message: str) -> None:
        message = message and failure(message.translate(_UNESCAPED))
        self.supervisor.finished(self._prefix + test, outcome, message, int(line))

    def _on_cover(self, test: str, path: str, blocks: str) -> None:
        tests = [self._prefix + each for each in self._lineage(test)] if test else [""]
        self._meter.ran(tests, path, blocks)

    def _on_read(self, test: str, file: str) -> None:
        """What a test read counts against its subtests, and against those that it is part of."""
        path = posixpath.relpath(file, self.session.tree)
        if path in self.session.request.sources:
            for each in (test, *(f"{above}/" for above in self._lineage(test))):
                self._reads.setdefault(each, set()).add(path)

    def _on_skip(self, test: str) -> None:
        self.session.alter(f"a part of {self._prefix}{test} was skipped")

    def _on_tripwire(self) -> None:
        self.supervisor.tripwire_passed()

    def _on_over(self) -> None:
        self.supervisor.progressed()
        self._is_over = True

    def _lineage(self, test: str) -> list[str]:
        """A test and those that it is part of. A subtest's own name may hold a slash too."""
        parts = test.split("/")
        names = ("/".join(parts[:count]) for count in range(len(parts), 0, -1))
        return [name for name in names if name in self._started]
