"""Replacing the bodies of functions: by one that fails, or by one that does no work."""

import re
from collections.abc import Sequence

from stress_stack.domain.symbols import Symbol, SymbolKind
from stress_stack.syntax.dialect import Definition, Dialect, Way
from stress_stack.syntax.outline import functions
from stress_stack.syntax.tree import Edit, Parsed, parts, spliced

_NOISE = re.compile(r"//.*|/\*(?s:.*?)\*/|\(void\) ?\w+|void \[.*?\]|\breturn\b|[\s;{}]")
_ZERO = re.compile(
    r"\b(?:0(?:\.0*)?[uUlLfF]*|false|nil|NULL|nullptr|None|null|undefined)\b|\"\"|''|\[\]|vec!"
    r"|\*new\(.*?\)|[\w:]+::(?:new|default)\(\)|\.(?:into|to_\w+)\(\)|,"
)


def cut(dialect: Dialect, source: bytes, symbol: Symbol) -> bytes:
    """To cut a class is to cut each of its methods."""
    parsed = dialect.parse(source)
    chosen = _chosen(dialect, parsed, [symbol])
    bodies = [dialect.stubs.failing(symbol.path, parsed, each) for each in chosen]
    return _with_bodies(dialect, symbol.path, parsed, chosen, bodies)


def trivial_bodies(dialect: Dialect, source: bytes, symbols: Sequence[Symbol]) -> dict[str, bytes]:
    """A function whose type has no such value returns its zero, or else fails."""
    parsed = dialect.parse(source)
    chosen = _chosen(dialect, parsed, symbols)
    if not chosen:
        return {}
    path, stubs = symbols[0].path, dialect.stubs
    offers = [stubs.trivial(path, parsed, each) for each in chosen]
    present = [_gist(parsed.text(each.body)) for each in chosen]
    variants = {}
    for way in Way:
        bodies = [
            offer.get(way, offer.get(Way.ZERO, stubs.failing(path, parsed, each)))
            for each, offer in zip(chosen, offers, strict=True)
        ]
        is_offered = any(way in offer for offer in offers)
        if is_offered and [_gist("\n".join(body)) for body in bodies] != present:
            variants[way.value] = _with_bodies(dialect, path, parsed, chosen, bodies)
    return variants


def body_edit(dialect: Dialect, parsed: Parsed, function: Definition, lines: list[str]) -> Edit:
    body = function.body or function.node
    margin = parsed.indent(function.start)
    if parsed.begins_line(body.start_byte) and parsed.raw(body).startswith(b"{"):
        margin = parsed.indent(body.start_byte)
    inside = [parsed.indent(each.start_byte) for each in parts(body)[:1]]
    is_deeper = inside and len(inside[0]) > len(margin)
    indent = inside[0] if is_deeper else margin + dialect.stubs.step
    text = "".join(["{\n", *(f"{indent}{line}\n" for line in lines), margin, "}"])
    return Edit(body.start_byte, body.end_byte, parsed.encode(text))


def settled(dialect: Dialect, path: str, before: Parsed, edited: bytes) -> bytes:
    if edited == before.source:
        return edited
    return spliced(edited, dialect.stubs.settle(path, before, dialect.parse(edited)))


def _with_bodies(
    dialect: Dialect, path: str, parsed: Parsed, chosen: list[Definition], bodies: list[list[str]]
) -> bytes:
    edits = [body_edit(dialect, parsed, *pair) for pair in zip(chosen, bodies, strict=True)]
    return settled(dialect, path, parsed, spliced(parsed.source, edits))


def _chosen(dialect: Dialect, parsed: Parsed, symbols: Sequence[Symbol]) -> list[Definition]:
    names = {symbol.name for symbol in symbols}
    classes = tuple(f"{symbol.name}." for symbol in symbols if symbol.kind is SymbolKind.CLASS)
    every = functions(dialect, parsed)
    return [each for each in every if each.name in names or each.name.startswith(classes)]


def _gist(body: str) -> str:
    """The same for two bodies that only spell their zeros differently."""
    return _ZERO.sub("", _NOISE.sub("", body)).replace("true", "1")
