"""Runs one package's tests with `go test -json`, for a Go that the hooks do not fit.

It relies only on what Go documents. The events are made from what the test binary prints, so the
code under test can forge them more easily than those of the hooks.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter, deque
from pathlib import Path

from stress_stack.runners.processes import Command, Exit
from stress_stack.runners.results import TestRecord
from stress_stack.runners.supervisor import Supervisor, run_timed

from .build import Builder
from .failures import cause_of_death, failure, last_logged
from .framework import MOST_DEATHS_PER_FUNCTION, GoTests
from .line_coverage import LineCoverage
from .selection import Package

_NOTE = (
    "Tests ran under `go test -json`, since the runner's hooks do not fit this Go. "
    "Their results are read from what they print, and so are easier to forge."
)
_FILES = '{{.Name}}/{{join .TestGoFiles "/"}}/{{join .XTestGoFiles "/"}}'
_FUNCTION = re.compile(r"^func\s+((?:Test|Fuzz|Example)\w*)\s*\(", re.MULTILINE)
_END = re.compile(r"^\}|\nfunc\b", re.MULTILINE)
# Calls through an interface are not inlined, so they reach a method whose machine code was patched.
_TRIPWIRE = """\
package PACKAGE_test
import "testing"
func FUNCTION(t *testing.T) {
	for name, fail := range map[string]func(testing.TB){
		"a": testing.TB.Fail,
		"b": func(t testing.TB) { t.Error("wrong") },
		"c": func(t testing.TB) { t.Errorf("wrong") },
	} {
		t.Run(name, func(t *testing.T) { fail(t) })
	}
}
"""
_TRIPWIRE_PARTS = ("", "/a", "/b", "/c")
_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
# Here a panic ends the process, and a function that is cut out panics in every row of its table.
_MOST_PANICS_PER_FUNCTION = 200
_MOST_SUBTESTS_COVERED = 1000
_KEPT_LINES = 2000


class JsonTests(GoTests):
    """Make it before the package is built, since it adds a tripwire to the package's tests."""

    # `go test` checks the whole build again before it starts the binary.
    start_allowance = 30

    def __init__(
        self,
        supervisor: Supervisor,
        package: Package,
        plain: Command,
        coverage: LineCoverage,
        builder: Builder,
    ) -> None:
        super().__init__(supervisor, package, plain, coverage)
        self._builder = builder
        self._definitions: dict[str, list[str]] = {}
        """The tests of each top-level name. The package and its `_test` package can share one."""
        self._last_lines: dict[str, int] = {}
        self._interrupted: set[str] = set()
        """Functions that a subtest's death cut short, and that are to run again."""
        self._tripwire = ""
        self._tripwire_is_due = False
        self._runs: Counter[str] = Counter()
        self._printed: dict[str, deque[str]] = {}
        self._output: deque[str] = deque(maxlen=_KEPT_LINES)
        self._failing: list[str] = []
        self.session.fall_back(_NOTE)
        name, *files = builder.describe(package.folder, _FILES).split("/")
        for file in filter(None, files):
            self._find_functions(file)
        request = self.session.request
        if name and (request.watchful or request.allowed_alterations is not None):
            self._add_tripwire(name)

    def run(self) -> list[TestRecord]:
        self._reads()
        results = super().run()
        if self.supervisor.stopped:
            return results
        if self._lacks_tripwire():
            self.session.alter(f"a test that was added to {self._prefix or './'} did not run")
        ran = [test for test in results if test.outcome in ("passed", "failed")]
        if self._reads():
            self._find_readers(ran)
        if self._coverage.needs_profiles:
            self._cover(ran)
        return results

    def command(self) -> Command:
        # The tripwire's failure would hide that of a TestMain, so then it runs afterwards, alone.
        self._tripwire_is_due = self._is_over or "TestMain" not in self._definitions
        self._latest, self._is_over = "", False
        self._runs.clear()
        self._output.clear()
        binary, *given = self._plain.argv
        flags = [flag for flag in given if flag.partition("=")[0] != "-test.v"]
        skipped = [*filter(None, [_value(flags, "-test.skip")]), *map(_pattern, self._to_skip())]
        wanted = _value(flags, "-test.run")
        if wanted and self._tripwire:
            wanted += f"|{_pattern(self._tripwire)}"
        # Both are given even if empty, which undoes a filter that an `init` function has set.
        flags += [f"-test.run={wanted}", f"-test.skip={'|'.join(skipped)}"]
        go = self._builder.test_command(self._package.folder, Path(binary), "-json", "-timeout=0")
        variables = {**go.variables, **self._plain.variables}
        return Command([*go.argv, "-count=1", "-args", *flags], go.folder, variables, quiet=True)

    def read_output(self, line: str) -> None:
        try:
            event = json.loads(line)
            action, name = event["Action"], event.get("Test", "")
        except (ValueError, TypeError, KeyError):
            event, action, name = {"Output": f"{line}\n"}, "output", ""  # It is from `go` itself.
        if action in ("output", "build-output"):
            self._on_output(name, event["Output"])
        elif name and action in ("run", "cont", "pause", *_OUTCOMES):
            self._on_test(action, name)

    def process_ended(self, ended: Exit) -> None:
        # A panic is reported as the failure of a test and of those around it, and is printed after.
        # Those tests are left open, for the supervisor to blame with the panic's message.
        cause, trace = self._cause_of_death(ended)
        function = self._latest.partition("/")[0]
        if cause.startswith("panic: ") and self._failing[-1:] == [function]:
            is_in_function = f".{function.partition('::')[2]}(" in trace.rpartition(cause)[2]
            is_in_subtest = self._latest in self._failing and not is_in_function
            del self._failing[self._failing.index(self._latest if is_in_subtest else function) :]
        self._finish_failing()
        super().process_ended(ended)
        if test := self.supervisor.running:
            self._interrupted.add(self._name(test).partition("/")[0])

    def is_complete(self) -> bool:
        return self._is_over and (self._tripwire_is_due or not self._lacks_tripwire())

    def _cause_of_death(self, ended: Exit) -> tuple[str, str]:
        """`go test` does not pass on the binary's exit status."""
        output = "".join(self._output)
        cause = re.sub(r" \[recovered.*\]$", "", cause_of_death(output))
        return cause or "the test process ended early, or with a failure", output

    def _check_tear_down(self, ended: Exit) -> None:
        if not (self._tripwire and self._tripwire_is_due):
            super()._check_tear_down(ended)

    def _on_output(self, name: str, text: str) -> None:
        self._output.append(text)
        if name:
            self._printed.setdefault(name, deque(maxlen=_KEPT_LINES)).append(text)
        elif text in ("PASS\n", "FAIL\n"):
            self._finish_failing()
            self.supervisor.progressed()
            self._is_over = True
        if not text.startswith(("=== ", "--- PASS")):
            print(text, end="")

    def _on_test(self, action: str, name: str) -> None:
        if action != "fail":
            self._finish_failing()
        if action == "run":
            self._printed.pop(name, None)
            self._runs[name] += 1
        whole = self._identify(name)
        test = self._reported(whole)
        if action in ("run", "cont"):
            self._start(test)
        elif test != whole:
            if action == "fail":
                printed = self._printed.pop(name, ())
                self._printed.setdefault(test.partition("::")[2], deque()).extend(printed)
            elif action == "skip":
                self._partly_skipped(test)
        elif action == "pause":
            for outer in self._lineage(test)[1:2]:
                self._start(outer)
        elif action == "fail":
            self.supervisor.progressed()
            self._failing.append(test)
        else:
            self._finish(test, _OUTCOMES[action])

    def _finish_failing(self) -> None:
        """A failure is held back until the next event shows that no panic came with it."""
        failing, self._failing = self._failing, []
        for test in failing:
            self._finish(test, "failed")

    def _finish(self, test: str, outcome: str) -> None:
        if test not in self._order or self.supervisor.stopped:
            return
        function, (file, _, name) = test.partition("/")[0], test.partition("::")
        printed = "".join(self._printed.pop(name, ()))
        place, line, message = last_logged(printed) if outcome != "passed" else ("", 0, "")
        first, last = self._lines[function], self._last_lines.get(function, 0)
        if outcome == "failed" and message and not place:
            line = first  # It is an example, which fails as a whole.
        elif outcome != "failed" or place != file or not first <= line <= last:
            line = 0
        if outcome == "failed" and not message:
            for inner in reversed(list(self.supervisor.results.values())):
                if inner.outcome == "failed" and inner.id.startswith(f"{self._prefix}{test}/"):
                    message, line = inner.message, inner.failure_line
        self._interrupted.discard(test)
        self.supervisor.finished(self._prefix + test, outcome, failure(message), line)
        if self._latest == test:
            self._latest = self._lineage(test)[:2][-1]

    def _identify(self, name: str) -> str:
        """The test that Go's name stands for. Of two that share it, the internal one runs first."""
        function, slash, rest = name.partition("/")
        if function not in self._definitions:
            self._define(self._package.files[0], function, 0)
        tests = self._definitions[function]
        return tests[min(self._runs[function], len(tests)) - 1] + slash + rest

    @staticmethod
    def _reported(test: str) -> str:
        """The subtests of an unnamed subtest count as part of it."""
        return re.sub(r"(/#[^/]*)/.*", r"\1", test, count=1)

    def _to_skip(self) -> list[str]:
        """Shorter names come first, since Go stops at the first pattern that partly matches."""
        chosen, blamed = set(self._package.chosen), self._blamed()
        results = self.supervisor.results
        panics: Counter[str] = Counter()
        others: Counter[str] = Counter()
        for test in blamed:
            result = results.get(self._prefix + test)
            deaths = panics if result and result.outcome == "failed" else others
            deaths[test.partition("/")[0]] += 1

        def is_left(test: str) -> bool:
            if test == self._tripwire:
                return self._tripwire_is_due and self._prefix + test not in self.supervisor.done
            if chosen.isdisjoint((test, test.partition("::")[0])):
                return False
            if (
                panics[test] >= _MOST_PANICS_PER_FUNCTION
                or others[test] >= MOST_DEATHS_PER_FUNCTION
            ):
                return False
            return self._prefix + test not in self.supervisor.done or test in self._interrupted

        over = [tests[0] for tests in self._definitions.values() if not any(map(is_left, tests))]
        return sorted({*over, *blamed}, key=lambda test: (test.count("/"), test))

    def _find_functions(self, file: str) -> None:
        text = Path(self.session.tree, self._prefix + file).read_text("utf-8", "replace")
        for found in _FUNCTION.finditer(text):
            test = self._define(file, found[1], text.count("\n", 0, found.start()) + 1)
            end = _END.search(text, found.start())
            self._last_lines[test] = text.count("\n", 0, end.start() if end else None) + 1

    def _define(self, file: str, function: str, line: int) -> str:
        test = f"{file}::{function}"
        if test not in self._lines:
            self._definitions.setdefault(function, []).append(test)
        self._lines[test] = line
        return test

    def _add_tripwire(self, package_name: str) -> None:
        """It is in the last file of the external tests, so it runs after the others."""
        word = os.urandom(4).hex()
        file, function = f"zz{word}_test.go", f"TestA{word}"
        source = Path(self.session.scratch, file)
        text = _TRIPWIRE.replace("FUNCTION", function).replace("PACKAGE", package_name)
        source.write_text(text, encoding="utf-8")
        self._builder.toolchain.replace({f"{self.session.tree}/{self._prefix}{file}": str(source)})
        self._tripwire = self._define(file, function, 0)
        self.supervisor.tripwires.update(self._prefix + self._tripwire + p for p in _TRIPWIRE_PARTS)

    def _lacks_tripwire(self) -> bool:
        """Code that prints passes and then exits can't know the tripwire's name."""
        has_pass = any(test.outcome == "passed" for test in self.supervisor.results.values())
        return has_pass and not self.supervisor.tripwires <= self.supervisor.done

    def _reads(self) -> list[str]:
        return self.session.reads() if self.session.request.sources else []

    def _find_readers(self, results: list[TestRecord]) -> None:
        """Some source file was read. Only a process for each function tells which one did it."""
        reads = {}
        for test in results:
            function = self._name(test).partition("/")[0]
            if function not in reads:
                self._run_alone(_pattern(function))
                reads[function] = self._reads()
            test.reads.update(reads[function])

    def _cover(self, results: list[TestRecord]) -> None:
        """What runs with no test at all, such as `init`, is taken off each test's counts."""
        profile = Path(self.session.scratch, "profile")

        def counts(pattern: str) -> Counter[tuple[str, int]]:
            profile.unlink(missing_ok=True)
            self._run_alone(pattern, f"-test.coverprofile={profile}")
            return self._coverage.read_profile(profile)

        outside = counts("^$")
        lines = {"": outside}
        for test in sorted(results, key=lambda test: len(test.lineage())):
            if test.parent and len(lines) > _MOST_SUBTESTS_COVERED:
                self.session.note(f"In {self._prefix or './'}, some subtests share their coverage.")
                lines[test.id] = lines.get(test.parent.id, Counter())
            else:
                lines[test.id] = counts(_pattern(self._name(test))) - outside
        for name, ran in lines.items():
            for path, line in ran:
                self.session.cover(path, (), {name: [line]})

    def _run_alone(self, pattern: str, *flags: str) -> None:
        argv = [*self._plain.argv, f"-test.run={pattern}", *flags]
        run_timed(
            self.session, Command(argv, self._plain.folder, self._plain.variables, quiet=True)
        )


def _pattern(test: str) -> str:
    """For `-test.run` or `-test.skip`: this test alone, with its subtests."""
    names = test.partition("::")[2].split("/")
    return "/".join("^" + re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", name) + "$" for name in names)


def _value(flags: list[str], name: str) -> str:
    values = [flag[len(name) + 1 :] for flag in flags if flag.startswith(f"{name}=")]
    return values[-1] if values else ""
