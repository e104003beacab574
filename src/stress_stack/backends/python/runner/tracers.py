"""Two ways to learn which lines have run since one last asked."""

from __future__ import annotations

import sys
from os.path import realpath
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Collection
    from types import CodeType

    import coverage

# Python reserves none above 2 but 5, so the project's own tools are unlikely to want it.
_TOOL = 4


class Monitor:
    """For Python 3.12 and later. A line reports once, and then runs at full speed."""

    def __init__(self, files: Collection[str]) -> None:
        self._files = files
        self._real: dict[str, str] = {}
        self._seen: list[tuple[CodeType, int]] = []
        self._monitoring = monitoring = sys.monitoring
        self._off, self._line = monitoring.DISABLE, monitoring.events.LINE
        monitoring.use_tool_id(_TOOL, "kit")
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


class Tracer:
    """coverage.py's, which is called for every line that runs."""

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
