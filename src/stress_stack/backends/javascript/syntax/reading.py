"""The grammar that fits a script, its local names, and what in it is not code."""

from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from stress_stack.syntax import tree
from stress_stack.syntax.dialect import Binding
from stress_stack.syntax.tree import Parsed, child, enclosing, parts

FUNCTIONS = frozenset(
    {"function_declaration", "generator_function_declaration", "method_definition"}
    | {"function_expression", "generator_function", "arrow_function"}
)
VARIABLES = ("lexical_declaration", "variable_declaration")
HINTS = frozenset(
    {"type_annotation", "type_arguments", "type_parameters", "type_predicate_annotation"}
    | {"asserts_annotation", "interface_declaration", "type_alias_declaration"}
    | {"function_signature", "method_signature", "ambient_declaration", "implements_clause"}
)
_BLOCKS = FUNCTIONS | {"statement_block", "for_statement", "switch_body"}


@lru_cache(maxsize=64)
def parse(source: bytes) -> Parsed:
    """TypeScript's grammar reads nearly all JavaScript too, which keeps the trees alike."""
    return tree.parse(source, ("typescript", "tsx", "javascript"))


def is_typed(path: str) -> bool:
    return path.endswith((".ts", ".mts", ".cts", ".tsx"))


def unwrapped(node: Node | None) -> Node | None:
    wrappers = ("parenthesized_expression", "as_expression", "satisfies_expression")
    while node is not None and node.type in wrappers and parts(node):
        node = parts(node)[0]
    return node


def parameters(function: Node) -> list[Node]:
    single = function.child_by_field_name("parameter")
    return [single] if single else parts(function.child_by_field_name("parameters"))


def bound(pattern: Node | None) -> Iterator[Node]:
    if pattern is None:
        return
    kind = pattern.type
    if kind in ("identifier", "shorthand_property_identifier_pattern"):
        yield pattern
    elif kind in ("object_pattern", "array_pattern", "rest_pattern"):
        for each in parts(pattern):
            yield from bound(each)
    elif kind == "pair_pattern":
        yield from bound(pattern.child_by_field_name("value"))
    elif kind.endswith(("assignment_pattern", "_parameter")):
        yield from bound(
            pattern.child_by_field_name("left") or pattern.child_by_field_name("pattern")
        )


def bindings(parsed: Parsed, node: Node) -> Iterator[Binding]:
    kind = node.type
    if kind in FUNCTIONS or kind == "catch_clause":
        for name in (name for each in parameters(node) for name in bound(each)):
            yield Binding(name, node.start_byte, node.end_byte, kind != "catch_clause")
    elif kind in VARIABLES or (kind == "for_in_statement" and node.child_by_field_name("kind")):
        is_loop = kind == "for_in_statement"
        scope = node if is_loop else enclosing(node, _BLOCKS)
        if child(node, "var"):
            scope = enclosing(node, FUNCTIONS)
        patterns = [each.child_by_field_name("name") for each in parts(node)]
        for pattern in [node.child_by_field_name("left")] if is_loop else patterns:
            if scope is not None:
                yield from (Binding(n, scope.start_byte, scope.end_byte) for n in bound(pattern))


def is_member(parsed: Parsed, name: Node) -> bool:
    """`<div>` is no variable."""
    outer = name.parent
    is_tag = outer is not None and outer.type.startswith("jsx") and outer.type.endswith("element")
    return is_tag and parsed.text(name)[:1].islower()


def is_import(parsed: Parsed, node: Node) -> bool:
    if node.type == "export_statement":
        return bool(node.child_by_field_name("source") or child(node, "export_clause"))
    if node.type in VARIABLES:
        values = [parsed.field(each, "value") for each in parts(node)]
        return all(value.startswith("require(") for value in values)
    return node.type == "import_statement"


def is_hint(parsed: Parsed, node: Node) -> bool:
    if node.type in ("export_statement", "import_statement"):
        declared = node.child_by_field_name("declaration")
        return child(node, "type") is not None or (declared is not None and declared.type in HINTS)
    return node.type in HINTS
