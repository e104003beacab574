"""A new field must be in every literal of its struct, and a new variant in every match."""

import re
from collections.abc import Iterator, Mapping

from tree_sitter import Node

from stress_stack.backends.rust.syntax.reading import type_name
from stress_stack.backends.rust.syntax.stubs import constant
from stress_stack.syntax.items import Item
from stress_stack.syntax.tree import Edit, Parsed, child, enclosing, parts, walk


def adapt(old: Parsed, added: Mapping[Item, Parsed]) -> Iterator[Edit]:
    fields = [item for item in added if item.node.type == "field_declaration"]
    variants = [item for item in added if item.node.type == "enum_variant"]
    patterns: set[Node] = set()
    for node in walk(old.root) if fields or variants else ():
        for item in fields if node.type in ("struct_expression", "struct_pattern") else ():
            if _names(old, node, item.owner) and node not in patterns:
                patterns.update([node] if node.type == "struct_pattern" else [])
                yield from _field(added, node, item)
        for item in variants if node.type == "match_block" else ():
            yield from _arm(old, added[item], node, item)


def _names(parsed: Parsed, node: Node, owner: str) -> bool:
    name = type_name(parsed, node)
    return name == owner or (name == "Self" and _self_type(parsed, node) == owner)


def _self_type(parsed: Parsed, node: Node) -> str:
    impl = enclosing(node, ("impl_item",))
    return type_name(parsed, impl) if impl else ""


def _field(added: Mapping[Item, Parsed], node: Node, item: Item) -> Iterator[Edit]:
    body = node.child_by_field_name("body") or node
    if child(body, "base_field_initializer", "remaining_field_pattern"):
        return
    if node.type == "struct_pattern":
        at = body.children[-2].end_byte
        yield Edit(at, at, b" .." if body.children[-2].type in ",{" else b", ..")
    else:
        at, name = body.start_byte + 1, added[item].field(item.node, "name")
        yield Edit(at, at, f" {name}: {_some_value(added, item)},".encode())


def _some_value(added: Mapping[Item, Parsed], field: Item) -> str:
    """Nothing reads the field yet, so any value of its type will do."""
    kind = added[field].field(field.node, "type")
    for item, parsed in added.items():
        for variant in item.members if item.node.type == "enum_item" and kind in item.names else ():
            if variant.node.child_by_field_name("body") is None:
                return f"{kind}::{parsed.field(variant.node, 'name')}"
    return constant(added[field], field.node.child_by_field_name("type")) or "Default::default()"


def _arm(old: Parsed, new: Parsed, block: Node, item: Item) -> Iterator[Edit]:
    patterns = [old.field(arm, "pattern") for arm in parts(block) if arm.type == "match_arm"]
    owners = f"{item.owner}|Self" if _self_type(old, block) == item.owner else item.owner
    paths = [re.match(rf"&?(?:\w+::)*(?:{owners})::", pattern) for pattern in patterns]
    if paths and all(paths) and paths[0]:
        at = block.start_byte + 1
        arm = f"{paths[0][0]}{new.field(item.node, 'name')} {{ .. }} => todo!(),"
        yield Edit(at, at, old.encode(f"\n{old.indent(parts(block)[0].start_byte)}{arm}"))
