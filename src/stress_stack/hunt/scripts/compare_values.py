"""Find where the values that two implementations return first differ."""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_KINDS = (bool, int, float, str, bytes, datetime.datetime, datetime.date, datetime.time)


def difference(ours: object, theirs: object) -> tuple[str, str] | None:
    """The sort of difference and a sentence on it, or None if the values are alike.

    Subclasses and key order don't count, but 1, 1.0 and True differ.
    """
    pending: list[tuple[str, Any, Any]] = [("", ours, theirs)]
    seen = {}
    while pending:
        path, one, other = pending.pop()
        if (id(one), id(other)) in seen:
            continue
        seen[id(one), id(other)] = (one, other)
        kinds = _kind(one), _kind(other)
        parts = _parts(one, other) if kinds[0] == kinds[1] else None
        if parts is None:
            where = f" at {path[-80:]}" if path else ""
            return " for ".join(kinds), f"it gives {_shown(one)}{where}, not {_shown(other)}"
        pending += [(path + step, left, right) for step, left, right in reversed(parts)]
    return None


def _kind(value: object) -> str:
    if isinstance(value, Mapping):
        return "mapping"
    if isinstance(value, (list, tuple)):
        return "list"
    return next((kind for kind in _KINDS if isinstance(value, kind)), type(value)).__name__


def _parts(one: Any, other: Any) -> list[tuple[str, Any, Any]] | None:
    """What is left to compare inside two values of one kind; None if they differ already."""
    if isinstance(one, Mapping):
        is_alike = set(one) == set(other)
        return [(f"[{key!r}]", one[key], other[key]) for key in one] if is_alike else None
    if isinstance(one, (list, tuple)):
        is_alike = len(one) == len(other)
        return [(f"[{at}]", one[at], other[at]) for at in range(len(one))] if is_alike else None
    try:
        if one == other or (one != one and other != other):
            return []
    except Exception:  # Comparing two arrays, for one, has no single answer.
        return [] if _text(one) == _text(other) else None
    # Two implementations each have their own classes, which may not know how to compare.
    if type(one) is not type(other) or one.__eq__(other) is NotImplemented:
        if hasattr(one, "__dict__") and hasattr(other, "__dict__") and not isinstance(one, _KINDS):
            return [("", vars(one), vars(other))]
        return [] if _text(one) == _text(other) else None
    return None


def _text(value: object) -> str:
    try:
        return re.sub(r" at 0x[0-9a-f]+", "", repr(value))
    except Exception:
        return f"<{type(value).__name__}>"


def _shown(value: object) -> str:
    text = _text(value)
    return text if len(text) <= 120 else f"{text[:120]}…"
