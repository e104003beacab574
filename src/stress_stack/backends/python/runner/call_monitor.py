"""Follows a target test call by call, to see alterations that are undone before it ends."""

from __future__ import annotations

import sys
from opcode import opmap
from sys import getprofile, setprofile
from types import CodeType, FrameType
from typing import Any, Callable

from .origins import PROJECT, RUNNER, Origins, code_of
from .snapshots import Snapshot

# Following slows a test several times over, so it is given up after this many calls and returns.
_EVENTS = 200_000
_CROSSINGS = 200
_PROBES = 20
_RETURNS = frozenset(opmap[name] for name in ("RETURN_VALUE", "RETURN_CONST") if name in opmap)
EQUALS_ANYTHING = "the project made an object that equals anything"


class CallMonitor:
    def __init__(
        self,
        bodies: list[CodeType],
        assertions: Snapshot,
        origins: Origins,
        on_return: Callable[[], None],
        altered: Callable[[str], None],
    ) -> None:
        self._bodies = {id(code) for code in bodies}
        self._name = bodies[0].co_name if bodies else ""
        self._assertions = assertions
        self._origins = origins
        self._on_return = on_return
        self._altered = altered
        self._crossings = _CROSSINGS
        self._probes = _PROBES
        self._finished = not bodies
        self._profile: object = None
        self._recorder: Any = None

    def start(self) -> None:
        # Before Python 3.12, the call recorder needs the one profile function too.
        recorder = self._recorder = getprofile()
        if recorder is not None and self._origins.of_value(recorder) != RUNNER:
            return
        of_file, bodies, name = self._origins.of_file, self._bodies, self._name
        events = _EVENTS
        outermost: FrameType | None = None

        def profile(frame: FrameType, event: Any, value: object) -> None:
            nonlocal events, outermost
            events -= 1
            if recorder is not None:
                recorder(frame, event, value)
            if event == "return":
                code = frame.f_code
                if frame is outermost:
                    outermost = None
                    self._left_project(value)
                if code.co_name == name and id(code) in bodies:
                    self._finished |= code.co_code[frame.f_lasti] in _RETURNS
                elif (value is True or value is False) and self._probes:
                    self._compared(frame, value)
            elif event == "call":
                if outermost is None and of_file(frame.f_code.co_filename) == PROJECT:
                    outermost = frame
                    self._entered_project()
                if events < 0:
                    setprofile(recorder)

        self._profile = profile
        setprofile(profile)

    def stop(self) -> bool:
        """Whether the test's own body may have run to its end."""
        if self._profile is None or getprofile() is not self._profile:
            return True
        setprofile(self._recorder)
        return self._finished

    def _entered_project(self) -> None:
        self._crossings -= 1
        if self._crossings >= 0:
            self._assertions.reset()

    def _left_project(self, value: object) -> None:
        if self._crossings < 0:
            return
        for name, _ in self._assertions.changes():
            self._altered(f"{name} was changed by the project during a test")
        self._on_return()
        mock = sys.modules.get("unittest.mock")
        if mock is not None and type(value) is type(mock.ANY):
            self._altered(EQUALS_ANYTHING)

    def _compared(self, frame: FrameType, answer: bool) -> None:
        """Only an `__eq__` that has just said yes is asked again, so nothing lazy is forced."""
        code = frame.f_code
        if not code.co_argcount or self._origins.of_file(code.co_filename) != PROJECT:
            return
        variables = frame.f_locals
        subject = variables.get(code.co_varnames[0])
        name = "__eq__" if answer else "__ne__"
        method = next((vars(k)[name] for k in type(subject).__mro__ if name in vars(k)), None)
        if code_of(method) is not code or method is None:
            return
        self._probes -= 1
        other = variables.get(code.co_varnames[1]) if code.co_argcount > 1 else None
        for stranger in (object(), *_unlike(other)):
            try:
                if method(subject, stranger) is answer:
                    self._altered(EQUALS_ANYTHING)
            except Exception:
                continue


def _unlike(value: Any) -> list[object]:
    """Another value of the same type, to catch an `__eq__` that looks only at the type."""
    if type(value) is int:
        return [abs(value) * 7 + 1_000_003]
    if type(value) is str:
        return [f"q7{value}z9"]
    if type(value) in (list, tuple):
        return [type(value)([object(), *value, object()])]
    return []
