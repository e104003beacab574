"""The declarations of Go as scaffold items, and what old code needs once they are added."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from posixpath import dirname

from tree_sitter import Node

from stress_stack.backends.go import grammar
from stress_stack.backends.go.grammar import FUNCTIONS, is_exported, receiver_type
from stress_stack.syntax.scaffold import copy_declarations
from stress_stack.syntax.scaffold_items import CopyRule, ScaffoldItem, ScaffoldRules, item_span
from stress_stack.syntax.tree import Edit, Parsed, child, parts, walk

_PLAIN_CALLS = ("errors.New", "fmt.Errorf")


def _read(path: str, parsed: Parsed) -> Iterator[ScaffoldItem]:
    used, package = grammar.qualifiers(parsed), f"{dirname(path)} "
    for node in parts(parsed.root):
        if node.type == "package_clause":
            # The comments above are left out, since they may be build constraints.
            yield ScaffoldItem(
                "package", node, node.start_byte, node.end_byte, copy_rule=CopyRule.ALONG
            )
        elif node.type == "import_declaration":
            for spec in (each for each in walk(node) if each.type == "import_spec"):
                name = grammar.package_name(parsed, spec, used)
                item = ScaffoldItem(
                    f"import {name}", spec, *item_span(parsed, node), copy_rule=CopyRule.IMPORT
                )
                yield replace(item, names=frozenset({name}), text=f"import {parsed.text(spec)}")
        elif node.type in FUNCTIONS:
            owner = receiver_type(parsed, node)
            item = _named(parsed, node, node, f"{package}{owner}.")
            listing = node.child_by_field_name("parameters")
            yield replace(item, owner=owner, follows=item.public, parameters=listing)
        elif group := child(node, "var_spec_list") or (node if child(node, "(") else None):
            members = tuple(_spec(parsed, spec, spec, package) for spec in parts(group))
            yield _group(parsed, node, group, members)
        elif parts(node):
            yield _spec(parsed, parts(node)[0], node, package)


def _group(
    parsed: Parsed, node: Node, body: Node, members: tuple[ScaffoldItem, ...]
) -> ScaffoldItem:
    if b"iota" in parsed.raw(node):
        # Each constant takes its value from its place, so one needs all of the others.
        every = frozenset(name for member in members for name in member.names)
        members = tuple(replace(member, mentions=every, emptying=()) for member in members)
    # A group whose first member is new counts as new, and is copied without its old members.
    key = f"{node.type} {members[0].key if members else ''}"
    return ScaffoldItem(
        key, node, *item_span(parsed, node), copy_rule=CopyRule.GROUP, members=members, body=body
    )


def _named(parsed: Parsed, node: Node, whole: Node, scope: str) -> ScaffoldItem:
    names = [parsed.text(name) for name in node.children_by_field_name("name") if name.is_named]
    names = names or [parsed.text(n) for n in walk(node) if n.type == "type_identifier"][-1:]
    key = scope + ",".join(names)
    public = any(map(is_exported, names))
    wanted = frozenset(names) - {"_", "init"}
    return ScaffoldItem(key, node, *item_span(parsed, whole), wanted, public=public, identity=key)


def _spec(parsed: Parsed, spec: Node, whole: Node, package: str) -> ScaffoldItem:
    item = _named(parsed, spec, whole, f"{package}.")
    kind = spec.child_by_field_name("type")
    if spec.type == "var_spec":
        return _variable(parsed, item, kind)
    if not spec.type.startswith("type") or kind is None:
        return item
    body = kind if kind.type == "interface_type" else child(kind, "field_declaration_list")
    # A field and a method can't share a name, so they share an identity.
    scope = f"{package}{parsed.field(spec, 'name')}."
    members = (_named(parsed, each, each, scope) for each in parts(body))
    along = tuple(
        replace(
            each,
            owner=parsed.field(spec, "name"),
            follows=each.public or body == kind,
            copy_rule=CopyRule.ASKED,
        )
        for each in members
    )
    return replace(item, is_type=True, members=along, body=body)


def _variable(parsed: Parsed, item: ScaffoldItem, kind: Node | None) -> ScaffoldItem:
    """A variable loses its value, which may be part of the answer or call a stub at start-up."""
    values = item.node.child_by_field_name("value")
    value = parts(values)[0] if values else None
    if values is None or value is None or parsed.field(value, "function") in _PLAIN_CALLS:
        return item
    if kind is not None:
        return replace(item, emptying=(Edit(kind.end_byte, values.end_byte, b""),))
    literal = value.child_by_field_name("operand") or value
    if body := literal.child_by_field_name("body"):
        empty = b'{ panic("not implemented") }' if literal.type == "func_literal" else b"{}"
        return replace(item, emptying=(Edit(body.start_byte, body.end_byte, empty),))
    return item


def _reaches(test: str, source: bytes, path: str) -> bool:
    return dirname(test) == dirname(path)


def _adapt(old: Parsed, added: Mapping[ScaffoldItem, Parsed]) -> Iterator[Edit]:
    """Name the fields in the literals of each struct that gains one.

    A literal that gives its fields by position must give them all, so it would no longer compile.
    """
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


scaffold = partial(copy_declarations, ScaffoldRules(_read, _reaches, adapt=_adapt))
