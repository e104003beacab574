"""A struct's literal that gives its fields by position must give them all."""

from collections.abc import Iterator, Mapping

from tree_sitter import Node

from stress_stack.syntax.items import Item
from stress_stack.syntax.tree import Edit, Parsed, child, parts, walk


def adapt(old: Parsed, added: Mapping[Item, Parsed]) -> Iterator[Edit]:
    """Name the fields in such literals, for the structs of this file that gain one."""
    owners = {item.owner for item in added if item.node.type == "field_declaration"}
    for spec in walk(old.root, ("block",)) if owners else ():
        if spec.type == "type_spec" and (owner := old.field(spec, "name")) in owners:
            listing = child(spec.child_by_field_name("type"), "field_declaration_list")
            names = [name for field in parts(listing) for name in _names(old, field)]
            for literal in _literals(old, owner):
                for name, value in zip(names, parts(literal), strict=False):
                    if value.type == "literal_element":
                        yield Edit(value.start_byte, value.start_byte, old.encode(f"{name}: "))


def _names(parsed: Parsed, field: Node) -> list[str]:
    names = [parsed.text(n) for n in field.children_by_field_name("name") if n.is_named]
    return names or [parsed.field(field, "type").partition("[")[0].rpartition(".")[2]]


def _literals(parsed: Parsed, owner: str) -> Iterator[Node]:
    for node in walk(parsed.root):
        body = node.child_by_field_name("body") if node.type == "composite_literal" else None
        kind = parsed.field(node, "type") if body else ""
        if body and kind == owner:
            yield body
        elif kind.rpartition("]")[2].lstrip("*") == owner:
            # The elements of a slice or a map need not repeat their type.
            values = (parts(n)[-1] if n.type == "keyed_element" else n for n in parts(body))
            yield from filter(None, (child(value, "literal_value") for value in values))
