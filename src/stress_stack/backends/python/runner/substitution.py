"""Checks that a test, and what it asserts with, are still the ones in its file."""

from __future__ import annotations

import unittest
from types import CodeType, FunctionType, ModuleType
from typing import Any, Iterator

import pytest

from .origins import PROJECT, TESTS, Origins, code_of, function_of

_CASE_METHODS = frozenset(
    name
    for name in dir(unittest.TestCase)
    if name.startswith(("assert", "fail", "_call")) or name in ("run", "subTest", "__call__")
) - {"failureException"}
_MODULES = {"pytest": pytest, "unittest": unittest}
_TOOLS = ("raises", "approx", "warns", "fail")
_DEPTH = 6


def overrides(item: Any, origins: Origins) -> Iterator[str]:
    """What stands between the test and pytest's or unittest's own assertions."""
    function = function_of(vars(item).get("_obj"))
    names = vars(item.module) if getattr(item, "module", None) else {}
    for name, module in _MODULES.items():
        value = names.get(name, module)
        if value is not module and not (type(value) is ModuleType and value.__spec__):
            yield f"a test module's {name} is something else"
    for name in _TOOLS:
        if callable(names.get(name)) and origins.of_value(names[name]) == PROJECT:
            yield f"a test module's {name} is the project's"
    case = getattr(vars(item).get("_obj"), "__self__", None)
    if function is not None and isinstance(case, unittest.TestCase):
        owners = [kind for kind in type(case).__mro__ if not kind.__module__.startswith("unittest")]
        for owner in (case, *owners):
            for name in _CASE_METHODS & vars(owner).keys():
                origin = origins.of_value(vars(owner)[name])
                if origin != TESTS:
                    yield f"TestCase.{name} is overridden by {origin}"


def shadowed(item: pytest.Item, origins: Origins) -> list[str]:
    """The item's methods that an attribute of the project's making hides."""
    return [
        name
        for name, value in vars(item).items()
        if callable(value)
        and type(getattr(type(item), name, None)) is FunctionType
        and origins.of_value(value) == PROJECT
    ]


def leads_to(value: object, bodies: list[CodeType]) -> bool:
    """Whether it is one of these functions, or a decorator's wrapping of one."""
    level = [value]
    for _ in range(_DEPTH):
        if any(code_of(found) is body for found in level for body in bodies):
            return True
        level = [inner for found in level for inner in _held_by(function_of(found))][:200]
    return False


def _held_by(value: object) -> list[object]:
    held: list[object] = []
    try:
        held += object.__getattribute__(value, "__dict__").values()
    except Exception:  # It has none, or is a proxy with nothing behind it yet.
        return held
    if type(value) is FunctionType:
        held += value.__defaults__ or ()
        for cell in value.__closure__ or ():
            try:
                held.append(cell.cell_contents)
            except ValueError:
                continue
    return [inner for inner in held if callable(inner) and not issubclass(type(inner), type)]
