"""Work in a forked copy of this process, which may hang, crash or be left in any state."""

from __future__ import annotations

import json
import os
import random
import resource
import signal
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Callable, NoReturn

Emit = Callable[[object], object]
_HEADROOM = 2**29
_CLOCK_FACTOR = 20
# Tests may mock these.
_dumps, _write, _exit, _set_timer = json.dumps, os.write, os._exit, signal.setitimer


def in_fork(work: Callable[[Emit], object]) -> list[Any]:
    """What `work` emitted before it ended, in whatever way."""
    with TemporaryFile() as file:
        child = os.fork()
        if not child:
            try:
                os.setpgid(0, 0)
                _cap_memory()
                # A test that draws at random must judge a mutant alike in every run.
                random.seed(0)
                work(lambda value: _write(file.fileno(), f"{_dumps(value)}\n".encode()))
            finally:
                _exit(0)
        os.waitpid(child, 0)
        with suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        file.seek(0)
        return [json.loads(line) for line in file if line.endswith(b"\n")]


def allow(seconds: float) -> None:
    """The fork ends after this much more CPU time, or after far longer by the clock."""
    _set_timer(signal.ITIMER_PROF, seconds)
    _set_timer(signal.ITIMER_REAL, seconds * _CLOCK_FACTOR)


def read_job() -> Any:
    return json.loads((Path(__file__).parents[2] / "job.json").read_bytes())


def finish(answer: object) -> NoReturn:
    """No exit handler of the project's is run, and no thread of its is waited for."""
    Path("/out/answer.json").write_text(_dumps(answer))
    sys.stdout.flush()
    _exit(0)


def _cap_memory() -> None:
    """Or else one greedy mutant would bring the whole sandbox down."""
    with suppress(OSError, ValueError):
        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (size + _HEADROOM, size + _HEADROOM))
