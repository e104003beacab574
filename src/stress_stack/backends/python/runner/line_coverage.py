"""Records which lines each test runs."""

from __future__ import annotations

import sys
from os.path import realpath
from typing import TYPE_CHECKING, Any

import coverage
from coverage.python import PythonFileReporter

if TYPE_CHECKING:
    from collections.abc import Collection
    from types import CodeType

    from .channel import Plan, Send

# The id for `sys.monitoring`. Python reserves 0 to 2 and 5, so few other tools will want this one.
_TOOL = 4


class LineCoverage:
    def __init__(self, plan: Plan, send: Send) -> None:
        self._send = send
        self._paths = {realpath(f"{plan['tree']}/{path}"): path for path in plan["cover"]}
        self._files: dict[str, tuple[PythonFileReporter, set[int]]] = {}
        self._coverage = coverage.Coverage(
            data_file=None, config_file=False, include=[f"{plan['tree']}/*"]
        )
        self._coverage.clear_exclude()
        if not plan["finished"] and not plan["fatal"]:
            for file, path in self._paths.items():
                send("statements", path, sorted(self._analyse(file)[1]))
        self._tracer = (
            _Monitor(self._paths) if hasattr(sys, "monitoring") else _Tracer(self._coverage)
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


class _Monitor:
    """For Python 3.12 and later. A line reports once, and then runs at full speed."""

    def __init__(self, files: Collection[str]) -> None:
        self._files = files
        self._real: dict[str, str] = {}
        self._seen: list[tuple[CodeType, int]] = []
        self._monitoring = monitoring = sys.monitoring
        self._off, self._line = monitoring.DISABLE, monitoring.events.LINE
        monitoring.use_tool_id(_TOOL, "test runner")
        monitoring.register_callback(_TOOL, monitoring.events.PY_START, self._started)
        monitoring.register_callback(_TOOL, self._line, self._reached)
        monitoring.set_events(_TOOL, monitoring.events.PY_START)

    def _file(self, code: CodeType) -> str:
        name = code.co_filename
        if name not in self._real:
            self._real[name] = name if name in self._files else realpath(name)
        return self._real[name]

    def _started(self, code: CodeType, _offset: int) -> object:
        if self._file(code) in self._files:
            self._monitoring.set_local_events(_TOOL, code, self._line)
        return self._off

    def _reached(self, code: CodeType, line: int) -> object:
        self._seen.append((code, line))
        return self._off

    def take(self) -> dict[str, set[int]]:
        seen, self._seen = self._seen, []
        lines: dict[str, set[int]] = {}
        for code, line in seen:
            lines.setdefault(self._file(code), set()).add(line)
        # By identity, since equal code can be in two files. `restart_events` would do this too, but
        # would make the runner's own functions report again for every test.
        for code in {id(code): code for code, _ in seen}.values():
            self._monitoring.set_local_events(_TOOL, code, 0)
            self._monitoring.set_local_events(_TOOL, code, self._line)
        return lines


class _Tracer:
    """For older Pythons: coverage.py's tracer, which is called for every line that runs."""

    def __init__(self, measurement: coverage.Coverage) -> None:
        measurement.start()
        self._collector: Any = measurement._collector
        self._tracer = sys.gettrace()

    def take(self) -> dict[str, set[int]]:
        # Coverage's own contexts cost a database write for each test, and die with the process.
        lines = {}
        for file, seen in list(self._collector.data.items()):
            if seen:
                lines[file] = set(seen)
                seen.clear()
        if sys.gettrace() is None:
            sys.settrace(self._tracer)
        return lines
