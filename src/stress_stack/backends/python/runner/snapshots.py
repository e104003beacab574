"""Remembers what the names in some modules and classes stand for, and says what changed."""

from __future__ import annotations

import builtins
from itertools import chain
from operator import is_
from types import ModuleType
from typing import Any, Iterable, Mapping

ABSENT = object()
_MUTABLE = 1 << 9  # Py_TPFLAGS_HEAPTYPE
_BUILT_IN = frozenset(name for name in vars(builtins) if not name.startswith("_"))


def with_classes(modules: Iterable[ModuleType]) -> dict[str, object]:
    owners: dict[str, object] = {}
    for module in modules:
        owners[module.__name__] = module
        for value in list(vars(module).values()):
            # Pytest says that some of its own classes are from "builtins" or "pytest".
            homes = (module.__name__, "builtins", "pytest")
            if isinstance(value, type) and value.__flags__ & _MUTABLE and value.__module__ in homes:
                owners[f"{value.__module__}.{value.__qualname__}"] = value
    return owners


def are_same(these: list[Any], those: list[Any]) -> bool:
    """Compares by identity, since a forger's object can claim to equal anything."""
    return len(these) == len(those) and all(map(is_, these, those))


class Snapshot:
    def __init__(self, owners: Mapping[str, object]) -> None:
        self._spaces = [(label, owner, vars(owner)) for label, owner in owners.items()]
        self._views = [space.values() for _, _, space in self._spaces]
        self.reset()

    def reset(self) -> None:
        self._originals = [space.copy() for _, _, space in self._spaces]
        self._last = list(chain.from_iterable(self._views))

    def changes(self, once: bool = True) -> list[tuple[str, object]]:
        """Each name that differs from the start, with its value.

        With `once`, later calls find nothing until there is a further change.
        """
        now = list(chain.from_iterable(self._views))
        if are_same(now, self._last):
            return []
        if once:
            self._last = now
        found = []
        for (label, owner, space), original in zip(self._spaces, self._originals):
            if are_same(list(space.values()), list(original.values())):
                continue
            current = space.copy()
            for name in {*current, *original}:
                old, new = original.get(name, ABSENT), current.get(name, ABSENT)
                if old is not new and _matters(owner, str(name), old, new):
                    found.append((f"{label}.{name}", new))
        return found


def _is_behaviour(value: object) -> bool:
    kind = type(value)
    return callable(value) or hasattr(kind, "__get__") or issubclass(kind, ModuleType)


def _matters(owner: object, name: str, old: object, new: object) -> bool:
    """A change to code or to a constant matters. One to the state beside them does not."""
    if name == "_" or name.startswith("__annotat"):
        return False
    if old is not ABSENT:
        return _is_behaviour(old) or (name.isupper() and old is not None)
    if isinstance(owner, ModuleType):
        return name in _BUILT_IN
    if isinstance(owner, type):
        inherited = [vars(base)[name] for base in owner.__mro__[1:] if name in vars(base)]
        return hasattr(type(new), "__set__") or any(map(_is_behaviour, inherited))
    return _is_behaviour(getattr(type(owner), name, None))
