"""Starts vitest, jest, mocha or `node --test`, and reads the events of the hooks beside this file.

The hooks go by units. A unit is a test file as one of the framework's projects sees it, and its
name begins the id of each of its tests.
"""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Dict

from stress_stack.runners.processes import Command, Exit
from stress_stack.runners.supervisor import Framework, Supervisor

from .builds import Builds, Need
from .line_coverage import LineCoverage

Event = Dict[str, Any]

# Workers don't inherit the descriptor, but they can open it by its name.
_WITH_CHANNEL = 'TEST_RUNNER_CHANNEL=/proc/$$/fd/$TEST_RUNNER_EVENTS exec "$@"'
_ESCAPE = re.compile(r"\x1b\[[0-9;]*m")
_NOISE = re.compile(r"\s*(at |Node\.js v|\d+: 0x|$)")


class SuiteState:
    """What the commands of one run share. A file that two of them would run is run once."""

    def __init__(self, coverage: LineCoverage, builds: Builds) -> None:
        self.coverage, self.builds = coverage, builds
        self.completed: set[str] = set()
        self.broken: set[str] = set()

    def has_run(self, path: str) -> bool:
        return f"{path}::" in self.completed


class NodeTests(Framework):
    def __init__(
        self,
        supervisor: Supervisor,
        node: Command,
        plan: dict[str, object],
        state: SuiteState,
        units: set[str] | None = None,
    ) -> None:
        """Give `units` if the hooks won't say which are planned."""
        super().__init__(supervisor)
        self._node, self._plan, self._planned = node, plan, units
        self._coverage, self._builds = state.coverage, state.builds
        self._completed, self._broken = state.completed, state.broken
        self._need: Need | None = None
        """What the tests were found to lack. The process is ended, and started again after it."""
        self._has_built = False
        self._unit = ""
        self._found_nothing = False

    def command(self) -> Command:
        plan = {
            **self._plan,
            "key": self.supervisor.key,
            "done": sorted(self.supervisor.done),
            "completed": sorted(self._completed),
            "broken": sorted(self._broken),
        }
        self._unit, self._has_built, self.restarts_cheaply = "", False, False
        file = Path(self.session.scratch, "plan.json")
        file.write_text(json.dumps(plan))
        variables = {**self._node.variables, "TEST_RUNNER_PLAN": str(file)}
        argv = ["sh", "-c", _WITH_CHANNEL, "sh", *self._node.argv]
        return Command(argv, self._node.folder, variables)

    def read_event(self, line: str) -> None:
        try:
            event = json.loads(line)
        except ValueError:
            return  # The process died in the middle of a line.
        self.supervisor.progressed()
        if "message" in event and not self._need:
            self._need = self._builds.need_in(
                event["message"], Path(self.session.tree, event["path"])
            )
        if not self._need and (handler := getattr(self, f"_on_{event['event']}", None)):
            handler(event)

    def must_stop(self) -> bool:
        return self._need is not None

    def process_ended(self, ended: Exit) -> None:
        self.session.hidden_tests.reveal()  # A process that died has left its file blank.
        if ended.status and not (self._need or self._unit or self.is_complete()):
            # The framework's own settings may import a package of the tree.
            self._need = self._builds.need_in(_gist(ended.output), Path(self._node.folder or ""))
        if self._need and not self.supervisor.stopped:
            self._builds.meet(self._need)
            self._need, self._unit, self._has_built, self.restarts_cheaply = None, "", True, True
            self.supervisor.interrupted()
            self.supervisor.left()
            return
        self._found_nothing = self._planned is None and ended.status == 0
        if self._unit and not self.supervisor.running:
            self._broken.add(self._unit)
            self._completed.add(self._unit)

    def explain(self, ended: Exit) -> tuple[str, str, int]:
        gist = _gist(ended.output)
        if self._unit or self.supervisor.running:
            return "crashed", f"it ended the process, with status {ended.status}. {gist}", 0
        return "crashed", gist or super().explain(ended)[1], 0

    def is_complete(self) -> bool:
        if self._has_built:
            return False
        return self._found_nothing if self._planned is None else self._planned <= self._completed

    def files_done(self) -> int:
        return len(self._completed)

    def _is_planned(self, unit: str) -> bool:
        """mocha also loads files that were not asked for, since they may hold shared hooks."""
        return self._planned is None or unit in self._planned

    def _on_planned(self, event: Event) -> None:
        self._planned = {*(self._planned or ()), *event["units"]}

    def _on_entered(self, event: Event) -> None:
        if self.supervisor.running:  # vitest goes on to the next file when a worker dies.
            self.supervisor.died("crashed", "it ended the process")
        self.supervisor.left()
        self._unit = event["unit"]
        if self._is_planned(self._unit):
            self.supervisor.entered(event["path"])

    def _on_left(self, _: Event) -> None:
        self._unit = ""
        self.supervisor.left()

    def _on_completed(self, event: Event) -> None:
        self._completed.add(event["unit"])
        self._on_left(event)

    def _on_load_error(self, event: Event) -> None:
        self.restarts_cheaply = True  # mocha needs a new process after each file that won't load.
        self._broken.add(event["unit"])
        self._on_completed(event)
        if self._is_planned(event["unit"]):
            self.session.load_error(event["path"], event["message"])

    def _on_started(self, event: Event) -> None:
        """A test that starts while another runs is a subtest, which only `node --test` has."""
        outer = self.supervisor.running
        parent = outer.id if outer else ""
        self.supervisor.started(event["test"], event["path"], event.get("line", 0), parent)

    def _on_finished(self, event: Event) -> None:
        test, outcome, message = event["test"], event["outcome"], event.get("message", "")
        if test not in self.supervisor.open_tests:  # It was skipped, or its hook failed.
            self._on_started(event)
        if outcome != "passed" and self.session.wants(test):
            print(f"{outcome}: {test}\n{message}")
        line = event.get("failure_line", 0)
        self.supervisor.finished(test, outcome, message, line, event["reads"])

    def _on_tripwire_passed(self, _: Event) -> None:
        self.supervisor.tripwire_passed()

    def _on_false_pass(self, _: Event) -> None:
        self.session.tamper("a test passed that failed or did not run")

    def _on_altered(self, event: Event) -> None:
        self.session.alter(event["what"])

    def _on_full(self, _: Event) -> None:
        self.restarts_cheaply = True

    def _on_note(self, event: Event) -> None:
        self.session.note(event["text"])

    def _on_coarse(self, event: Event) -> None:
        self.session.note(
            f"In {event['path']}, the tests after the first {event['after']} share their coverage."
        )

    def _on_statements(self, event: Event) -> None:
        self._coverage.compiled(event["lines"])

    def _on_lines(self, event: Event) -> None:
        self._coverage.ran(event["tests"], event["lines"])


def _gist(output: str) -> str:
    """The part of a framework's output that most likely says why it stopped."""
    lines = [line for line in _ESCAPE.sub("", output).splitlines() if not _NOISE.match(line)]
    errors = [n for n, line in enumerate(lines) if re.search(r"Error\b|ERROR", line)]
    return "\n".join(line.strip()[:300] for line in lines[errors[0] if errors else -3 :][:6])
