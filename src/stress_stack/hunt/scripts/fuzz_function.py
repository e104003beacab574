"""Run atheris on a Python function. A failing input is written down, and the engine goes on."""

from __future__ import annotations

import importlib
import json
import os
import resource
import signal
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from traceback import walk_tb

from .compare_values import difference
from .hunted_function import HuntedFunction, finished

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TICK = 0.25
_MOST_KINDS = 500
_FRAMES = 3
_KEPT_DIFFERENCES = 10


class _TooSlow(BaseException):
    """The hunt finds out later whether the input really hangs."""


def main() -> None:
    settings = json.loads(Path("/opt/hunt/settings.json").read_bytes())
    sys.path.append(settings["engine_folder"])
    atheris = importlib.import_module("atheris")
    set_up, fuzz = atheris.Setup, atheris.Fuzz
    # A MemoryError costs one input, where a full sandbox would cost the round.
    resource.setrlimit(resource.RLIMIT_DATA, (int(os.environ["HUNT_MEMORY"]),) * 2)
    # The function may import more of its package when it is first called.
    with atheris.instrument_imports(include=os.environ["HUNT_PACKAGES"].split()):
        trial = _Trial(HuntedFunction(settings), settings, Path(os.environ["HUNT_FINDINGS"]))
        signal.signal(signal.SIGVTALRM, trial.tick)
        signal.setitimer(signal.ITIMER_VIRTUAL, _TICK, _TICK)
        set_up(sys.argv, trial.run)
        fuzz()


class _Trial:
    def __init__(self, hunted: HuntedFunction, settings: dict[str, Any], findings: Path) -> None:
        self._hunted = hunted
        self._takes = settings["takes"]
        self._file = findings.with_name(settings["name"])
        self._findings = findings
        self._shortest: dict[object, tuple[int, int]] = {}
        self._differences: Counter[str] = Counter()
        self._ticks: int | None = None

    def tick(self, *_: object) -> None:
        if self._ticks is not None:
            self._ticks += 1
            if self._ticks > 1:
                raise _TooSlow

    def run(self, data: bytes) -> None:
        given: str | bytes = data
        if self._takes == "text":
            given = data.decode(errors="ignore")
        elif self._takes == "path":
            self._file.write_bytes(data)
            given = str(self._file)
        try:
            try:
                self._ticks = 0
                sort = self._difference(given)
            finally:
                self._ticks = None
        except BaseException as error:
            if not (isinstance(error, SystemExit) and not error.code):
                self._keep(_kind_of(error), data)
            return
        if sort:
            # Only reducing shows the cause of a difference, so several of each sort are kept.
            self._differences[sort] += 1
            self._keep((sort, self._differences[sort] % _KEPT_DIFFERENCES), data)

    def _difference(self, given: str | bytes) -> str | None:
        hunted = self._hunted
        try:
            ours = finished(hunted.call(given))
        except BaseException as error:
            if hunted.is_refusal(error):
                return None
            raise
        found = hunted.lost_in_round_trip(ours)
        if hunted.compare and not found:
            try:
                theirs = finished(hunted.compare(given))
            except (Exception, SystemExit) as error:
                return str(_kind_of(error))
            found = difference(ours, theirs)
        return found[0] if found else None

    def _keep(self, kind: object, data: bytes) -> None:
        number, size = self._shortest.get(kind, (len(self._shortest), sys.maxsize))
        if len(data) < size and number < _MOST_KINDS:
            self._shortest[kind] = number, len(data)
            with suppress(MemoryError):
                (self._findings / f"{os.getpid()}-{number}").write_bytes(data)


def _kind_of(error: BaseException) -> tuple[object, ...]:
    places = [(frame.f_code, line) for frame, line in walk_tb(error.__traceback__)]
    if isinstance(error, RecursionError):
        return RecursionError, frozenset(code.co_name for code, _ in places[-60:-40])
    if isinstance(error, _TooSlow):
        return _TooSlow, *(code.co_name for code, _ in places[2:-1][:_FRAMES])
    return type(error), *((code.co_name, line) for code, line in places[-_FRAMES:])
