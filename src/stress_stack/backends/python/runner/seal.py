"""Checks the kit's own code, from where that code can't be used to turn the check off."""

from __future__ import annotations

from operator import getitem, is_
from types import ModuleType
from typing import TYPE_CHECKING, Callable

from stress_stack.runners.start import PACKAGE

from .ledger import with_classes

if TYPE_CHECKING:
    from .channel import Send


def seal(modules: list[ModuleType], parts: list[object], send: Send) -> Callable[[], None]:
    """The check looks up no global name. It is for an audit hook, which can't be removed."""
    namespaces = [vars(module) for module in modules]
    owners = [vars(owner) for owner in [*with_classes(modules).values(), *parts]]
    entries = [
        (space, name, value)
        for space in [*owners, namespaces[0]["__builtins__"]]
        for name, value in space.items()
        if callable(value) or type(value).__module__.startswith(PACKAGE)
    ]
    spaces, names, values = zip(*entries)
    sizes = list(map(len, namespaces))
    every, each, same, get, size, missing = all, map, is_, getitem, len, KeyError

    def check() -> None:
        try:
            intact = every(each(same, each(get, spaces, names), values))
        except missing:
            intact = False
        if not intact or [*each(size, namespaces)] != sizes:
            send("altered", "the kit's own code was changed", "")

    return check
