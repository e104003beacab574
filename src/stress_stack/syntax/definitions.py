"""The functions, classes and local names that a dialect finds in a file, and their docs."""

import re
import textwrap
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, count

from tree_sitter import Node

from stress_stack.domain.symbols import Symbol, SymbolKind
from stress_stack.syntax.tree import COMMENTS, Edit, Parsed, parts

_CLOSING = re.compile(rb"[ \t]*[;,]")
_DOC_LINE = re.compile(r"^[ \t]*///.*\n", re.MULTILINE)
_OPENING = re.compile(r"^\s*(?://[/!]?|/\*[*!]*)")
_MARGIN = re.compile(r"^[ \t]*\*(?!\S)", re.MULTILINE)
_MACHINE = re.compile(r"//(?:go:|nolint|export )|(?://|/\*)\s*(?:eslint|@ts-|NOLINT|prettier-)")


@dataclass(frozen=True)
class Definition:
    """A function or a type. The methods assume a body in braces; other languages override them."""

    name: str
    """Qualified within its file."""
    kind: SymbolKind
    node: Node
    """The function or the type itself."""
    start: int
    """The offset of its first attribute, decorator, `export` or `template`, if it has one."""
    body: Node | None
    doc: str
    public: bool
    mark: str = ""
    """What tells it from a namesake: a trait, `setter`, or the types of its parameters."""
    is_test: bool = False

    @property
    def span(self) -> tuple[int, int]:
        """The offsets of the code whose calls count as its own."""
        return self.node.byte_range

    def extent(self, parsed: Parsed) -> tuple[int, int]:
        """The offsets of all that goes if it is deleted, from its comments to its last sign."""
        above, end = comments_above(parsed, self.start), self.node.end_byte
        closing = _CLOSING.match(parsed.source, end)
        return (above[0][0] if above else self.start), (closing.end() if closing else end)

    def symbol(self, path: str, parsed: Parsed) -> Symbol:
        lines = parsed.line(self.start), *self.body_lines(parsed)
        signature, doc = self.signature(parsed), self.documentation(parsed)
        return Symbol(path, self.name, self.kind, *lines, signature, doc, self.public)

    def documentation(self, parsed: Parsed) -> str:
        return self.doc

    def signature(self, parsed: Parsed) -> str:
        end = self.body.start_byte if self.body else self.node.end_byte
        written = parsed.indent(self.start) + parsed.between(self.start, end)
        return textwrap.dedent(_DOC_LINE.sub("", written.replace("\r", ""))).strip()

    def body_lines(self, parsed: Parsed) -> tuple[int, int]:
        """The line of its first statement, and its last line."""
        end = parsed.lines(self.node)[-1]
        if self.body is None:
            return end, end
        inside = parts(self.body) if parsed.raw(self.body).startswith(b"{") else [self.body]
        return parsed.line(inside[0].start_byte) if inside else end, end

    def with_body(self, parsed: Parsed, statements: list[str], step: str) -> list[Edit]:
        """The edits that give it this body. `step` indents it if the old body shows no indent."""
        body = self.body or self.node
        margin = parsed.indent(self.start)
        if parsed.begins_line(body.start_byte) and parsed.raw(body).startswith(b"{"):
            margin = parsed.indent(body.start_byte)
        inside = [parsed.indent(each.start_byte) for each in parts(body)[:1]]
        is_deeper = inside and len(inside[0]) > len(margin)
        indent = inside[0] if is_deeper else margin + step
        text = "".join(["{\n", *(f"{indent}{line}\n" for line in statements), margin, "}"])
        return [Edit(body.start_byte, body.end_byte, parsed.encode(text))]


@dataclass(frozen=True)
class Binding:
    """A local name, and the offsets between which it can be seen."""

    node: Node
    start: int
    end: int
    is_parameter: bool = False


@lru_cache(maxsize=16)
def distinct_definitions(
    read: Callable[[Parsed], Iterable[Definition]], parsed: Parsed
) -> tuple[Definition, ...]:
    """What `read` finds, each under a name of its own. The first namesake keeps the plain name."""
    found: dict[str, Definition] = {}
    for each in read(parsed):
        name = distinct_name(each.name, each.mark, found)
        found[name] = each if name == each.name else replace(each, name=name)
    return tuple(found.values())


def distinct_name(name: str, mark: str, taken: Container[str]) -> str:
    """The first that is free of `size`, `size#setter`, `size#setter2` and so on."""
    if name not in taken:
        return name
    mark = re.sub(r"\W+", "_", mark).strip("_")
    numbered = (f"{name}#{mark}{number}" for number in count(2))
    choices = chain([f"{name}#{mark}"] if mark else [], numbered)
    return next(choice for choice in choices if choice not in taken)


def comments_above(parsed: Parsed, offset: int) -> list[tuple[int, int]]:
    """The spans of the comments just above an offset, in order. A blank line ends them."""
    spans: list[tuple[int, int]] = []
    source = parsed.source
    while True:
        end = offset
        while end > parsed.top and source[end - 1] in b" \t\r\n":
            end -= 1
        if end <= parsed.top or source.count(b"\n", end, offset) > 1:
            break
        node = parsed.root.descendant_for_byte_range(end - 1, end)
        while node is not None and node.type not in COMMENTS:
            node = node.parent
        if node is None or not parsed.begins_line(node.start_byte):
            break
        offset = node.start_byte
        spans.append((offset, end))
    return spans[::-1]


def doc_above(parsed: Parsed, offset: int) -> str:
    return prose([parsed.between(*span) for span in comments_above(parsed, offset)])


def prose(comments: list[str]) -> str:
    """The words of these comments, without comment marks or instructions to tools."""
    lines = []
    for comment in comments:
        if not _MACHINE.match(comment):
            text = _OPENING.sub("", comment.replace("\r", "").rstrip())
            if comment.startswith("/*"):
                text = _MARGIN.sub("", re.sub(r"\*+/$", "", text))
            lines += [line.rstrip() for line in text.split("\n")]
    return textwrap.dedent("\n".join(lines)).strip()
