"""A digest of a call that is the same in any process for equal arguments.

It reads objects only through the interpreter's own descriptors, so none of the project's code runs.
"""

from __future__ import annotations

import re
from _blake2 import blake2b
from collections import OrderedDict, deque
from itertools import islice
from operator import itemgetter
from tempfile import gettempdir
from types import (
    BuiltinFunctionType,
    CodeType,
    FrameType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any, Iterable

_DEPTH = 16
_VALUES_PER_ARGUMENT = 5_000
_BYTES_PER_VALUE = 1024
_MRO, _NAME, _MEMBERS = (
    vars(type)[name].__get__ for name in ("__mro__", "__qualname__", "__dict__")
)
# These are pytest's folder for one test, a name that tempfile made, and the address in a repr.
_UNSTABLE = re.compile(
    rf"{re.escape(gettempdir())}/(run-\w+/\w+/tmp/[\w.-]+|[\w.-]*[a-z0-9_]{{8}})| at 0x[0-9a-f]+>"
)
_TIME = ("hour", "minute", "second", "microsecond", "tzinfo")
# These classes are written in C, and keep their values where only a getter or a method finds them.
_ACCESSORS = {
    "date": ("year", "month", "day"),
    "datetime": _TIME,
    "time": _TIME,
    "timezone": ("__repr__",),
    "Decimal": ("as_tuple",),
    "StringIO": ("getvalue", "tell"),
    "BytesIO": ("getvalue", "tell"),
    "BaseException": ("args",),
    "array": ("tobytes",),
    "memoryview": ("tobytes",),
    "ndarray": ("shape", "tobytes"),
}
# Comparing classes by identity keeps a metaclass's `__eq__` and `__hash__` from running.
_PLAIN = frozenset(map(id, (type(None), bool, int, float, str, bytes, list, tuple, dict, set)))
_WRITTEN_IN_C = (GetSetDescriptorType, type(str.join), type(str.__repr__))


class CallDigests:
    def __init__(self) -> None:
        self.cost = 0
        """How many values have been looked at. A long text counts as several."""
        self._enclosing: list[int] = []

    def of_call(self, name: str, arguments: Iterable[object]) -> str:
        """Each argument has its own limit, so that a large `self` does not hide the others."""
        self._enclosing = []
        parts = [self._of(value, self.cost + _VALUES_PER_ARGUMENT) for value in arguments]
        return _joined([name.encode(), *parts]).hex()

    def _of(self, value: Any, limit: int) -> bytes:
        self.cost += 1
        if id(value) in self._enclosing or len(self._enclosing) > _DEPTH:
            return b"..."
        self._enclosing.append(id(value))
        parts = [_NAME(type(value)).encode(), *self._parts(value, limit)]
        self._enclosing.pop()
        return _joined(parts)

    def _parts(self, value: Any, limit: int) -> list[bytes]:
        kind = type(value)
        if issubclass(kind, type):
            return [_NAME(value).encode()]
        if kind is FunctionType or kind is BuiltinFunctionType:
            return [value.__qualname__.encode()]
        if issubclass(kind, ModuleType):
            return [self._of(_attributes(value).get("__name__"), limit)]
        if issubclass(kind, (CodeType, FrameType)):
            return []
        if str(_MEMBERS(kind).get("__module__")).startswith("pathlib") and _is_path(kind):
            # A path's attributes are caches, which depend on what it has been asked.
            return [self._of(str(value), limit)]
        content, attributes = self._content(value, limit), _attributes(value)
        return [*content, *self._entries(attributes, limit)] if attributes else content

    def _content(self, value: Any, limit: int) -> list[bytes]:
        """What it holds as an instance of a built-in type, whatever a subclass overrides."""
        kind = type(value)
        if issubclass(kind, int):
            return [hex(value).encode()]
        if issubclass(kind, float):
            return [float.hex(value).encode()]
        if issubclass(kind, str):
            text = _UNSTABLE.sub("", value)
            self.cost += str.__len__(text) // _BYTES_PER_VALUE
            return [str.encode(text, "utf-8", "surrogatepass")]
        base: Any
        for base in (bytes, bytearray):
            if issubclass(kind, base):
                self.cost += base.__len__(value) // _BYTES_PER_VALUE
                return [base.hex(value).encode()]
        for base in (list, tuple, deque):
            if issubclass(kind, base):
                return [b"%d" % base.__len__(value), *self._ordered(base.__iter__(value), limit)]
        for base in (set, frozenset):
            if issubclass(kind, base):
                return self._unordered(base.__iter__(value), limit)
        if kind is OrderedDict:
            return self._ordered(dict.items(value), limit)
        return self._entries(value, limit) if issubclass(kind, dict) else []

    def _entries(self, mapping: dict[Any, object], limit: int) -> list[bytes]:
        """Names are taken in order, which spends the limit only where there is something to see."""
        entries, left = dict.items(mapping), limit - self.cost
        if len(entries) > left or any(type(key) is not str for key, _ in entries):
            return self._unordered(entries, limit)
        ordered = sorted(entries, key=itemgetter(0))
        return [self._of(part, limit) for entry in ordered for part in entry]

    def _ordered(self, values: Iterable[object], limit: int) -> list[bytes]:
        parts = []
        for value in values:
            if self.cost >= limit:
                break
            parts.append(self._of(value, limit))
        return parts

    def _unordered(self, values: Iterable[object], limit: int) -> list[bytes]:
        """Each has an equal share of what is left, so their order does not decide what is cut."""
        left = max(limit - self.cost, 0)
        listed = list(islice(values, left + 1))
        if len(listed) > left:
            return [b"..."]
        # A share is rounded up to hold at least a key and its value.
        return sorted(self._of(value, self.cost + left // len(listed) + 3) for value in listed)


def _is_path(kind: type) -> bool:
    return any(_NAME(base) == "PurePath" for base in _MRO(kind))


def _attributes(value: object) -> dict[str, object]:
    found: dict[str, object] = {}
    if id(type(value)) in _PLAIN:
        return found
    for base in _MRO(type(value)):
        accessors = _ACCESSORS.get(_NAME(base), ())
        for name, member in _MEMBERS(base).items():
            kind = type(member)
            try:
                if name == "__dict__" and (
                    kind is GetSetDescriptorType or kind is MemberDescriptorType
                ):
                    found.update(dict.items(member.__get__(value)))
                elif kind is MemberDescriptorType and not name.startswith(("__weak", "__vector")):
                    found[name] = member.__get__(value)
                elif name in accessors and issubclass(kind, _WRITTEN_IN_C):
                    got = member.__get__(value)
                    found[name] = got if kind is GetSetDescriptorType else got()
            except (AttributeError, ValueError):  # A slot is empty, or a file is closed.
                continue
    return found


def _joined(parts: list[bytes]) -> bytes:
    return blake2b(b"".join(b"%d:%b" % (len(part), part) for part in parts), digest_size=8).digest()
