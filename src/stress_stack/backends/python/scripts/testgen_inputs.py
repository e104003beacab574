"""Find calls to try on a function: record those that tests make, and make more from its hints."""

from __future__ import annotations

import doctest
import enum
import inspect
import re
import sys
from contextlib import contextmanager, suppress
from types import CodeType, FrameType
from typing import Any, Collection, Iterator

from .testgen_forks import LiveFunction
from .testgen_values import Callee, UnwritableError, ValueWriter, arguments, callees, portable

SUBJECT = "subject"
_MOST_SEEDS = 40
_MOST_CALLS = 300
_MOST_PRIOR = 4


class CallRecorder:
    """Records, as small programs, the calls through which tests and doctests reach a function."""

    def __init__(self, functions: list[LiveFunction], sources: Collection[str]) -> None:
        self._sources = frozenset(sources)
        self.writer = ValueWriter(self._sources)
        self.callees = callees(self.writer)
        self._numbers = {t.objects[0].__code__: n for n, t in enumerate(functions) if t.objects}
        self.direct: list[dict[str, None]] = [{} for _ in functions]
        self.indirect: list[dict[str, None]] = [{} for _ in functions]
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


_ROWS = 3
_EXAMPLES = {
    "int": ["3", "10", "7", "1"],
    "float": ["2.5", "0.5", "10.0"],
    "bool": ["True", "False"],
    "str": ["'abc'", "'Hello World'", "'a'"],
    "bytes": ["b'abc'", "b'a b'"],
    "None": ["None"],
    "Decimal": [f"_ref('decimal', 'Decimal')({n!r})" for n in ("2.50", "10", "0.01")],
    "date": [f"_ref('datetime', 'date')({day})" for day in ("2020, 1, 31", "2021, 6, 15")],
    "datetime": ["_ref('datetime', 'datetime')(2020, 1, 31, 12, 30)"],
    "timedelta": [f"_ref('datetime', 'timedelta')({span})" for span in ("days=2", "seconds=90")],
    "Callable": ["str", "bool"],
}
_UNKNOWN = ["3", "'abc'", "[3, 1, 2]"]
_SEQUENCES = re.compile(r"list|sequence|iterable|collection|mutablesequence")
_MAPPINGS = re.compile(r"dict|mapping|mutablemapping")


class Hints:
    """Makes up calls from a function's type hints and defaults."""

    def __init__(self, recorder: CallRecorder) -> None:
        self._writer = recorder.writer
        self._classes = {
            value.__name__: value
            for value, _ in recorder.writer.public.values()
            if issubclass(type(value), type) and isinstance(value, type)
            if value.__module__ in recorder.writer.modules
        }

    def programs(self, callee: Callee) -> list[str]:
        rows = self._rows(callee.parameters(), depth=0)
        if callee.owner is None or not callee.receiver:
            return [callee.call("", row) for row in rows]
        if callee.receiver != "instance":
            return [callee.call(self._writer.name(callee.owner), row) for row in rows]
        return [
            f"{SUBJECT} = {instance}\n{callee.call(SUBJECT, row)}"
            for instance in self._instances(callee.owner, depth=0)
            for row in rows
        ]

    def options(self, callee: Callee) -> list[tuple[str, str]]:
        """Values for the parameters that a call may leave out."""
        return [
            (parameter.name, example)
            for parameter in callee.parameters()
            if parameter.default is not parameter.empty
            and parameter.kind != parameter.POSITIONAL_ONLY
            for example in self._for(parameter, depth=0)[:_ROWS]
        ]

    def _rows(self, parameters: list[inspect.Parameter], depth: int) -> list[list[str]]:
        rows: list[list[str]] = [[] for _ in range(_ROWS)]
        for position, parameter in enumerate(parameters):
            if parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD:
                examples = self._for(parameter, depth)
                name = f"{parameter.name}=" if parameter.kind == parameter.KEYWORD_ONLY else ""
                # Typed arguments differ from each other; untyped ones agree in their type.
                shift = 0 if examples is _UNKNOWN else position
                for number, row in enumerate(rows):
                    row.append(name + examples[(number + shift) % len(examples)])
        return rows

    def _for(self, parameter: inspect.Parameter, depth: int) -> list[str]:
        hint: Any = parameter.annotation
        if hint is parameter.empty:
            is_telling = parameter.default is not parameter.empty and parameter.default is not None
            hint = type(parameter.default) if is_telling else ""
        text = hint.__name__ if type(hint) in (type, enum.EnumMeta) else str(hint)
        return self._examples(re.sub(r"\b(\w+\.)+(?=[A-Za-z])", "", text), depth)

    def _examples(self, hint: str, depth: int) -> list[str]:
        if len(_split(hint, "|")) > 1:
            return self._any_of(_split(hint, "|"), depth)
        head, _, rest = hint.strip("'\" ").partition("[")
        inner = _split(rest[:-1], ",")
        if head in ("Optional", "Union"):
            return self._any_of(inner + ["None"] * (head == "Optional"), depth)
        if head == "Literal":
            return inner
        if head in self._classes and depth < 2:
            return self._instances(self._classes[head], depth + 1) or _UNKNOWN
        return _EXAMPLES.get(head) or self._containers(head.lower(), inner, depth)

    def _containers(self, kind: str, inner: list[str], depth: int) -> list[str]:
        mapping = _MAPPINGS.fullmatch(kind)
        if not (mapping or _SEQUENCES.fullmatch(kind) or kind in ("tuple", "set", "frozenset")):
            return _UNKNOWN
        columns = [self._examples(hint, depth) for hint in inner if hint not in ("", "...")]
        columns = [_EXAMPLES["int"] if column is _UNKNOWN else column for column in columns]
        if kind == "tuple" and len(columns) > 1:
            return [f"({', '.join(column[n % len(column)] for n, column in enumerate(columns))})"]
        items = (columns[-1] if columns else _EXAMPLES["int"])[:_ROWS]
        if mapping:
            keys = (columns[0] if columns else _EXAMPLES["str"])[:_ROWS]
            items = [f"{key}: {items[n % len(items)]}" for n, key in enumerate(keys)]
        form = "({},)" if kind == "tuple" else "{{{}}}" if mapping or "set" in kind else "[{}]"
        return [form.format(", ".join(items)), form.format(items[0])]

    def _any_of(self, hints: list[str], depth: int) -> list[str]:
        columns = [self._examples(hint, depth) for hint in hints]
        return [column[n] for n in range(_ROWS) for column in columns if n < len(column)]

    def _instances(self, kind: type, depth: int) -> list[str]:
        if issubclass(kind, enum.Enum):
            return [self._writer.argument(member) for member in list(kind)[:_ROWS]]
        seen = {text for value, text in self._writer.built.values() if type(value) is kind}
        found = sorted(seen, key=lambda text: (len(text), text))[:_ROWS]
        with suppress(UnwritableError, ValueError, TypeError):
            parameters = list(inspect.signature(kind).parameters.values())
            name = self._writer.name(kind)
            found += [f"{name}({', '.join(row)})" for row in self._rows(parameters, depth)]
        return list(dict.fromkeys(found))


def _split(text: str, separator: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character == "[") - (character == "]")
        if character == separator and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]
