"""The names and the literal text in some code."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from stress_stack.backends.python.syntax import literals, nodes
from stress_stack.backends.python.syntax.parsing import Parsed, parse
from stress_stack.domain.symbols import Vocabulary

_PERCENT_FIELD = re.compile(r"%(?:\([^)]*\))?[-#0 +]*[\d*]*(?:\.[\d*]+)?[a-zA-Z]")
_BRACE_FIELD = re.compile(r"\{(?:[^{}]|\{[^{}]*\})*\}")
_LIKELY_FIELD = re.compile(r"%(?:\(\w+\))?[srd]|\{[\w.]*(?:![rsa])?(?::[^{}\s]*)?\}")
_MEMBER_FIELDS = {"attribute": "attribute", "keyword_argument": "name"}


@lru_cache(maxsize=64)
def vocabulary(source: bytes, lines: frozenset[int] | None) -> Vocabulary:
    parsed = parse(source)
    wanted = None if lines is None else sorted(lines)
    names: set[bytes] = set()
    members: set[str] = set()
    texts: set[str] = set()
    pending = [(parsed.root, parsed.root)]
    while pending:
        node, parent = pending.pop()
        if wanted is not None and not _touches(parsed, node, wanted):
            continue
        kind = node.type
        if kind == "identifier":
            names.add(source[node.start_byte : node.end_byte])
            continue
        children = node.named_children
        if kind in nodes.SUITES:
            children = [child for child in children if not nodes.is_prose(child)]
        elif kind in nodes.STRINGS:
            if parent.type != "concatenated_string":
                texts.update(_texts(parsed, node, parent))
        elif kind in _MEMBER_FIELDS or kind in nodes.IMPORTS or kind == "keyword_pattern":
            members.update(
                parsed.text(member)
                for member in _members(node)
                if wanted is None or _touches(parsed, member, wanted)
            )
        pending += [(child, node) for child in children]
    decoded = frozenset(name.decode(parsed.encoding, "replace") for name in names)
    return Vocabulary(decoded, frozenset(members), frozenset(texts - {""}))


def _touches(parsed: Parsed, node: Node, wanted: list[int]) -> bool:
    at = bisect_left(wanted, parsed.line(node.start_byte))
    return at < len(wanted) and wanted[at] <= parsed.line(node.end_byte - 1)


def _members(node: Node) -> list[Node]:
    if node.type in _MEMBER_FIELDS:
        return node.children_by_field_name(_MEMBER_FIELDS[node.type])
    if node.type == "keyword_pattern":
        return node.named_children[:1]
    paths = (inner for inner in nodes.walk(node) if inner.type == "dotted_name")
    return [name for path in paths for name in nodes.parts(path)]


def _texts(parsed: Parsed, literal: Node, parent: Node) -> Iterator[str]:
    if parent.type == "parenthesized_expression":
        literal_or_brackets, parent = parent, parent.parent or parent
    else:
        literal_or_brackets = literal
    is_first = parent.start_byte == literal_or_brackets.start_byte
    for piece in literals.pieces(parsed, literal):
        if is_first and parsed.field(parent, "operator") == "%":
            for part in _PERCENT_FIELD.split(piece.replace("%%", "\0")):
                yield part.replace("\0", "%")
        elif is_first and parsed.field(parent, "attribute") in ("format", "format_map"):
            for part in _BRACE_FIELD.split(piece.replace("{{", "\0")):
                yield part.replace("\0", "{").replace("}}", "}")
        else:
            # It may be a template that is filled in elsewhere, or text that only looks like one.
            yield piece
            yield from _LIKELY_FIELD.split(piece)
