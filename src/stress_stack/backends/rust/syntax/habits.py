"""How Rust's tests are written. They may share a file with the code that they test."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.rust.syntax.reading import attributes, bound, test_spans, type_name
from stress_stack.syntax.habits import Habits
from stress_stack.syntax.scopes import is_name
from stress_stack.syntax.tree import Parsed, walk

_LIBRARY = re.compile(rb"(?<!test\]\n)(?<!test\]\r\n)^pub\b|#\[cfg\(test\)\]", re.MULTILINE)


def _inside(parsed: Parsed, node: Node) -> Node | None:
    is_local = node.parent is not None and node.parent.type == "block"
    is_holder = node.type in ("function_item", "mod_item") and not is_local
    return node.child_by_field_name("body") if is_holder else None


def _declared(parsed: Parsed, node: Node) -> Iterator[str]:
    if node.type == "let_declaration" and (pattern := node.child_by_field_name("pattern")):
        yield from map(parsed.text, bound(parsed, pattern))
    elif node.type == "impl_item":
        yield type_name(parsed, node.child_by_field_name("type"))
    elif node.type.endswith(("_item", "macro_definition")) and node.type != "mod_item":
        yield from map(parsed.text, node.children_by_field_name("name"))


def _imports(parsed: Parsed, node: Node, names: set[str]) -> Iterator[str]:
    text = " ".join(parsed.text(node).split())
    if node.type == "use_declaration" and _is_support(parsed, node) and text != "use super::*;":
        last = {parsed.text(n) for n in walk(node) if is_name(n) and not _is_path(n)}
        if "*" in text or last & names:
            yield text


def _is_path(name: Node) -> bool:
    """Whether `::` follows it."""
    outer = name.parent if name.next_sibling is None and name.parent else name
    return any(n.next_sibling and n.next_sibling.type == "::" for n in (name, outer))


def _is_support(parsed: Parsed, node: Node) -> bool:
    is_within = any(start <= node.start_byte < end for start, end in test_spans(parsed))
    return is_within or not _LIBRARY.search(parsed.source)


def _remark(parsed: Parsed, test: Node) -> str:
    marks = (" ".join(parsed.text(each).split()) for each in attributes(test))
    return "\n".join(
        f"// under {m}" for m in marks if re.match(r"#\[(?:should_panic|(?:test_)?case)", m)
    )


HABITS = Habits(
    blocks=frozenset({"block"}),
    loops=frozenset({"for_expression", "while_expression"}),
    groups=frozenset({"mod_item"}),
    lists=frozenset({"array_expression", "token_tree"}),
    inside=_inside,
    declared=_declared,
    imports=_imports,
    is_support=_is_support,
    check=r"\b(?:panic|unreachable|assert\w*)!|\.(?:unwrap_err|expect_err|assert\w*)\(.*\);\s*$",
    lends="&mut ",
    remark=_remark,
)
