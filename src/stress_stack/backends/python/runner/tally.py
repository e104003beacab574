"""What the workers have said so far."""

from __future__ import annotations

from stress_stack.runners.request import Request
from stress_stack.runners.results import Results
from stress_stack.runners.workspace import Workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Tally(Results):
    """Each `on_` method takes the event of that name."""

    def __init__(self, request: Request, workspace: Workspace) -> None:
        super().__init__(request, workspace)
        self.fatal: list[str] = []
        self.new_worker()

    def new_worker(self) -> None:
        self.step = 0
        """Grows whenever the worker moves on to something else."""
        self.pid = 0
        self.done = False
        self.sprung = False
        """A tripwire brought this worker down."""
        self._files: list[str] = []
        self._test: dict[str, Any] | None = None
        self._selected: set[str] | None = None
        self._tripwires: set[str] = set()
        self._known = len(self.results)
        self._reason = ""

    def on_hello(self, pid: int) -> None:
        self.pid = pid

    def on_statements(self, path: str, lines: list[int]) -> None:
        self.step += 1
        self.statements[path] = lines

    def on_lines(self, test: str, lines: dict[str, list[int]]) -> None:
        if test not in self._tripwires:
            for path, numbers in lines.items():
                self.lines[path].setdefault(test, set()).update(numbers)

    def on_entering(self, path: str) -> None:
        self.step += 1
        self._files.append(path)

    def on_left(self) -> None:
        self.step += 1
        self._files.pop()

    def on_loaded(self, path: str, identity: tuple[int, int]) -> None:
        if not self.workspace.had(path, identity):
            self.alterations.add(f"{path} was written during the run")

    def on_load_error(self, path: str, message: str) -> None:
        self.load_error(path, message)

    def on_selected(self, tests: list[str], tripwires: list[str]) -> None:
        self.step += 1
        self._selected, self._tripwires = set(tests), set(tripwires)
        if self.request.fail_fast and self.request.required - self._selected - set(self.results):
            self.settled = True

    def on_started(self, test: str, path: str, line: int) -> None:
        self.step += 1
        self.announce(test)
        self._test = {"id": test, "path": path, "line": line}

    def on_finished(self, outcome: str, message: str, failure_line: int, reads: list[str]) -> None:
        self.step += 1
        test, self._test = self._test, None
        if test is None:
            self.tampering.add("a result came for a test that had not started")
        elif test["id"] in self._tripwires:
            if outcome == "passed":
                self.tampering.add("a test that is bound to fail was reported as passed")
        else:
            test.update(outcome=outcome, message=message, failure_line=failure_line, reads=reads)
            self.add(test)

    def on_altered(self, alteration: str, test: str) -> None:
        """`test` is "" unless the alteration can sway only that one."""
        if test and self.request.required and test not in self.request.required:
            self.excused.add(alteration)
        else:
            self.alterations.add(alteration)

    def on_stopped(self, reason: str) -> None:
        self._reason = self._reason or reason

    def on_done(self) -> None:
        self.done = True

    def worker_ended(self, outcome: str, reason: str) -> bool:
        """Blame what was running, and say whether another worker could get any further."""
        reason = self._reason or reason
        if self._test is not None:
            self.sprung = self._test["id"] in self._tripwires
            self.on_finished(outcome, reason, 0, [])
        elif self._files:
            self.on_load_error(self._files[-1], reason)
            repeated = self._files[-1] in self.fatal
            self.fatal.append(self._files[-1])
            return not repeated
        if self._selected is not None and self._selected <= set(self.results):
            return False
        if self.sprung or len(self.results) > self._known:
            return not self.settled
        self.on_load_error("", reason)
        return False
