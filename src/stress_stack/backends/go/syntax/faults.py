"""What is special about mutating Go."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.go.syntax.reading import FUNCTIONS, typed_names
from stress_stack.backends.go.syntax.stubs import zero
from stress_stack.syntax.dialect import Faults
from stress_stack.syntax.sites import callee
from stress_stack.syntax.tree import Parsed, enclosing, parts, walk

_UNSEEN = re.compile(r"panic|make|s?log(?:ger)?\..*|errors\.New|fmt\.Errorf|.*\.(?:Grow|Sleep)")


def _is_fixed(parsed: Parsed, node: Node) -> bool:
    kind, outer = node.type, node.parent
    if kind.endswith("_type") or kind in ("type_declaration", "defer_statement"):
        return True
    if kind == "assignment_statement" and parsed.field(node, "left") == "_":
        return not any(each.type == "call_expression" for each in walk(node))
    if kind == "const_declaration":
        return b"iota" in parsed.raw(node)
    # Two equal cases, or two equal keys, do not compile.
    if outer is not None and outer.type in ("expression_case", "keyed_element"):
        is_label = node == outer.named_children[0]
        return is_label and not re.search(r"[<>=!(]", parsed.text(node))
    return _UNSEEN.fullmatch(callee(parsed, node)) is not None


def _emptied(path: str, parsed: Parsed, node: Node) -> Iterator[tuple[Node, str]]:
    function = enclosing(node, FUNCTIONS) if node.type == "return_statement" else None
    if function is not None and parts(node):
        values = parts(parts(node)[0])
        results = typed_names(parsed, function.child_by_field_name("result"))
        # Beside an error, the other results mean nothing.
        is_failure = results[-1:] and results[-1][1] == "error" and parsed.text(values[-1]) != "nil"
        pairs = list(zip(values, results, strict=True)) if len(values) == len(results) else []
        for value, (_, kind) in pairs[-1:] if is_failure else pairs:
            if not parsed.text(value).endswith("{}"):
                yield value, zero(kind)


FAULTS = Faults(
    _is_fixed,
    _emptied,
    (
        *(("HasPrefix", "HasSuffix"), ("TrimPrefix", "TrimSuffix"), ("TrimLeft", "TrimRight")),
        *(("ToLower", "ToUpper"), ("Floor", "Ceil"), ("Before", "After")),
    ),
)
