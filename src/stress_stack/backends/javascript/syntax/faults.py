"""What is special about mutating JavaScript and TypeScript."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.javascript.syntax.reading import FUNCTIONS, is_typed
from stress_stack.backends.javascript.syntax.stubs import result_type, zero
from stress_stack.syntax.dialect import Faults
from stress_stack.syntax.sites import callee
from stress_stack.syntax.tree import Parsed, enclosing, parts

_GUARD = re.compile(r"\b(?:typeof|instanceof|isArray)\b|= (?:null|undefined)\b")
_DEFAULTS = ("string", "number", "array", "object")
_UNSEEN = re.compile(r"(?:console|logger|log)\.\w+|debug|assert(?:\.\w+)?|require|import")


def _is_fixed(parsed: Parsed, node: Node) -> bool:
    kind = node.type
    if kind.endswith("_type") or kind in ("throw_statement", "decorator", "enum_declaration"):
        return True
    return _UNSEEN.fullmatch(callee(parsed, node)) is not None


def _emptied(path: str, parsed: Parsed, node: Node) -> Iterator[tuple[Node, str]]:
    function = enclosing(node, FUNCTIONS) if node.type == "return_statement" else None
    if function is not None:
        value = zero(result_type(parsed, function))
        if value != "undefined" or not is_typed(path):
            yield from ((each, value) for each in parts(node))


def _narrows(path: str, parsed: Parsed, node: Node) -> bool:
    if not is_typed(path):
        return False
    if node.type == "expression_statement" and re.match(r"this\.#?\w+ =", parsed.text(node)):
        return parsed.field(enclosing(node, FUNCTIONS) or node, "name") == "constructor"
    test = node.child_by_field_name("condition") or node
    if test == node and node.type not in ("binary_expression", "unary_expression"):
        return False
    right = node.child_by_field_name("right")
    is_default = parsed.field(node, "operator") == "||" and right and right.type in _DEFAULTS
    return bool(is_default or _GUARD.search(parsed.text(test)))


FAULTS = Faults(
    _is_fixed,
    _emptied,
    (
        *(("startsWith", "endsWith"), ("trimStart", "trimEnd"), ("padStart", "padEnd")),
        *(("toLowerCase", "toUpperCase"), ("some", "every"), ("min", "max"), ("floor", "ceil")),
    ),
    _narrows,
)
