"""What is special about mutating Rust."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.rust.syntax.stubs import constant
from stress_stack.syntax.dialect import Faults
from stress_stack.syntax.sites import callee
from stress_stack.syntax.tree import Parsed, enclosing, parts

_FIXED = {"macro_invocation", "macro_definition", "attribute_item", "inner_attribute_item"}
_FIXED |= {"type_arguments", "type_parameters", "enum_item", "extern_modifier"}
_UNSEEN = re.compile(r"[.:](?:with_capacity|reserve(?:_exact)?)$")


def _is_fixed(parsed: Parsed, node: Node) -> bool:
    kind, outer = node.type, node.parent
    if kind in _FIXED or kind.endswith("_type") or outer is None:
        return True
    # A match must stay exhaustive, an array keep its length, and `pair.0` its type.
    for holder, field in (("array_expression", "length"), ("field_expression", "field")):
        if outer.type == holder and outer.child_by_field_name(field) == node:
            return True
    if outer.type == "type_cast_expression" and parsed.field(outer, "type").startswith("*"):
        return True
    if outer.type == "match_pattern":
        return outer.child_by_field_name("condition") != node
    is_pattern = kind.endswith("_pattern") and kind != "match_pattern"
    return is_pattern or _UNSEEN.search(callee(parsed, node)) is not None


def _emptied(path: str, parsed: Parsed, node: Node) -> Iterator[tuple[Node, str]]:
    is_body = node.type == "block" and node.parent and node.parent.type == "function_item"
    if not is_body and node.type != "return_expression":
        return
    function = enclosing(node, ("function_item", "closure_expression", "async_block"))
    result = function.child_by_field_name("return_type") if function else None
    zero = constant(parsed, result) if result else None
    for value in parts(node)[-1:]:
        is_value = value.type.endswith(("expression", "identifier"))
        if zero and is_value and not parsed.text(value).endswith(("::new()", "::default()")):
            yield value, zero


FAULTS = Faults(
    _is_fixed,
    _emptied,
    (
        *(("starts_with", "ends_with"), ("trim_start", "trim_end"), ("min", "max"), ("any", "all")),
        *(("is_some", "is_none"), ("is_ok", "is_err"), ("floor", "ceil")),
        *(("saturating_add", "saturating_sub"), ("checked_add", "checked_sub")),
        *(("to_lowercase", "to_uppercase"), ("strip_prefix", "strip_suffix")),
    ),
)
