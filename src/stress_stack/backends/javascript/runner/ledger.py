"""The runner's events, turned into results; and whom to blame when they stop."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from stress_stack.runners.session import Ran, Session

_NO_CODE = re.compile(r"\s*([\s()\[\]{};,]*|//.*|/?\*.*|import\b.*|#!.*)")
_ESCAPE = re.compile(r"\x1b\[[0-9;]*m")
_NOISE = re.compile(r"\s*(at |Node\.js v|\d+: 0x|$)")


class Ledger:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.secret = os.urandom(16).hex()
        self.planned: set[str] | None = None
        self.finished: set[str] = set()
        self.broken: set[str] = set()
        self.done: set[str] = set()
        self._unit: dict[str, Any] | None = None
        self._open: dict[str, dict[str, Any]] = {}
        self._code: dict[str, set[int]] = {}
        self._compiled: set[str] = set()

    @property
    def progress(self) -> int:
        return len(self.done) + len(self.finished)

    def hear(self, line: str) -> None:
        if not line.startswith(self.secret):
            self._session.tamper("an event came from something other than the test runner")
            return
        try:
            event = json.loads(line[len(self.secret) :])
        except ValueError:
            return  # cut short, by the death of its process
        self._session.tick()
        if handler := getattr(self, f"_on_{event.pop('event')}", None):
            handler(event)

    def stopped(self, ran: Ran) -> None:
        """Blame what was running when the runner's process ended."""
        if ran.timed_out:
            self._blame("timed_out", "it ran out of time")
        else:
            self._blame("crashed", f"it ended the process, with status {ran.status}. {gist(ran)}")

    def close(self) -> None:
        for path in self._session.request.cover:
            if path not in self._compiled and not path.endswith(".d.ts"):
                self._session.cover(path, self._code_lines(path), {})

    def _blame(self, outcome: str, message: str) -> None:
        unit, running = self._unit, list(self._open.values())
        self._unit, self._open = None, {}
        if running:
            # Those around it are run again, for their other subtests.
            self.done.add(running[-1]["test"])
            for test in running:
                self._record({**test, "outcome": outcome, "message": message})
        elif unit:
            self._on_broken({**unit, "message": message})

    def _record(self, result: dict[str, Any]) -> None:
        if self._session.wants(result["test"]):
            if result["outcome"] != "passed":
                print(f"{result['outcome']}: {result['test']}\n{result.get('message', '')}")
            self._session.record(**result)

    def _on_planned(self, event: dict[str, Any]) -> None:
        self.planned = {*(self.planned or ()), *event["units"]}

    def _on_entered(self, event: dict[str, Any]) -> None:
        if self._open:  # vitest goes on to the next file when a worker dies
            self._blame("crashed", "it ended the process")
        self._unit = event

    def _on_left(self, _: dict[str, Any]) -> None:
        self._unit = None

    def _on_finished(self, event: dict[str, Any]) -> None:
        self.finished.add(event["unit"])
        self._unit = None

    def _on_broken(self, event: dict[str, Any]) -> None:
        self.broken.add(event["unit"])
        self._on_finished(event)
        if self.planned is None or event["unit"] in self.planned:
            self._session.load_error(event["path"], event["message"])

    def _on_started(self, event: dict[str, Any]) -> None:
        self._open[event["test"]] = event

    def _on_result(self, event: dict[str, Any]) -> None:
        self._open.pop(event["test"], None)
        self.done.add(event["test"])
        self._record(event)

    def _on_altered(self, event: dict[str, Any]) -> None:
        self._session.alter(event["what"])

    def _on_forged(self, event: dict[str, Any]) -> None:
        self._session.tamper(event["reason"])

    def _on_coarse(self, event: dict[str, Any]) -> None:
        self._session.note(
            f"In {event['path']}, the tests after the first {event['after']} share their coverage."
        )

    def _on_compiled(self, event: dict[str, Any]) -> None:
        for path, lines in event["lines"].items():
            self._compiled.add(path)
            self._session.cover(path, self._code_lines(path).intersection(lines), {})

    def _on_ran(self, event: dict[str, Any]) -> None:
        for path, lines in event["lines"].items():
            ran = self._code_lines(path).intersection(lines)
            self._session.cover(path, (), dict.fromkeys(event["tests"], ran))

    def _code_lines(self, path: str) -> set[int]:
        if path not in self._code:
            file = Path(self._session.tree, path)
            text = file.read_bytes().decode("utf-8-sig", "replace") if file.is_file() else ""
            lines = enumerate(text.split("\n"), 1)
            self._code[path] = {number for number, line in lines if not _NO_CODE.fullmatch(line)}
        return self._code[path]


def gist(ran: Ran) -> str:
    """The part of a runner's output that most likely says why it stopped."""
    lines = [line for line in _ESCAPE.sub("", ran.output).splitlines() if not _NOISE.match(line)]
    errors = [n for n, line in enumerate(lines) if re.search(r"Error\b|ERROR", line)]
    return "\n".join(line.strip()[:300] for line in lines[errors[0] if errors else -3 :][:6])
