"""The examples in a file's documentation, which are its doctests."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from .conditions import needs_test
from .items import Item, Source

_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")
_RUSTDOC_TAG = re.compile(
    r"rust|ignore(-.*)?|should_panic|no_run|compile_fail|test_harness|standalone_crate"
    r"|edition\d+|E\d{4}"
)
_HIDDEN = re.compile(r"^(\s*)#(?: |\t|$|(?=#))")


class Doctest(NamedTuple):
    name: str
    """Its item's path in the file, and its place among that item's examples. Never a line."""
    start: int
    """The line of its opening fence."""
    end: int
    tags: list[str]
    conditions: list[str]
    code: str


def doctests(source: Source) -> list[Doctest]:
    found = []
    seen: Counter[str] = Counter()
    for item, path, conditions in _documented(source.root, [], []):
        for start, end, tags, code in _blocks(_lines(source, item)):
            if "rust" in tags or all(map(_RUSTDOC_TAG.fullmatch, tags)):
                seen[path] += 1
                found.append(Doctest(f"{path}#{seen[path]}", start, end, tags, conditions, code))
    return found


def _documented(
    item: Item, names: list[str], conditions: list[str]
) -> Iterator[tuple[Item, str, list[str]]]:
    if not needs_test(item.attributes):
        names = [*names, item.name] if item.name else names
        conditions = conditions + [text for text in item.attributes if text.startswith("cfg(")]
        yield item, "::".join(["doc", *names]), conditions
        for child in item.children:
            yield from _documented(child, names, conditions)


def _lines(source: Source, item: Item) -> Iterator[tuple[int, str]]:
    for offset, comment in item.docs:
        first, *rest = comment[3 : None if comment[1] == "/" else -2].split("\n")
        if all(line.lstrip()[:1] in ("*", "") for line in rest):
            rest = [line.lstrip()[1:] for line in rest]
        for number, line in enumerate([first, *rest], source.line(offset)):
            yield number, line.rstrip("\r")


def _blocks(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, int, list[str], str]]:
    for start, line in lines:
        if not (opening := _FENCE.match(line)):
            continue
        code, end = [], start
        for end, inner in lines:  # noqa: B007
            closing = _FENCE.match(inner)
            if closing and closing[1].startswith(opening[1]) and not closing[2].strip():
                break
            code.append(inner)
        shown = (_HIDDEN.sub(r"\1", text) for text in _dedented(code, line.index(opening[1])))
        yield start, end, re.findall(r"[\w-]+", opening[2]), "\n".join(shown)


def _dedented(lines: list[str], width: int) -> Iterator[str]:
    return (line[min(width, len(line) - len(line.lstrip())) :] for line in lines)
