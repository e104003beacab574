"""Takes the tests out of one source file, and puts them into another version of it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stress_stack.runners.request import RunnerError

from .doctests import Doctest, doctests
from .parser import RustItem, needs_test, parse

FORMAT_VERSION = 1
_TEST_ATTRIBUTE = re.compile(r"(\w+::)*(\w*_test|test|bench|rstest|test_case|quickcheck)(\(.*)?")


class InlineItem(NamedTuple):
    """An item that only tests need."""

    inside: str
    """The modules and blocks around it."""
    key: str
    line: int
    text: str
    goes_first: bool
    """It defines macros, which only later code can see."""


class FileTests(NamedTuple):
    """All the tests of one file. A verifier stores them as JSON, without the code around them."""

    pieces: Sequence[InlineItem] = ()
    doctests: Sequence[Doctest] = ()

    @classmethod
    def of(cls, text: str) -> FileTests:
        source = parse(text)
        pieces = [
            InlineItem(
                inside,
                _key(item),
                source.line(item.start),
                text[item.start : item.end],
                item.kind == "macro_rules" or "macro_use" in item.attributes,
            )
            for inside, item in test_items(source.root)
        ]
        return cls(pieces, doctests(source))

    def dump(self) -> bytes:
        fields = {
            "format_version": FORMAT_VERSION,
            "pieces": [piece._asdict() for piece in self.pieces],
            "doctests": [doctest._asdict() for doctest in self.doctests],
        }
        return json.dumps(fields, indent=1).encode() + b"\n"

    @classmethod
    def load(cls, content: bytes) -> FileTests:
        fields = json.loads(content)
        if fields["format_version"] != FORMAT_VERSION:
            raise RunnerError(
                f"this test runner reads inline tests of format_version {FORMAT_VERSION} only"
            )
        pieces = [InlineItem(**piece) for piece in fields["pieces"]]
        return cls(pieces, [Doctest(**doctest) for doctest in fields["doctests"]])


class Grafted(NamedTuple):
    text: str
    origins: dict[int, int]
    """For each line of the tests, its number in the file that they came from."""


def is_test_function(item: RustItem) -> bool:
    return item.kind == "fn" and any(map(_TEST_ATTRIBUTE.fullmatch, item.attributes))


def test_items(parent: RustItem, inside: str = "") -> Iterator[tuple[str, RustItem]]:
    """The outermost items that only tests need, each with the blocks that it is inside."""
    for item in parent.children:
        if needs_test(item.attributes) or is_test_function(item):
            yield inside, item
        else:
            yield from test_items(item, f"{inside}/{_key(item)}")


def graft(text: str, pieces: Sequence[InlineItem]) -> Grafted:
    """Each piece replaces the test item of the same name, and every other test is removed."""
    root, left = parse(text).root, list(pieces)
    edits: list[tuple[int, int, str, InlineItem | None]] = []
    for inside, item in test_items(root):
        piece = next((p for p in left if (p.inside, p.key) == (inside, _key(item))), None)
        if piece:
            left.remove(piece)
            edits.append((item.start, item.end, "", piece))
        else:
            edits.append((_before_gap(text, item), item.end, "", None))
    places = dict(_containers(root, ""))
    for piece in left:
        if (place := places.get(piece.inside)) and place.close is not None:
            at = place.children[0].start if piece.goes_first and place.children else place.close
            edits.append((at, at, "\n", piece))
    result, origins, done = "", {}, 0
    for start, end, margin, piece in sorted(edits, key=lambda edit: edit[:2]):
        result += text[done:start] + margin
        done = max(done, end)
        if piece:
            first = result.count("\n") + 1
            origins.update({first + n: piece.line + n for n in range(piece.text.count("\n") + 1)})
            result += piece.text + margin
    return Grafted(result + text[done:], origins)


def _before_gap(text: str, item: RustItem) -> int:
    """Blank lines go with the item, unless code would then join the line of a comment."""
    is_alone = not text[item.end :].partition("\n")[0].strip()
    return len(text[: item.start].rstrip()) if is_alone else item.start


def _key(item: RustItem) -> str:
    return f"{item.kind} {item.name}" if item.name and item.kind != "impl" else item.head


def _containers(item: RustItem, inside: str) -> Iterator[tuple[str, RustItem]]:
    yield inside, item
    for child in item.children:
        yield from _containers(child, f"{inside}/{_key(child)}")
