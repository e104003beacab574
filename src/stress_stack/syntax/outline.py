"""A file's definitions, each under a name of its own."""

import re
import textwrap
from dataclasses import replace
from functools import lru_cache

from stress_stack.domain.symbols import Symbol, SymbolKind
from stress_stack.syntax.dialect import Definition, Dialect
from stress_stack.syntax.tree import Parsed, parts

_DOC_LINE = re.compile(r"^[ \t]*///.*\n", re.MULTILINE)


def outline(dialect: Dialect, path: str, source: bytes) -> tuple[Symbol, ...]:
    parsed = dialect.parse(source)
    return tuple(as_symbol(path, parsed, each) for each in definitions(dialect, parsed))


@lru_cache(maxsize=64)
def definitions(dialect: Dialect, parsed: Parsed) -> tuple[Definition, ...]:
    """The first of several namesakes keeps the plain name."""
    found: dict[str, Definition] = {}
    for each in dialect.definitions(parsed):
        name, number = each.name, 1
        mark = re.sub(r"\W+", "_", each.mark).strip("_")
        if name in found and mark:
            name = f"{each.name}#{mark}"
        while name in found:
            number += 1
            name = f"{each.name}#{mark}{number}"
        found[name] = replace(each, name=name)
    return tuple(found.values())


def as_symbol(path: str, parsed: Parsed, definition: Definition) -> Symbol:
    node, body = definition.node, definition.body
    end = parsed.lines(node)[-1]
    if body is None:
        header, first = node.end_byte, end
    else:
        is_block = parsed.raw(body).startswith(b"{")
        inside = parts(body) if is_block else [body]
        header, first = body.start_byte, parsed.line(inside[0].start_byte) if inside else end
    written = parsed.indent(definition.start) + parsed.between(definition.start, header)
    signature = textwrap.dedent(_DOC_LINE.sub("", written.replace("\r", ""))).strip()
    start = parsed.line(definition.start)
    name, kind = definition.name, definition.kind
    return Symbol(path, name, kind, start, first, end, signature, definition.doc, definition.public)


def functions(dialect: Dialect, parsed: Parsed) -> list[Definition]:
    """Those that have a body, tests left out."""
    return [
        each
        for each in definitions(dialect, parsed)
        if each.kind is not SymbolKind.CLASS and each.body is not None and not each.is_test
    ]
