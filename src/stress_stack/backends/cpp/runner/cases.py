"""A GoogleTest or Unity program, case by case. It is started anew after a case that ends it."""

from __future__ import annotations

import os
import re
from pathlib import Path

from stress_stack.runners.session import Ran, Session

from .contents import Contents, line_at
from .events import Event, ending, run_probed, show
from .linking import GOOGLETEST, Program
from .listing import Entry
from .meter import Meter

_OUTCOMES = ("passed", "failed", "skipped")
_MOST_STALLS = 25
_ASSERTION = re.compile(r"^\S+: (.+?):(\d+): .*?: (Assertion .* failed\.)$", re.MULTILINE)


class _Case:
    def __init__(self, event: Event) -> None:
        self.file, self.line = event.file, event.number
        self.outcome = ""
        self.message = ""
        self.failure_line = 0
        self.reads: list[str] = []

    def fail_at(self, file: str, line: int, message: str) -> None:
        self.message = self.message or message
        if file == self.file and not self.failure_line:
            self.failure_line = line


class CaseRun:
    def __init__(
        self, session: Session, contents: Contents, meter: Meter, entry: Entry, program: Program
    ) -> None:
        self._session, self._contents, self._meter = session, contents, meter
        self._entry, self._program = entry, program
        self._tripwire = f"{_word()}.{_word()}"
        self._gate = Path(session.scratch, "gate")
        self._in_step = bool(session.request.cover)
        self._cases: dict[str, _Case] = {}
        self._done: set[str] = set()
        self._current = ""
        self._has_cases = self._has_returned = False
        start, tests = f"{entry.prefix}::", session.request.tests
        self._wanted = tests and [test[len(start) :] for test in tests if test.startswith(start)]

    def run(self, path: str) -> bool:
        """Whether the program turned out to have cases. `path` is its main file."""
        stalls = 0
        while stalls < _MOST_STALLS:
            ran = self._start()
            if not self._has_cases:
                return self._never_began(ran, path)
            if self._session.reads() and not self._in_step:
                self._in_step = True  # only then can it be told which case did the reading
                continue
            stalls += ran.timed_out or not self._current
            is_blamed = self._blame(ran)
            ended = {name: case for name, case in self._cases.items() if case.outcome}
            for name in [name for name in ended if name not in self._done]:
                self._record(name, ended[name], ran, path)
            has_stopped = self._session.request.fail_fast and ran.status == 1
            is_all = self._program.framework == GOOGLETEST and len(ended) == len(self._cases)
            if is_all or self._has_returned or not (is_blamed or has_stopped):
                break
        return True

    def _start(self) -> Ran:
        self._current, self._has_returned = "", False
        variables = {"KIT_TRIPWIRE": self._tripwire}
        variables.update({"KIT_GATE": str(self._gate)} if self._in_step else {})
        variables.update({"KIT_STOPS": "1"} if self._session.request.fail_fast else {})
        argv = [self._program.path, *self._entry.arguments]
        if self._program.framework == GOOGLETEST:
            argv.append(f"--gtest_flagfile={self._file('flags', self._flags())}")
        else:
            variables["KIT_DONE"] = self._file("done", sorted(self._done))
            if self._wanted is not None:
                variables["KIT_WANTED"] = self._file("wanted", self._wanted)
        self._session.reads()
        self._meter.collect(None)
        return run_probed(self._session, self._entry, argv, variables, self._hear)

    def _flags(self) -> list[str]:
        names = [name for name in self._cases if name not in self._done] or self._wanted
        patterns = [re.sub(r"[-:*]", "?", name) for name in names or ()]
        picked = ":".join([self._tripwire, *(patterns or self._entry.filters or ["*"])])
        return [f"--gtest_filter={picked.replace(':-', ':*-')}", "--gtest_repeat=1"]

    def _file(self, name: str, lines: list[str]) -> str:
        path = Path(self._session.scratch, name)
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return str(path)

    def _hear(self, event: Event) -> None:
        kind, name = event.kind, event.text
        if name == self._tripwire:
            if kind == "passed":
                self._session.tamper("a test that must fail was reported as passed")
        elif kind in ("planned", "start"):
            self._cases.setdefault(name, _Case(event))
            if kind == "start":
                self._current = name
                self._session.tick()
        elif kind == "failure" and self._current:
            self._cases[self._current].fail_at(event.file, event.number, event.text)
        elif kind in _OUTCOMES and name == self._current:
            case, self._current = self._cases[name], ""
            case.outcome = kind if case.outcome in ("", "passed") else case.outcome
            case.reads = self._step(self._id(name))
        elif kind == "ready":
            self._step("")
        self._has_cases |= kind == "seen"
        self._has_returned |= kind == "returned"

    def _step(self, test: str) -> list[str]:
        if not self._in_step:
            return []
        self._meter.collect(test)
        reads = self._session.reads()
        self._gate.unlink(missing_ok=True)
        return reads

    def _never_began(self, ran: Ran, path: str) -> bool:
        if self._has_returned:
            return False
        show(self._entry.name, "not loaded", ran.output)
        self._session.load_error(path, f"No test began. {ending(ran)[1]}")
        return True

    def _blame(self, ran: Ran) -> bool:
        """If the program ended early, its case gets the blame; between two cases, the next."""
        waiting = [case for case in self._cases.values() if not case.outcome]
        outcome, why = ending(ran)
        if self._current:
            case = self._cases[self._current]
            for file, line, message in _ASSERTION.findall(ran.output)[-1:]:
                case.fail_at(file, int(line), message)
            case.outcome, case.message = outcome, f"{case.message}\n{why}".strip()
            return True
        if self._session.request.fail_fast and ran.status == 1 and not self._has_returned:
            return False
        for case in waiting if self._has_returned else waiting[:1]:
            case.outcome, case.message = "errored", "Its set-up failed, or ended the program."
        return bool(waiting)

    def _record(self, name: str, case: _Case, ran: Ran, main: str) -> None:
        self._done.add(name)
        path = self._contents.inside(case.file) or main
        if self._program.framework != GOOGLETEST:
            self._locate_unity_case(name, case, path, ran.output)
        if self._session.wants(self._id(name)):
            if case.outcome != "passed":
                # A signal or an exception comes with no line, so the whole case stands for it.
                case.failure_line = case.failure_line or case.line
                show(self._id(name), case.outcome, case.message)
            self._session.record(
                *(self._id(name), case.outcome, path, case.line, case.message),
                *(case.failure_line, case.reads),
            )

    def _locate_unity_case(self, name: str, case: _Case, path: str, output: str) -> None:
        """Unity knows only the line that runs a case, and only prints why it failed."""
        text = self._contents.text(f"{self._session.tree}/{path}")
        defined = re.search(rf"\bvoid\s+{re.escape(name)}\s*\([^;{{]*\{{", text)
        case.line = line_at(text, defined.start()) if defined else 0
        failure = re.search(rf":(\d+):{re.escape(name)}:FAIL:? ?(.*)", output)
        if failure and case.outcome == "failed":
            case.fail_at(case.file, int(failure[1]), failure[2] or "It failed.")

    def _id(self, name: str) -> str:
        return f"{self._entry.prefix}::{name}"


def _word() -> str:
    return "".join(chr(ord("a") + byte % 26) for byte in os.urandom(9)).capitalize()
