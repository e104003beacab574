"""Records which lines each test runs."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

import coverage
from coverage.python import PythonFileReporter

from .tracers import Monitor, Tracer

if TYPE_CHECKING:
    from .channel import Send
    from .plan import Plan


class Meter:
    def __init__(self, plan: Plan, send: Send) -> None:
        self._send = send
        self._paths = {os.path.realpath(f"{plan['tree']}/{path}"): path for path in plan["cover"]}
        self._files: dict[str, tuple[PythonFileReporter, set[int]]] = {}
        self._coverage = coverage.Coverage(
            data_file=None, config_file=False, include=[f"{plan['tree']}/*"]
        )
        self._coverage.clear_exclude()
        if not plan["finished"] and not plan["fatal"]:
            for file, path in self._paths.items():
                send("statements", path, sorted(self._analyse(file)[1]))
        self._tracer = (
            Monitor(self._paths) if hasattr(sys, "monitoring") else Tracer(self._coverage)
        )

    def _analyse(self, file: str) -> tuple[PythonFileReporter, set[int]]:
        if file not in self._files:
            reporter = PythonFileReporter(file, self._coverage)
            try:
                statements = set(reporter.lines())
            except Exception:  # Missing, or not Python that parses: no line of it can run.
                statements = set()
            self._files[file] = reporter, statements
        return self._files[file]

    def flush(self, test: str) -> None:
        """Credit `test` with what ran since the last call."""
        lines = {}
        for file, seen in self._tracer.take().items():
            if file in self._paths:
                reporter, statements = self._analyse(file)
                ran = statements and statements & reporter.translate_lines(list(seen))
                if ran:
                    lines[self._paths[file]] = list(ran)
        if lines:
            self._send("lines", test, lines)
