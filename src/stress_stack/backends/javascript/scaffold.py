"""The declarations of JavaScript and TypeScript as scaffold items."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from stress_stack.backends.javascript.grammar import (
    CLASSES,
    EXPORTS,
    FUNCTIONS,
    VARIABLES,
    bound,
    is_import,
    is_typed,
    unwrapped,
)
from stress_stack.syntax.scaffold import copy_declarations
from stress_stack.syntax.scaffold_items import (
    CopyRule,
    ScaffoldItem,
    ScaffoldRules,
    file_name,
    item_span,
)
from stress_stack.syntax.tree import Edit, Parsed, child, parts, walk

_PLAIN = ("string", "number", "true", "false", "null", "undefined", "identifier")
_EMPTY = {"object": b"{}", "array": b"[]"}


def _read(path: str, parsed: Parsed) -> Iterator[ScaffoldItem]:
    for statement in parts(parsed.root):
        item = ScaffoldItem(
            " ".join(parsed.text(statement).split()), statement, *item_span(parsed, statement)
        )
        is_export = statement.type == "export_statement"
        node = statement.child_by_field_name("declaration") or statement
        if statement.type == "import_statement" or (is_export and is_import(parsed, statement)):
            # What only moves to another file stays where it was, and so is not imported there.
            for link in _links(parsed, item):
                yield replace(link, identity=f"{path} {link.key}" if link.text else "")
        elif is_export and child(statement, "default"):
            value = unwrapped(statement.child_by_field_name("value")) or node
            # A test imports it under any name, so it comes with its file.
            yield replace(
                _valued(path, parsed, item, value), key="default", copy_rule=CopyRule.ALONG
            )
        elif statement.type == "expression_statement":
            yield _assignment(path, parsed, item)
        else:
            item = _declaration(path, parsed, item, node)
            verbs = ("", "export ") if is_export else ("",)
            taken = frozenset(f"{path} {verb}{name}" for verb in verbs for name in item.names)
            yield replace(item, public=is_export, implies=taken)


def _declaration(path: str, parsed: Parsed, item: ScaffoldItem, node: Node) -> ScaffoldItem:
    if node.type not in VARIABLES:
        name = parsed.field(node, "name")
        key = item.key if node.type == "function_signature" or not name else name
        # Overloads come only with a function that is new.
        item = replace(item, key=key, names=frozenset({name}), identity=name and f"{path} {name}")
        return _valued(path, parsed, item, node)
    names = [
        parsed.text(n) for each in parts(node) for n in bound(each.child_by_field_name("name"))
    ]
    item = replace(item, key=",".join(names), names=frozenset(names))
    if is_import(parsed, node):
        texts = (parsed.text(n) for n in walk(node) if n.type == "string_fragment")
        return replace(item, copy_rule=CopyRule.IMPORT, mentions=frozenset(map(file_name, texts)))
    for each in parts(node):
        if value := unwrapped(each.child_by_field_name("value")):
            item = _valued(path, parsed, item, value)
    return item


def _assignment(path: str, parsed: Parsed, item: ScaffoldItem) -> ScaffoldItem:
    node = (parts(item.node) or [item.node])[0]
    target, value = parsed.field(node, "left"), unwrapped(node.child_by_field_name("right"))
    if node.type == "string":
        return replace(item, copy_rule=CopyRule.ALONG)
    if node.type != "assignment_expression" or value is None:
        return item
    item = replace(item, key=target, names=frozenset({target.rpartition(".")[2]}))
    if not EXPORTS.fullmatch(target):
        return _valued(path, parsed, item, value)
    if value.type != "object":
        return replace(_valued(path, parsed, item, value), copy_rule=CopyRule.ALONG)
    members = tuple(_members(path, parsed, value, ""))
    return replace(item, copy_rule=CopyRule.GROUP, members=members, body=value)


def _valued(path: str, parsed: Parsed, item: ScaffoldItem, value: Node) -> ScaffoldItem:
    body = value.child_by_field_name("body")
    if value.type in FUNCTIONS:
        return replace(
            item, parameters=value.child_by_field_name("parameters") if is_typed(path) else None
        )
    if value.type in CLASSES or value.type in ("interface_declaration", "enum_declaration"):
        name = parsed.field(value, "name") or next(iter(item.names), "")
        members = tuple(_members(path, parsed, body, name)) if body else ()
        return replace(item, is_type=True, members=members, body=body, names=item.names | {name})
    if value.type in _PLAIN or value.type.endswith(("declaration", "signature")):
        return item
    if parsed.text(value).startswith("require("):
        return replace(
            item, mentions=frozenset({file_name(parsed.text(value)[9:].partition(")")[0][:-1])})
        )
    # Any other value may be the answer, or call a stub while the module loads.
    empty = _EMPTY.get(value.type, b"undefined") + b" as any" * is_typed(path)
    outer = value
    while outer.parent is not None and unwrapped(outer.parent) == value:
        outer = outer.parent
    return replace(item, emptying=(*item.emptying, Edit(outer.start_byte, outer.end_byte, empty)))


def _members(path: str, parsed: Parsed, body: Node, owner: str) -> Iterator[ScaffoldItem]:
    for node in parts(body):
        fields = (parsed.field(node, field) for field in ("name", "key", "property"))
        name = next(filter(None, fields), parsed.text(node)).strip("\"'")
        hidden = parsed.text(child(node, "accessibility_modifier")) == "private"
        public = not hidden and not name.startswith(("#", "_"))
        is_listed = body.type in ("object", "enum_body")
        start, end = item_span(parsed, node)
        after = node.next_sibling
        end = after.end_byte if after and after.type == "," and not is_listed else end
        key = f"{node.type} {name} {parsed.text(child(node, 'get', 'set'))}"
        item = ScaffoldItem(
            key, node, start, end, frozenset({name}), public=public, is_listed=is_listed
        )
        item = replace(item, owner=owner, follows=public and node.type != "class_static_block")
        value = node if node.type in FUNCTIONS else unwrapped(node.child_by_field_name("value"))
        yield _valued(path, parsed, item, value) if value and body.type != "enum_body" else item


def _links(parsed: Parsed, item: ScaffoldItem) -> Iterator[ScaffoldItem]:
    """Each name of an import or a re-export, as a statement of its own."""
    node, source = item.node, parsed.field(item.node, "source")
    is_export = node.type == "export_statement"
    files = {file_name(source[1:-1])} if source.startswith(".", 1) else set()
    verb = ("export" if is_export else "import") + " type" * bool(child(node, "type"))
    tail = f" from {source};" if source else ";"
    clauses = [
        n for n in walk(node) if n.type.endswith("_specifier") or n.type.startswith("namespace_")
    ]
    default = child(child(node, "import_clause"), "identifier")
    for clause in [*filter(None, [default]), *clauses]:
        words = [parsed.text(name) for name in parts(clause) or [clause]]
        text = parsed.text(clause)
        text = f"{{ {text} }}" if clause.type.endswith("_specifier") else text
        yield replace(
            item,
            key=f"export {words[-1]}" if is_export else words[-1],
            names=frozenset(words[-1:]),
            copy_rule=CopyRule.NAMED if is_export else CopyRule.IMPORT,
            text=f"{verb} {text}{tail}",
            mentions=frozenset({words[0], *files}),
        )
    if not clauses and default is None:
        yield replace(item, names=frozenset(files if is_export else ()))


def _publish(parsed: Parsed, item: ScaffoldItem) -> Iterator[Edit]:
    if item.node.parent == parsed.root:
        yield Edit(item.node.start_byte, item.node.start_byte, b"export ")


scaffold = partial(
    copy_declarations, ScaffoldRules(_read, lambda test, source, path: False, _publish)
)
