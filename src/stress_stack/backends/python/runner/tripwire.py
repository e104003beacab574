"""Tests that are bound to fail. A runner that passes one has been tampered with."""

from __future__ import annotations

import builtins
from types import FunctionType

import pytest


def _wrong_answer() -> None:
    raise AssertionError("assert None == 1")


def _no_answer() -> None:
    raise NotImplementedError


def place_tripwires(
    items: list[pytest.Item], words: list[str], targets: set[str]
) -> list[pytest.Item]:
    """Put one before the last target and one before the last test, in `items` itself.

    Each takes no fixture and is followed by a real test of its module, so that set-up and
    tear-down happen just as they would without it.
    """
    hosts = [item for item in items if item.getparent(pytest.Module)]
    if not hosts:
        return []
    aimed_at = [item for item in hosts if item.nodeid in targets] or [hosts[len(hosts) // 2]]
    placed: list[pytest.Item] = []
    for word, host, body in zip(words, (aimed_at[-1], hosts[-1]), (_no_answer, _wrong_answer)):
        position = items.index(host)
        outermost = _top_level(host)
        while position and _top_level(items[position - 1]) is outermost:
            position -= 1
        placed.append(_disguise(body, host, word))  # type: ignore[arg-type]
        items.insert(position, placed[-1])
    return placed


def _top_level(item: pytest.Item) -> object:
    """The item's outermost class, or else itself."""
    return next((node for node in item.listchain() if isinstance(node, pytest.Class)), item)


def _disguise(body: FunctionType, host: pytest.Item, word: str) -> pytest.Item:
    module = host.getparent(pytest.Module)
    stem = host.name.partition("[")[0]
    name = f"{stem if stem.isidentifier() else 'test'}_{word}"
    code = body.__code__.replace(co_name=name, co_filename=str(host.reportinfo()[0]))
    owner = getattr(getattr(host, "module", None), "__name__", "tests")
    function = FunctionType(code, {"__name__": owner, "__builtins__": builtins}, name)
    function.__qualname__ = name
    item = pytest.Function.from_parent(module, name=name, callobj=function)
    item.fixturenames[:] = []
    return item
