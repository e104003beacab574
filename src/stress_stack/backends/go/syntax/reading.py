"""Go's definitions and local names."""

from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from stress_stack.domain.symbols import SymbolKind
from stress_stack.syntax import tree
from stress_stack.syntax.comments import doc_above
from stress_stack.syntax.dialect import Binding, Definition
from stress_stack.syntax.tree import Parsed, child, enclosing, parts, walk

FUNCTIONS = frozenset({"function_declaration", "method_declaration", "func_literal"})
_SCOPES = frozenset(
    {"block", "if_statement", "for_statement", "expression_switch_statement"}
    | {"type_switch_statement", "expression_case", "type_case", "default_case"}
    | {"communication_case"}
)
_ASSIGNING = ("short_var_declaration", "range_clause", "receive_statement")


@lru_cache(maxsize=64)
def parse(source: bytes) -> Parsed:
    return tree.parse(source, ("go",))


def definitions(parsed: Parsed) -> Iterator[Definition]:
    for node in parts(parsed.root):
        if node.type in FUNCTIONS:
            name, owner = parsed.field(node, "name"), receiver_type(parsed, node)
            yield Definition(
                f"{owner}.{name}" if owner else name,
                SymbolKind.METHOD if owner else SymbolKind.FUNCTION,
                node,
                node.start_byte,
                node.child_by_field_name("body"),
                doc_above(parsed, node.start_byte),
                is_exported(name) and is_exported(owner or name),
            )
        elif node.type == "type_declaration":
            for spec in parts(node):
                start = spec.start_byte if child(node, "(") else node.start_byte
                name, doc = parsed.field(spec, "name"), doc_above(parsed, start)
                body = child(spec.child_by_field_name("type"), "field_declaration_list")
                if name:
                    yield Definition(
                        name, SymbolKind.CLASS, spec, start, body, doc, is_exported(name)
                    )


def is_exported(name: str) -> bool:
    return name[:1].isupper()


def receiver_type(parsed: Parsed, function: Node) -> str:
    receiver = function.child_by_field_name("receiver")
    types = (n for n in walk(receiver) if n.type == "type_identifier") if receiver else iter(())
    return parsed.text(next(types, None))


def typed_names(parsed: Parsed, listing: Node | None) -> list[tuple[str, str]]:
    """Each parameter or result, as its name and its type. The name may be empty."""
    if listing is None:
        return []
    if listing.type != "parameter_list":
        return [("", parsed.text(listing))]
    return [
        (name, "[]" * each.type.startswith("variadic") + parsed.field(each, "type"))
        for each in parts(listing)
        for name in [parsed.text(n) for n in each.children_by_field_name("name")] or [""]
    ]


def bindings(parsed: Parsed, node: Node) -> Iterator[Binding]:
    kind = node.type
    if kind in FUNCTIONS and (body := node.child_by_field_name("body")):
        for listing in parts(node):
            for each in parts(listing) if listing.type == "parameter_list" else ():
                for name in each.children_by_field_name("name"):
                    yield Binding(name, body.start_byte, body.end_byte, is_parameter=True)
    elif kind == "type_switch_statement" and (brace := child(node, "{")):
        for name in parts(node.child_by_field_name("alias")):
            yield Binding(name, brace.start_byte, node.end_byte)
    elif kind in ("var_spec", "const_spec") or (kind in _ASSIGNING and child(node, ":=")):
        names = node.children_by_field_name("name") or parts(node.child_by_field_name("left"))
        if scope := enclosing(node, _SCOPES):
            named = (name for name in names if name.type == "identifier")
            yield from (Binding(name, node.end_byte, scope.end_byte) for name in named)


def is_member(parsed: Parsed, name: Node) -> bool:
    """A key in a literal is a field's name, unless the literal is plainly a map or a slice."""
    element = name.parent
    pair = element.parent if element and element.type == "literal_element" else None
    if pair is None or pair.type != "keyed_element" or pair.named_children[0] != element:
        return False
    literal = pair.parent.parent if pair.parent else None
    return not (literal and parsed.field(literal, "type").startswith(("map[", "[")))


def is_import(parsed: Parsed, node: Node) -> bool:
    return node.type in ("import_declaration", "package_clause")


def is_directive(parsed: Parsed, comment: Node) -> bool:
    if parsed.raw(comment).startswith((b"//go:", b"// +build", b"//export ")):
        return not parsed.raw(comment).startswith(b"//go:generate")
    after = comment.next_named_sibling
    while after is not None and after.type == "comment":
        after = after.next_named_sibling
    return after is not None and parsed.raw(after) == b'import "C"'
