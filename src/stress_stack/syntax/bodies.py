"""Taking the work out of functions: deleting them, or giving them a failing or a trivial body."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum

from tree_sitter import Node

from stress_stack.domain.symbols import Symbol, SymbolKind
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.dialect import Dialect, Statements, TrivialBodies
from stress_stack.syntax.tree import Edit, Parsed, block_removal, parts, removal, spliced, without

_NOISE = re.compile(r"//.*|/\*(?s:.*?)\*/|\(void\) ?\w+|void \[.*?\]|\breturn\b|[\s;{}]")
_ZERO = re.compile(
    r"\b(?:0(?:\.0*)?[uUlLfF]*|false|nil|NULL|nullptr|None|null|undefined)\b|\"\"|''|\[\]|vec!"
    r"|\*new\(.*?\)|[\w:]+::(?:new|default)\(\)|\.(?:into|to_\w+)\(\)|,"
)


class TrivialBody(StrEnum):
    """The ways in which a function with a declared type can do no work."""

    ZERO = "return nothing, zero or an empty value"
    ONE = "return true or one"
    ECHO = "return an argument"


def cut(dialect: Dialect, source: bytes, symbol: Symbol) -> bytes:
    """To cut a class is to cut each of its methods."""
    parsed = dialect.parse(source)
    chosen = _chosen(dialect, parsed, [symbol])
    bodies = [dialect.stubs.failing(symbol.path, parsed, each) for each in chosen]
    return _with_bodies(dialect, symbol.path, parsed, chosen, bodies)


def remove(dialect: Dialect, source: bytes, symbols: Sequence[Symbol]) -> bytes:
    parsed, names = dialect.parse(source), {symbol.name for symbol in symbols}
    chosen = [each for each in dialect.definitions(parsed) if each.name in names]
    edits = [block_removal(parsed, *each.extent(parsed)) for each in chosen]
    return settled(dialect, symbols[0].path, parsed, without(source, edits))


def trivial_bodies(dialect: Dialect, source: bytes, symbols: Sequence[Symbol]) -> dict[str, bytes]:
    """A way of doing no work is left out if it is what all of the functions do already."""
    parsed = dialect.parse(source)
    chosen = _chosen(dialect, parsed, symbols)
    if not chosen:
        return {}
    path, stubs = symbols[0].path, dialect.stubs
    is_already = stubs.is_already or _has_same_gist
    variants = {}
    for description, offered in stubs.trivial(path, parsed, chosen).items():
        bodies = [
            stubs.failing(path, parsed, function) if body is None else body
            for function, body in zip(chosen, offered, strict=True)
        ]
        if not all(is_already(parsed, *pair) for pair in zip(chosen, bodies, strict=True)):
            variants[description] = _with_bodies(dialect, path, parsed, chosen, bodies)
    return variants


def by_return_type(
    offer: Callable[[str, Parsed, Definition], Mapping[TrivialBody, Statements]],
) -> TrivialBodies:
    """`Stubs.trivial`, from the bodies that the type of one function allows.

    A function whose type does not allow some way returns its zero instead, or else fails.
    """

    def trivial(
        path: str, parsed: Parsed, functions: Sequence[Definition]
    ) -> dict[str, list[Statements | None]]:
        offers = [offer(path, parsed, function) for function in functions]
        return {
            way.value: [each.get(way, each.get(TrivialBody.ZERO)) for each in offers]
            for way in TrivialBody
            if any(way in each for each in offers)
        }

    return trivial


def settled(dialect: Dialect, path: str, before: Parsed, edited: bytes) -> bytes:
    """An edited file, with what it needs to compile now that it has lost some code."""
    if dialect.stubs.settle is None or edited == before.source:
        return edited
    return spliced(edited, dialect.stubs.settle(path, before, dialect.parse(edited)))


def without_unused_imports(
    imported_name: Callable[[Parsed, Node], str], before: Parsed, after: Parsed
) -> Iterator[Edit]:
    """For `Stubs.settle`, where each import is a statement that brings one name."""
    was, now = (Counter(re.findall(rb"[\w$]+", each.source)) for each in (before, after))
    for node in parts(after.root):
        name = after.encode(imported_name(after, node))
        if was[name] > now[name] == 1:
            yield removal(after, *node.byte_range)


def _with_bodies(
    dialect: Dialect, path: str, parsed: Parsed, chosen: list[Definition], bodies: list[Statements]
) -> bytes:
    edits = [
        edit
        for function, body in zip(chosen, bodies, strict=True)
        for edit in function.with_body(parsed, body, dialect.stubs.step)
    ]
    return settled(dialect, path, parsed, spliced(parsed.source, edits))


def _chosen(dialect: Dialect, parsed: Parsed, symbols: Sequence[Symbol]) -> list[Definition]:
    names = {symbol.name for symbol in symbols}
    classes = tuple(f"{symbol.name}." for symbol in symbols if symbol.kind is SymbolKind.CLASS)
    every = dialect.functions(parsed)
    return [each for each in every if each.name in names or each.name.startswith(classes)]


def _has_same_gist(parsed: Parsed, function: Definition, body: Statements) -> bool:
    return _gist(parsed.text(function.body)) == _gist("\n".join(body))


def _gist(body: str) -> str:
    """A body's text, made the same for bodies that only spell their zeros differently."""
    return _ZERO.sub("", _NOISE.sub("", body)).replace("true", "1")
