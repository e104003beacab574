"""The value of `#[cfg(...)]` attributes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

_WORD = re.compile(r'\w+\(|\w+(?:="[^"]*")?|\)')


def holds(attributes: Iterable[str], known: Callable[[str], bool | None]) -> bool | None:
    """Whether every `cfg` among these is met; None if that turns on an option that isn't known."""
    conditions = (text for text in attributes if text.startswith("cfg("))
    return _all([_all(_list(iter(_WORD.findall(text[4:])), known)) for text in conditions])


def needs_test(attributes: Iterable[str]) -> bool:
    mentions = [text for text in attributes if "test" in text]
    return holds(mentions, lambda option: False if option == "test" else None) is False


def _list(words: Iterator[str], known: Callable[[str], bool | None]) -> list[bool | None]:
    values: list[bool | None] = []
    for word in words:
        if word == ")":
            break
        if word == "any(":
            values.append(_not(_all([_not(value) for value in _list(words, known)])))
        elif word == "not(":
            values.append(_not(_all(_list(words, known))))
        else:
            values.append(_all(_list(words, known)) if word.endswith("(") else known(word))
    return values


def _all(values: list[bool | None]) -> bool | None:
    return False if False in values else None if None in values else True


def _not(value: bool | None) -> bool | None:
    return None if value is None else not value
