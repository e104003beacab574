"""Records, as small programs, the calls through which tests and doctests reach the targets."""

from __future__ import annotations

import doctest
import sys
from contextlib import contextmanager, suppress
from types import CodeType, FrameType
from typing import Any, Collection, Iterator

from .testgen_calls import Callee, arguments, callees
from .testgen_targets import Target
from .testgen_values import Writer, portable

SUBJECT = "subject"
_MOST_SEEDS = 40
_MOST_CALLS = 300
_MOST_PRIOR = 4


class Recorder:
    def __init__(self, targets: list[Target], sources: Collection[str]) -> None:
        self._sources = frozenset(sources)
        self.writer = Writer(self._sources)
        self.callees = callees(self.writer)
        self._numbers = {t.functions[0].__code__: n for n, t in enumerate(targets) if t.functions}
        self.direct: list[dict[str, None]] = [{} for _ in targets]
        self.indirect: list[dict[str, None]] = [{} for _ in targets]
        self._prior: dict[int, list[str]] = {}
        self._entry: FrameType | None = None
        self._call: tuple[Callee, object, str] | None = None
        self._program: str | None = None
        self._left = 0

    @contextmanager
    def recording(self) -> Iterator[None]:
        self._entry, self._left = None, _MOST_CALLS
        sys.setprofile(self._event)
        try:
            yield
        finally:
            sys.setprofile(None)

    def run_examples(self, text: str, module: str) -> None:
        names = dict(vars(self.writer.modules[module]))
        for example in doctest.DocTestParser().get_examples(text):
            with suppress(BaseException), self.recording():
                exec(example.source, names)

    def _event(self, frame: FrameType, event: str, value: Any) -> None:
        if event == "call" and frame.f_code.co_filename in self._sources:
            self._enter(frame, frame.f_code)
        elif event == "return" and frame is self._entry:
            self._entry = None
            if self._call:
                self._remember(*self._call, value)

    def _enter(self, frame: FrameType, code: CodeType) -> None:
        is_entry = self._entry is None and code in self.callees
        number = self._numbers.get(code)
        if not is_entry and number is None:
            return
        call, program = self._describe(frame)
        if is_entry:
            self._entry, self._call, self._program = frame, call, program
        if number is not None:
            _add(self.direct[number], program)
            if self._entry and not is_entry:
                _add(self.indirect[number], self._program)
        elif not self._left:
            sys.setprofile(None)

    def _describe(self, frame: FrameType) -> tuple[tuple[Callee, object, str] | None, str | None]:
        if not self._left or frame.f_code not in self.callees:
            return None, None
        self._left -= 1
        callee, values = self.callees[frame.f_code], dict(frame.f_locals)
        try:
            written = arguments(callee, values, self.writer)
            first = values[frame.f_code.co_varnames[0]] if callee.receiver else None
            if callee.receiver != "instance":
                kind = type(first) if callee.receiver == "new" else first
                text = portable(callee.call(self.writer.name(kind) if kind else "", written))
                return (callee, first, text), text
            receiver, call = self.writer.argument(first), callee.call(SUBJECT, written)
            program = "\n".join([f"{SUBJECT} = {receiver}", *self._prior.get(id(first), ()), call])
            return (callee, first, call), program
        except Exception:  # The project's own code runs in here, and may raise anything.
            return None, None

    def _remember(self, callee: Callee, first: object, text: str, returned: object) -> None:
        built = self.writer.built
        if callee.receiver == "new":
            built.setdefault(id(first), (first, text))
        elif callee.receiver == "instance" and id(first) in built and returned is None:
            prior = self._prior.setdefault(id(first), [])
            if len(prior) < _MOST_PRIOR:
                prior.append(text)
        elif self.writer.owns(returned) and self._program:
            with suppress(Exception):
                if callee.receiver == "instance":
                    text = text.replace(SUBJECT, self.writer.argument(first), 1)
                built.setdefault(id(returned), (returned, text))


def _add(seeds: dict[str, None], program: str | None) -> None:
    if program and len(seeds) < _MOST_SEEDS:
        seeds[program] = None
