"""Showing a run as it goes, on stderr."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from stress_stack.cli.console import note
from stress_stack.domain.prose import printable
from stress_stack.engine.events import StepRecord, StepStatus, Watcher

_MARKS = {StepStatus.RAN: "+", StepStatus.CACHED: "=", StepStatus.FAILED: "!"}
_HEARTBEAT_SECONDS = 15


class _Lines(Watcher):
    """A line for each finished step. It also keeps what is running, for whoever shows that."""

    def __init__(self) -> None:
        self._running: dict[str, tuple[float, str]] = {}
        self.last_line = time.monotonic()

    def working(self, step_id: str, text: str) -> None:
        since = self._running.get(step_id, (time.monotonic(), ""))[0]
        self._running[step_id] = (since, text)

    def stopped(self, step_id: str) -> None:
        self._running.pop(step_id, None)

    def finished(self, record: StepRecord) -> None:
        took = "cached" if record.status is StepStatus.CACHED else f"{record.seconds:.1f}s"
        if record.id == record.stage:
            self.note(f"{_MARKS[record.status]} {record.id:<10} {record.summary} ({took})")
        elif record.status is not StepStatus.CACHED:
            self.note(f"    {record.id.partition(':')[2]}: {record.summary} ({took})")

    def note(self, text: str) -> None:
        self.last_line = time.monotonic()
        note(text)

    def running(self) -> list[str]:
        now = time.monotonic()
        return [
            printable(f"{name.partition(':')[2] or name}{text and ': '}{text} ({now - since:.0f}s)")
            for name, (since, text) in self._running.copy().items()
        ]


@contextmanager
def watching() -> Iterator[Watcher]:
    lines = _Lines()
    with _live(lines) if sys.stderr.isatty() else _heartbeat(lines):
        yield lines


@contextmanager
def _live(lines: _Lines) -> Iterator[None]:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    def status() -> Text:
        text = "\n".join(f"… {line}" for line in lines.running())
        return Text(text, style="dim", no_wrap=True, overflow="ellipsis")

    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
    with Live(console=console, get_renderable=status, transient=True, redirect_stdout=False):
        yield


@contextmanager
def _heartbeat(lines: _Lines) -> Iterator[None]:
    """A log can't be redrawn, so it gets a line whenever it has been quiet for long."""
    ended = Event()

    def beat() -> None:
        while not ended.wait(1):
            if time.monotonic() - lines.last_line >= _HEARTBEAT_SECONDS and lines.running():
                lines.note(f"… {'; '.join(lines.running())}")

    Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
