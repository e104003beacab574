"""The declarations of Java as scaffold items."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from stress_stack.syntax.scaffold_items import CopyRule, ScaffoldItem, ScaffoldRules, item_span
from stress_stack.syntax.tree import Edit, Parsed, child, parts

TYPES = tuple(
    f"{kind}_declaration" for kind in ("class", "interface", "enum", "record", "annotation_type")
)
NUMBERS = ("int", "long", "short", "byte", "char", "float", "double")


def zero(kind: str) -> str:
    return "0" if kind in NUMBERS else {"boolean": "false", "String": '""'}.get(kind, "null")


def imported_name(parsed: Parsed, node: Node) -> str:
    """Empty for a node that is no import."""
    if node.type != "import_declaration":
        return ""
    return parsed.text(node).rpartition(".")[2].strip("; \t\r\n")


def _read(path: str, parsed: Parsed) -> Iterator[ScaffoldItem]:
    for node in parts(parsed.root):
        text, name = parsed.text(node), imported_name(parsed, node)
        item = ScaffoldItem(text, node, *node.byte_range, copy_rule=CopyRule.ALONG)
        if name:
            names, mentions = frozenset({name} - {"*"}), frozenset(re.findall(r"\b[A-Z]\w*", text))
            yield replace(
                item, names=names, copy_rule=CopyRule.IMPORT, text=text, mentions=mentions
            )
        else:
            yield _declaration(parsed, node, "") if node.type in TYPES else item


def _declaration(parsed: Parsed, node: Node, owner: str) -> ScaffoldItem:
    declarators = node.children_by_field_name("declarator")
    names = [parsed.field(each, "name") for each in declarators or [node]]
    modifiers = parsed.text(child(node, "modifiers")).split()
    listing = node.child_by_field_name("parameters") if node.type not in TYPES else None
    types = [parsed.field(each, "type") or "..." for each in parts(listing)]
    is_constant = node.type == "enum_constant"
    item = ScaffoldItem(
        f"{','.join(names)}{types if listing else ''}",
        node,
        *item_span(parsed, node),
        frozenset(names) - {""},
        public="private" not in modifiers,
        owner=owner,
        # A new type comes with all that its supertypes and its users may demand of it.
        follows="private" not in modifiers or node.type == "constructor_declaration",
        is_listed=is_constant,
    )
    if node.type in TYPES:
        body = node.child_by_field_name("body")
        inner = [*parts(body), *parts(child(body, "enum_body_declarations"))]
        declared = (n for n in inner if n.type != "enum_body_declarations")
        members = tuple(_declaration(parsed, each, names[0]) for each in declared)
        return replace(item, is_type=True, members=members, body=body, follows=False)
    if not item.names:
        return replace(item, follows=False)  # It is an initialiser.
    return replace(item, end=node.end_byte, emptying=tuple(_emptying(parsed, node, declarators)))


def _emptying(parsed: Parsed, field: Node, declarators: list[Node]) -> Iterator[Edit]:
    """A field's value may be part of the answer, and a final field must have one."""
    for each in declarators:
        last = each.child_by_field_name("dimensions") or each.children[0]
        kind = parsed.field(field, "type") + parsed.field(each, "dimensions")
        yield Edit(last.end_byte, each.end_byte, f" = {zero(kind)}".encode())


def _publish(parsed: Parsed, item: ScaffoldItem) -> Iterator[Edit]:
    if word := child(child(item.node, "modifiers"), "private"):
        yield Edit(*word.byte_range, b"public")


RULES = ScaffoldRules(_read, reaches=lambda test, source, path: False, publish=_publish)
