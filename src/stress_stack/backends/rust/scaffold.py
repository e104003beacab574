"""The declarations of Rust as scaffold items, and what old code needs once they are added."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from stress_stack.backends.rust.grammar import TYPES, attributes, constant, test_spans, type_name
from stress_stack.syntax.scaffold import copy_declarations
from stress_stack.syntax.scaffold_items import CopyRule, ScaffoldItem, ScaffoldRules, item_span
from stress_stack.syntax.tree import Edit, Parsed, child, enclosing, parts, walk

_VALUES = ("function", "const", "static", "type")
_NO_ITEMS = ("attribute_item", "inner_attribute_item", "empty_statement")


def _read(path: str, parsed: Parsed) -> Iterator[ScaffoldItem]:
    for item in _items(parsed, parsed.root, None):
        # What only moves to another module stays where it was, and so is not imported there.
        here = frozenset(f"{path} {name}" for name in item.names)
        if item.text:
            yield replace(item, identity=min(here, default=""))
        elif item.node.type in TYPES or (item.node.type == "function_item" and item.public):
            yield replace(item, identity=item.key, implies=item.implies | here)
        else:
            yield replace(item, implies=here if item.node.type.startswith(_VALUES) else frozenset())


def _items(parsed: Parsed, block: Node | None, holder: Node | None) -> Iterator[ScaffoldItem]:
    for node in parts(block):
        if node.type in _NO_ITEMS:
            continue
        item = _plain(parsed, node, holder)
        if any(start <= node.start_byte < end for start, end in test_spans(parsed)):
            yield replace(item, names=frozenset())
        elif node.type == "use_declaration":
            yield from _uses(parsed, item)
        elif node.type == "impl_item":
            yield _impl(parsed, item)
        elif node.type == "mod_item":
            yield _module(parsed, item)
        elif node.type in TYPES:
            yield _type(parsed, item)
        elif node.type == "macro_definition":
            yield _macro(parsed, item)
        else:
            yield replace(item, is_type=node.type == "type_item" and holder is None)


def _plain(parsed: Parsed, node: Node, holder: Node | None) -> ScaffoldItem:
    name, marks = parsed.field(node, "name"), attributes(node)
    start, end = item_span(parsed, node, [*marks, node][0].start_byte)
    if parsed.source.startswith((b"//!", b"/*!"), start):
        start = [*marks, node][0].start_byte
    is_open = holder is not None and holder.type in ("trait_item", "enum_item")
    return ScaffoldItem(
        f"{node.type} {name}",
        node,
        start,
        end,
        frozenset({name}),
        public=is_open or parsed.text(child(node, "visibility_modifier")) == "pub",
        is_listed=node.type in ("field_declaration", "enum_variant"),
        parameters=node.child_by_field_name("parameters"),
    )


def _type(parsed: Parsed, item: ScaffoldItem) -> ScaffoldItem:
    body, name = item.node.child_by_field_name("body"), parsed.field(item.node, "name")
    marks = " ".join(parsed.text(mark) for mark in attributes(item.node))
    derived = frozenset(f"impl {trait} {name}" for trait in re.findall(r"\b[A-Z]\w+", marks))
    item = replace(item, is_type=True, implies=derived)
    if body is None or not parsed.raw(body).startswith(b"{"):
        return item
    inside = _items(parsed, body, item.node)
    members = tuple(
        replace(each, owner=name, follows=True, copy_rule=CopyRule.ASKED) for each in inside
    )
    return replace(item, members=members, body=body)


def _impl(parsed: Parsed, item: ScaffoldItem) -> ScaffoldItem:
    node, body = item.node, item.node.child_by_field_name("body")
    owner = type_name(parsed, node.child_by_field_name("type"))
    trait = re.sub(r"\w+::|\s|'\w+", "", parsed.field(node, "trait"))
    key = f"impl {trait} {owner}"
    members = tuple(
        replace(each, owner=owner, identity=f"{key} {each.key}")
        for each in _items(parsed, body, node)
    )
    item = replace(item, key=key, body=body, owner=owner)
    if not trait:
        members = tuple(
            replace(each, copy_rule=CopyRule.ASKED, follows=each.public) for each in members
        )
        return replace(item, copy_rule=CopyRule.GROUP, members=members)
    name = type_name(parsed, node.child_by_field_name("trait"))
    if name == "Drop":
        return replace(item, names=frozenset())
    # A test can use a trait without naming it, so naming one of its types is enough. An `impl`
    # with no members is never copied, since that would be the whole fix.
    names = {owner, name, *re.findall(r"(?<=[<,&])[A-Z]\w+", trait)} if members else set()
    return replace(
        item,
        names=frozenset(names),
        copy_rule=CopyRule.ASKED,
        public=True,
        follows=True,
        members=tuple(replace(each, public=True, follows=True) for each in members),
        identity=key,
    )


def _module(parsed: Parsed, item: ScaffoldItem) -> ScaffoldItem:
    body, file = item.node.child_by_field_name("body"), f"/{parsed.field(item.node, 'name')}"
    if body is None:
        names = item.names | {file} if item.public else frozenset({file})
        return replace(item, names=names, mentions=frozenset({file}))
    return replace(
        item, copy_rule=CopyRule.GROUP, members=tuple(_items(parsed, body, None)), body=body
    )


def _macro(parsed: Parsed, item: ScaffoldItem) -> ScaffoldItem:
    sides = (rule.child_by_field_name("right") for rule in parts(item.node))
    emptying = tuple(Edit(n.start_byte, n.end_byte, b"{ todo!() }") for n in sides if n)
    return replace(
        item, emptying=emptying, public=b"macro_export" in parsed.source[item.start : item.end]
    )


def _uses(parsed: Parsed, item: ScaffoldItem) -> Iterator[ScaffoldItem]:
    node = item.node
    visibility = parsed.text(child(node, "visibility_modifier"))
    head = "".join(f"{parsed.text(mark)} " for mark in attributes(node)) + f"{visibility} "
    for path in _paths(parsed, node.child_by_field_name("argument"), ""):
        words = re.findall(r"\w+|\*", path)
        files = frozenset(f"/{word}" for word in words)
        names = frozenset(words[-1:])
        if words[-1:] == ["*"]:
            names = frozenset({f"/{words[-2]}"} if visibility and len(words) > 1 else ())
        yield replace(
            item,
            key=f"use {path if '*' in path else words[-1]}",
            names=names,
            copy_rule=CopyRule.NAMED if visibility else CopyRule.IMPORT,
            text=f"{head}use {path};".strip(),
            mentions=files | set(words),
        )


def _paths(parsed: Parsed, node: Node | None, prefix: str) -> Iterator[str]:
    if node is not None and node.type == "scoped_use_list":
        inner = f"{prefix}{parsed.field(node, 'path')}::"
        yield from _paths(parsed, node.child_by_field_name("list"), inner)
    elif node is not None and node.type == "use_list":
        for each in parts(node):
            yield from _paths(parsed, each, prefix)
    elif text := " ".join(parsed.text(node).split()):
        yield re.sub(r"::self\b", "", prefix + text)


def _reaches(test: str, source: bytes, path: str) -> bool:
    """Tests inside the crate see all that the crate does."""
    return "src" in test.split("/") or test == path


def _publish(parsed: Parsed, item: ScaffoldItem) -> Iterator[Edit]:
    if not item.text and item.node.type != "impl_item":
        old, at = child(item.node, "visibility_modifier"), item.node.start_byte
        yield Edit(at, old.end_byte, b"pub") if old else Edit(at, at, b"pub ")


def _adapt(old: Parsed, added: Mapping[ScaffoldItem, Parsed]) -> Iterator[Edit]:
    """A new field must be in every literal of its struct, and a new variant in every match."""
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


def _field(added: Mapping[ScaffoldItem, Parsed], node: Node, item: ScaffoldItem) -> Iterator[Edit]:
    body = node.child_by_field_name("body") or node
    if child(body, "base_field_initializer", "remaining_field_pattern"):
        return
    if node.type == "struct_pattern":
        at = body.children[-2].end_byte
        yield Edit(at, at, b" .." if body.children[-2].type in ",{" else b", ..")
    else:
        at, name = body.start_byte + 1, added[item].field(item.node, "name")
        yield Edit(at, at, f" {name}: {_some_value(added, item)},".encode())


def _some_value(added: Mapping[ScaffoldItem, Parsed], field: ScaffoldItem) -> str:
    """Nothing reads the field yet, so any value of its type will do."""
    kind = added[field].field(field.node, "type")
    for item, parsed in added.items():
        for variant in item.members if item.node.type == "enum_item" and kind in item.names else ():
            if variant.node.child_by_field_name("body") is None:
                return f"{kind}::{parsed.field(variant.node, 'name')}"
    return constant(added[field], field.node.child_by_field_name("type")) or "Default::default()"


def _arm(old: Parsed, new: Parsed, block: Node, item: ScaffoldItem) -> Iterator[Edit]:
    patterns = [old.field(arm, "pattern") for arm in parts(block) if arm.type == "match_arm"]
    owners = f"{item.owner}|Self" if _self_type(old, block) == item.owner else item.owner
    paths = [re.match(rf"&?(?:\w+::)*(?:{owners})::", pattern) for pattern in patterns]
    if paths and all(paths) and paths[0]:
        at = block.start_byte + 1
        arm = f"{paths[0][0]}{new.field(item.node, 'name')} {{ .. }} => todo!(),"
        yield Edit(at, at, old.encode(f"\n{old.indent(parts(block)[0].start_byte)}{arm}"))


scaffold = partial(copy_declarations, ScaffoldRules(_read, _reaches, _publish, _adapt))
