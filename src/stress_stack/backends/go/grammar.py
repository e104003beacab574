"""Parsing Go, and reading its definitions, local names and imports."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from tree_sitter import Node

from stress_stack.domain.symbols import SymbolKind
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.queries import Queries, first_type_name
from stress_stack.syntax.tree import Parsed, parser, parts, walk

_QUERIES = Queries(Path(__file__).with_name("queries"))
SPECS = ("type_spec", "type_alias", "var_spec", "const_spec")
FUNCTIONS = frozenset({"function_declaration", "method_declaration", "func_literal"})


parse = parser("go")
bindings = _QUERIES.bindings


def definitions(parsed: Parsed) -> Iterator[Definition]:
    # A query can't ask for the top level, since the root of a broken file may be an error node.
    top = {node.id for node in parts(parsed.root)}
    for each in _QUERIES.definitions(parsed):
        declaration = each.node.parent if each.kind is SymbolKind.CLASS else each.node
        if declaration is not None and declaration.id in top:
            yield replace(each, public=all(map(is_exported, each.name.split("."))))


def is_exported(name: str) -> bool:
    return name[:1].isupper()


def receiver_type(parsed: Parsed, function: Node) -> str:
    return first_type_name(parsed, function.child_by_field_name("receiver"))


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


def import_specs(parsed: Parsed) -> list[Node]:
    declarations = (node for node in parts(parsed.root) if node.type == "import_declaration")
    return [node for each in declarations for node in walk(each) if node.type == "import_spec"]


def qualifiers(parsed: Parsed) -> set[str]:
    """The names that stand before a dot and are not local, which includes all packages in use."""
    found = set()
    for top in parts(parsed.root):
        nodes = list(walk(top))
        local = [each for node in nodes for each in bindings(parsed, node)]
        for node in nodes:
            if node.type in ("selector_expression", "qualified_type"):
                name, at = parsed.text(node.children[0]), node.start_byte
                seen = (parsed.text(each.node) for each in local if each.start <= at < each.end)
                if name.isidentifier() and name not in found and name not in seen:
                    found.add(name)
    return found


def package_name(parsed: Parsed, spec: Node, used: Collection[str]) -> str:
    """A package need not be named as its path ends, so the names in use help to guess."""
    if alias := parsed.field(spec, "name"):
        return alias
    last = re.sub(r"[/.]v\d+$", "", _path(parsed, spec)).rpartition("/")[2]
    for exact in (last, _path(parsed, spec).rpartition("/")[2]):
        if exact in used:
            return exact
    others = {_path(parsed, each).rpartition("/")[2] for each in import_specs(parsed)}
    squeezed = re.sub(r"\W", "", last).lower()
    likely = [name for name in sorted(used) if name.lower() in squeezed and name not in others]
    return max(likely, key=len, default=last)


def _path(parsed: Parsed, spec: Node) -> str:
    return parsed.field(spec, "path")[1:-1]
