"""What is special about mutating C and C++."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from stress_stack.backends.cpp.syntax.lexing import Token, tokens
from stress_stack.backends.cpp.syntax.stubs import NUMBER, result_type
from stress_stack.syntax.dialect import Faults
from stress_stack.syntax.sites import callee
from stress_stack.syntax.tree import Parsed, enclosing, parts

_FIXED = {"template_argument_list", "template_parameter_list", "static_assert_declaration"}
_FIXED |= {"array_declarator", "enumerator_list", "bitfield_clause", "sizeof_expression"}
_FIXED |= {"throw_statement", "noexcept", "decltype", "attribute_specifier", "type_definition"}
_FIXED |= {"attribute_declaration", "field_declaration", "requires_clause", "alias_declaration"}
_UNSEEN = re.compile(
    r"(?i)(?:.*[._>:])?(?:\w*assert\w*|\w*alloc\w*|reserve|log|debug|d?check\w{0,3})"
)
_ELSEWHERE = re.compile(rb"WIN(?:32|64|DOWS)|_MSC_|__APPLE__|__CYGWIN__|__MINGW|(?<!N)DEBUG")


def _is_fixed(parsed: Parsed, node: Node) -> bool:
    kind, outer = node.type, node.parent
    if kind in _FIXED or kind.startswith("preproc"):
        return True
    if outer and outer.type == "case_statement" and outer.child_by_field_name("value") == node:
        return True
    if kind == "number_literal" and _may_be_null(parsed, node):
        return True
    if any(start <= node.start_byte and node.end_byte <= end for start, end in _doubtful(parsed)):
        return True
    return _UNSEEN.fullmatch(callee(parsed, node)) is not None


def _may_be_null(parsed: Parsed, number: Node) -> bool:
    place = number.parent.type if number.parent and parsed.text(number) == "0" else ""
    if place == "return_statement":
        return _result(parsed, number).endswith("*")
    return place in ("argument_list", "initializer_list", "cast_expression")


@lru_cache(maxsize=32)
def _doubtful(parsed: Parsed) -> tuple[tuple[int, int], ...]:
    """The branches that may well not be compiled: for another system, or inside a function."""
    spans = []
    opened: list[Token] = []
    for token in tokens(parsed.source):
        word = token.directive[0]
        if opened and word.startswith((b"el", b"endif")):
            first = opened.pop()
            kind, condition = first.directive
            around = parsed.root.descendant_for_byte_range(first.end, token.start)
            is_inside = around is not None and enclosing(around, ("function_definition",))
            is_negated = kind.endswith(b"ndef") or condition.startswith(b"!")
            if is_inside or (_ELSEWHERE.search(condition) and not is_negated):
                spans.append((first.start, token.end))
        if word.startswith((b"if", b"el")):
            opened.append(token)
    return tuple(spans)


def _result(parsed: Parsed, node: Node) -> str:
    function = enclosing(node, ("function_definition", "lambda_expression"))
    is_known = function is not None and function.type == "function_definition"
    return result_type(parsed, function) if function and is_known else ""


def _emptied(path: str, parsed: Parsed, node: Node) -> Iterator[tuple[Node, str]]:
    kind = _result(parsed, node) if node.type == "return_statement" else ""
    if kind.endswith("*") or NUMBER.fullmatch(kind):
        zero = "false" if kind == "bool" else "0"
        for word in ("NULL", "nullptr") if kind.endswith("*") else ():
            zero = word if re.search(rb"\b%s\b" % word.encode(), parsed.source) else zero
        yield from ((each, zero) for each in parts(node))


FAULTS = Faults(
    _is_fixed,
    _emptied,
    (("min", "max"), ("floor", "ceil"), ("tolower", "toupper"), ("front", "back")),
)
