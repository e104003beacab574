"""Go's declarations, for scaffolds."""

from collections.abc import Iterator
from dataclasses import replace
from posixpath import dirname

from tree_sitter import Node

from stress_stack.backends.go.syntax import imports
from stress_stack.backends.go.syntax.adapting import adapt
from stress_stack.backends.go.syntax.reading import FUNCTIONS, is_exported, receiver_type
from stress_stack.syntax.items import Item, Items, Need, span
from stress_stack.syntax.tree import Edit, Parsed, child, parts, walk

_PLAIN_CALLS = ("errors.New", "fmt.Errorf")


def _read(path: str, parsed: Parsed) -> Iterator[Item]:
    used, package = imports.qualifiers(parsed), f"{dirname(path)} "
    for node in parts(parsed.root):
        if node.type == "package_clause":
            # The comments above may be build constraints.
            yield Item("package", node, node.start_byte, node.end_byte, need=Need.ALONG)
        elif node.type == "import_declaration":
            for spec in (each for each in walk(node) if each.type == "import_spec"):
                name = imports.package_name(parsed, spec, used)
                item = Item(f"import {name}", spec, *span(parsed, node), need=Need.IMPORT)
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


def _group(parsed: Parsed, node: Node, body: Node, members: tuple[Item, ...]) -> Item:
    if b"iota" in parsed.raw(node):
        # Each takes its value from its place.
        every = frozenset(name for member in members for name in member.names)
        members = tuple(replace(member, mentions=every, hollow=()) for member in members)
    # Where the first is new, the group is taken for new, and its old members are left out of it.
    key = f"{node.type} {members[0].key if members else ''}"
    return Item(key, node, *span(parsed, node), need=Need.GROUP, members=members, body=body)


def _named(parsed: Parsed, node: Node, whole: Node, scope: str) -> Item:
    names = [parsed.text(name) for name in node.children_by_field_name("name") if name.is_named]
    names = names or [parsed.text(n) for n in walk(node) if n.type == "type_identifier"][-1:]
    key = scope + ",".join(names)
    public = any(map(is_exported, names))
    wanted = frozenset(names) - {"_", "init"}
    return Item(key, node, *span(parsed, whole), wanted, public=public, identity=key)


def _spec(parsed: Parsed, spec: Node, whole: Node, package: str) -> Item:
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
            need=Need.ASKED,
        )
        for each in members
    )
    return replace(item, is_type=True, members=along, body=body)


def _variable(parsed: Parsed, item: Item, kind: Node | None) -> Item:
    """Its value may be part of the answer, or call a stub while the package loads."""
    values = item.node.child_by_field_name("value")
    value = parts(values)[0] if values else None
    if values is None or value is None or parsed.field(value, "function") in _PLAIN_CALLS:
        return item
    if kind is not None:
        return replace(item, hollow=(Edit(kind.end_byte, values.end_byte, b""),))
    literal = value.child_by_field_name("operand") or value
    if body := literal.child_by_field_name("body"):
        empty = b'{ panic("not implemented") }' if literal.type == "func_literal" else b"{}"
        return replace(item, hollow=(Edit(body.start_byte, body.end_byte, empty),))
    return item


def _reaches(test: str, source: bytes, path: str) -> bool:
    return dirname(test) == dirname(path)


ITEMS = Items(_read, _reaches, adapt=adapt)
