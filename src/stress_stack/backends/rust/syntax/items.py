"""Rust's declarations, for scaffolds."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from stress_stack.backends.rust.syntax.adapting import adapt
from stress_stack.backends.rust.syntax.reading import TYPES, attributes, test_spans, type_name
from stress_stack.syntax.items import Item, Items, Need, span
from stress_stack.syntax.tree import Edit, Parsed, child, parts

_VALUES = ("function", "const", "static", "type")
_NO_ITEMS = ("attribute_item", "inner_attribute_item", "empty_statement")


def _read(path: str, parsed: Parsed) -> Iterator[Item]:
    for item in _items(parsed, parsed.root, None):
        # What only moves to another module stays where it was, and so is not imported there.
        here = frozenset(f"{path} {name}" for name in item.names)
        if item.text:
            yield replace(item, identity=min(here, default=""))
        elif item.node.type in TYPES or (item.node.type == "function_item" and item.public):
            yield replace(item, identity=item.key, implies=item.implies | here)
        else:
            yield replace(item, implies=here if item.node.type.startswith(_VALUES) else frozenset())


def _items(parsed: Parsed, block: Node | None, holder: Node | None) -> Iterator[Item]:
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


def _plain(parsed: Parsed, node: Node, holder: Node | None) -> Item:
    name, marks = parsed.field(node, "name"), attributes(node)
    start, end = span(parsed, node, [*marks, node][0].start_byte)
    if parsed.source.startswith((b"//!", b"/*!"), start):
        start = [*marks, node][0].start_byte
    is_open = holder is not None and holder.type in ("trait_item", "enum_item")
    return Item(
        f"{node.type} {name}",
        node,
        start,
        end,
        frozenset({name}),
        public=is_open or parsed.text(child(node, "visibility_modifier")) == "pub",
        is_listed=node.type in ("field_declaration", "enum_variant"),
        parameters=node.child_by_field_name("parameters"),
    )


def _type(parsed: Parsed, item: Item) -> Item:
    body, name = item.node.child_by_field_name("body"), parsed.field(item.node, "name")
    marks = " ".join(parsed.text(mark) for mark in attributes(item.node))
    derived = frozenset(f"impl {trait} {name}" for trait in re.findall(r"\b[A-Z]\w+", marks))
    item = replace(item, is_type=True, implies=derived)
    if body is None or not parsed.raw(body).startswith(b"{"):
        return item
    inside = _items(parsed, body, item.node)
    members = tuple(replace(each, owner=name, follows=True, need=Need.ASKED) for each in inside)
    return replace(item, members=members, body=body)


def _impl(parsed: Parsed, item: Item) -> Item:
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
        members = tuple(replace(each, need=Need.ASKED, follows=each.public) for each in members)
        return replace(item, need=Need.GROUP, members=members)
    name = type_name(parsed, node.child_by_field_name("trait"))
    if name == "Drop":
        return replace(item, names=frozenset())
    # No test need name a trait to use it, so the types at hand decide. A marker is the whole fix.
    names = {owner, name, *re.findall(r"(?<=[<,&])[A-Z]\w+", trait)} if members else set()
    return replace(
        item,
        names=frozenset(names),
        need=Need.ASKED,
        public=True,
        follows=True,
        members=tuple(replace(each, public=True, follows=True) for each in members),
        identity=key,
    )


def _module(parsed: Parsed, item: Item) -> Item:
    body, file = item.node.child_by_field_name("body"), f"/{parsed.field(item.node, 'name')}"
    if body is None:
        names = item.names | {file} if item.public else frozenset({file})
        return replace(item, names=names, mentions=frozenset({file}))
    return replace(item, need=Need.GROUP, members=tuple(_items(parsed, body, None)), body=body)


def _macro(parsed: Parsed, item: Item) -> Item:
    sides = (rule.child_by_field_name("right") for rule in parts(item.node))
    hollow = tuple(Edit(n.start_byte, n.end_byte, b"{ todo!() }") for n in sides if n)
    return replace(
        item, hollow=hollow, public=b"macro_export" in parsed.source[item.start : item.end]
    )


def _uses(parsed: Parsed, item: Item) -> Iterator[Item]:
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
            need=Need.NAMED if visibility else Need.IMPORT,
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


def _publish(parsed: Parsed, item: Item) -> Iterator[Edit]:
    if not item.text and item.node.type != "impl_item":
        old, at = child(item.node, "visibility_modifier"), item.node.start_byte
        yield Edit(at, old.end_byte, b"pub") if old else Edit(at, at, b"pub ")


ITEMS = Items(_read, _reaches, _publish, adapt)
