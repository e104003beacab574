"""How tests are written with GoogleTest, Catch2, Unity or plain `assert`."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.cpp.syntax import reading
from stress_stack.syntax.habits import Habits
from stress_stack.syntax.tree import Parsed

_GROUPS = frozenset({"namespace_definition", "linkage_specification"})
_RUNNERS = re.compile(r"gtest|gmock|unity|catch|doctest")


def _inside(parsed: Parsed, node: Node) -> Node | None:
    if node.type == "compound_statement":
        # `TEST_CASE("title") { ... }` reads as a call and then a block.
        is_local = node.parent is not None and node.parent.type == "compound_statement"
        return None if is_local else node
    holders = {"function_definition", *_GROUPS}
    return node.child_by_field_name("body") if node.type in holders else None


def _declared(parsed: Parsed, node: Node) -> Iterator[str]:
    if node.type == "template_declaration":
        node = node.named_children[-1]
    if reading.record_of(node):
        yield reading.record_name(parsed, node)
    if node.type in ("preproc_def", "preproc_function_def", "alias_declaration", "enum_specifier"):
        yield parsed.field(node, "name")
    elif node.type in ("declaration", "type_definition", "function_definition"):
        is_typed = node.child_by_field_name("type") is not None
        for each in node.children_by_field_name("declarator") if is_typed else ():
            yield parsed.text([each, *reading.declarators(each)][-1])


def _imports(parsed: Parsed, node: Node, names: set[str]) -> Iterator[str]:
    path = parsed.field(node, "path")
    if path.startswith('"') and not _RUNNERS.search(path):
        yield f"#include {path}"


HABITS = Habits(
    blocks=frozenset({"compound_statement"}),
    loops=frozenset({"for_statement", "for_range_loop", "while_statement"}),
    groups=_GROUPS,
    lists=frozenset({"initializer_list"}),
    inside=_inside,
    declared=_declared,
    imports=_imports,
    check=(
        r"\b(?:Expect|Assert|Check|Verify)[A-Z]\w*\("
        r"|\b(?:abort\(|exit\((?!0)|return (?:-?1|EXIT_FAILURE);)"
    ),
    lends="&",
    whole=r"\bEXPECT_CALL\(",
    hook=r"INSTANTIATE_TEST|void setUp\((?:void)?\)\s*\{\s*[^\s}]",
)
