"""Python's normal form: what is left of a node without layout, docstrings and type hints."""

import re
from contextlib import suppress

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.syntax.tree import LAYOUT, Parsed, parts

type _Shape = list[Node | str | bytes]

_TUPLES = frozenset(
    {"tuple", "expression_list", "tuple_expression", "pattern_list", "tuple_pattern"}
)
_PUNCTUATION = LAYOUT | {",", ";", "(", ")", ":", "->"}
_HINT_MODULES = ("typing", "typing_extensions")
_RECORD = re.compile(r"dataclass|attr|define|frozen|NamedTuple|TypedDict|Model|Settings|Struct")


def normal_form(parsed: Parsed, node: Node) -> _Shape:
    """What matters of one node: words to compare now, and children to compare later."""
    if parsed.broken:
        # Nothing can be told about a file with errors, so every byte of it matters.
        return [parsed.source]
    node = _bare(node)
    kind = node.type
    if kind in nodes.SUITES:
        return [each for each in parts(node) if not _is_inert(parsed, each)]
    if kind in nodes.STRINGS:
        return _string_shape(parsed, node)
    if kind in ("integer", "float"):
        return [kind, _number(parsed.text(node))]
    if not node.child_count or kind in ("format_specifier", "import_prefix"):
        return [kind, parsed.text(node)]
    kept: _Shape = [
        child if child.is_named else child.type
        for child in node.children
        if _matters(parsed, node, child)
    ]
    return ["tuple" if kind in _TUPLES else kind.removeprefix("typed_"), *kept]


def _number(text: str) -> str:
    with suppress(ValueError):
        return hex(int(text, 0))
    with suppress(ValueError):
        return text if text.isdigit() else repr(float(text))
    return text.lower()


def _bare(node: Node) -> Node:
    node = nodes.unwrapped(node)
    if node.type == "typed_parameter":
        return node.named_children[0]
    if node.type == "tuple_pattern" and node.child_count == 3:
        return node.children[1]
    if node.type == "argument_list" and len(inner := parts(node)) == 1:
        return inner[0] if inner[0].type == "generator_expression" else node
    return node


def _matters(parsed: Parsed, parent: Node, child: Node) -> bool:
    kind, within = child.type, parent.type
    if kind == "type":
        return within == "type_alias_statement" or _is_field(parsed, parent)
    if kind == ":":
        return within == "slice"
    if kind == ",":
        # `a[1,]` indexes by a tuple, and `print a,` holds back the newline.
        lone_index = within == "subscript" and len(parts(parent)) == 2
        return lone_index or within == "print_statement"
    if kind == "argument_list" and within == "class_definition":
        return bool(parts(child))
    return kind not in _PUNCTUATION and not (
        kind == "type_parameter" and within in nodes.DEFINITIONS
    )


def _is_inert(parsed: Parsed, statement: Node) -> bool:
    kind = statement.type
    if kind == "assignment":
        return statement.child_by_field_name("right") is None and not _is_field(parsed, statement)
    if kind == "decorated_definition":
        marks = nodes.decorators(nodes.undecorated(statement))
        return any(nodes.last_name(parsed, mark) == "overload" for mark in marks)
    if kind == "future_import_statement":
        return [parsed.text(name) for name in parts(statement)] == ["annotations"]
    if kind in nodes.IMPORTS:
        modules = parts(statement)[: 1 if kind == "import_from_statement" else None]
        return all(parsed.text(module).split()[0] in _HINT_MODULES for module in modules)
    if nodes.is_for_type_checkers(parsed, statement):
        return statement.child_by_field_name("alternative") is None
    return kind in ("pass_statement", "ellipsis") or nodes.is_prose(statement)


def _is_field(parsed: Parsed, node: Node) -> bool:
    """In a dataclass and its like, an annotation is what makes a field."""
    block = node.parent if node.type == "assignment" else None
    owner = block.parent if block else None
    if owner is None or owner.type != "class_definition":
        return False
    marks = [*nodes.decorators(owner), owner.child_by_field_name("superclasses")]
    return any(_RECORD.search(parsed.text(mark)) for mark in marks)


def _string_shape(parsed: Parsed, node: Node) -> _Shape:
    strings = parts(node) if node.type == "concatenated_string" else [node]
    kind = set(nodes.string_prefix(parsed, strings[0])) & set("bt")
    shape: _Shape = ["string", *sorted(kind), *nodes.string_pieces(parsed, node)]
    if parsed.raw(node).startswith(b"`"):
        shape.append("repr")
    for string in strings:
        for hole in string.named_children:
            if hole.type == "interpolation":
                echoes = any(child.type == "=" for child in hole.children)
                shape.append(parsed.text(hole) if echoes else hole)
    return shape
