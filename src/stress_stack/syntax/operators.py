"""Faults in operators and conditions."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.syntax.sites import ASSIGNMENTS, STEPS, Fault, Site, brief
from stress_stack.syntax.tree import child, parts

_SWAPS = {"==": "!=", "===": "!==", "<": "<=", ">": ">=", "+": "-", "*": "/", "<<": ">>"}
_SWAPS |= {"&&": "||", "+=": "-=", "*=": "/=", "++": "--"}
_SWAPS |= {new: old for old, new in _SWAPS.items()} | {"%": "/", "|": "&", "|=": "&="}
_EQUALITY = ("==", "!=", "===", "!==")
_LOGIC = ("&&", "||")
_BRANCHES = ("if_statement", "if_expression", "ternary_expression", "conditional_expression")
_BRACKETS = ("parenthesized_expression", "condition_clause")


def operator_faults(site: Site) -> Iterator[Fault]:
    node, kind = site.node, site.node.type
    if kind == "binary_expression" or kind in ASSIGNMENTS:
        yield from _binary(site)
    elif kind in STEPS and (sign := child(node, "++", "--")) and not site.steers_loop():
        if all(map(site.is_number, parts(node))) or kind != "update_expression":
            yield _swapped(site, sign)
    elif kind == "unary_expression" and (sign := child(node, "!", "-")):
        is_double = site.text().startswith("!!") or site.text(site.parent).startswith("!!")
        if not is_double and not re.fullmatch(r"-\s*0", site.text()):
            yield site.become(sign, "", f"`{sign.type}` was dropped from `{brief(site.text())}`")
    elif kind == "range_expression" and (sign := child(node, "..", "..=")) and len(parts(node)) > 1:
        if site.parent.type in ("for_expression", "index_expression"):
            yield site.become(sign, ".." if sign.type == "..=" else "..=")
    elif kind in _BRANCHES:
        yield from _negation(site)


def _binary(site: Site) -> Iterator[Fault]:
    left, sign, right = map(site.node.child_by_field_name, ("left", "operator", "right"))
    if left is None or sign is None or right is None or sign.type not in _SWAPS:
        return
    if sign.type in _LOGIC:
        yield _logic(site, left, sign, right)
    elif _may_swap(site, left, sign.type, right):
        yield _swapped(site, sign)


def _may_swap(site: Site, left: Node, sign: str, right: Node) -> bool:
    if sign in _EQUALITY:
        return True
    if sign in ("<", "<=", ">", ">="):
        # Of a size, `>= 0` and `< 0` are foregone, and compilers say so.
        return site.text(right) != "0" or sign in ("<", ">=")
    if sign.endswith("=") and site.steers_loop():
        return False
    if site.node.type in ASSIGNMENTS:
        right = (parts(right) or [right])[0] if right.type == "expression_list" else right
    if sign in ("<<", ">>"):
        # Streams shift too, and they take numbers.
        return site.is_number(left) and site.parent.type != "expression_statement"
    if sign[0] in "*/%|":
        return site.text(right) not in ("0", "1")
    # Strings are added too, and pointers subtracted.
    is_text = re.search(r"[\"`]", site.text()) is not None
    is_numeric = site.is_number(right) or site.is_number(left)
    return is_numeric and not is_text and site.text(right) != "0"


def _logic(site: Site, left: Node, sign: Node, right: Node) -> Fault:
    """Brackets keep the grouping, and spare the warning about mixed operators."""
    parsed, node = site.parsed, site.node
    is_chain = parsed.field(left, "operator") in _LOGIC
    is_link = parsed.field(site.parent, "operator") in _LOGIC
    if not is_chain and not is_link and parsed.field(right, "operator") not in _LOGIC:
        return _swapped(site, sign)
    sides = [
        f"({site.text(side)})" if parsed.field(side, "operator") in _LOGIC else site.text(side)
        for side in (left, right)
    ]
    gaps = (
        parsed.between(left.end_byte, sign.start_byte),
        parsed.between(sign.end_byte, right.start_byte),
    )
    text = sides[0] + gaps[0] + _SWAPS[sign.type] + gaps[1] + sides[1]
    told = _swapped(site, sign).description
    text = f"({text})" if is_link else text
    return Fault(node.start_byte, node.end_byte, text, told, sign.start_byte)


def _swapped(site: Site, sign: Node) -> Fault:
    new = _SWAPS[sign.type]
    told = f"`{sign.type}` became `{new}` in `{brief(site.text())}`"
    # `a+-b` must not become `a--b`, nor `a**p` a comment.
    is_tight = site.parsed.source[sign.end_byte : sign.end_byte + 1] in (b"-", b"+", b"*", b"&")
    return site.become(sign, new + " " * is_tight, told)


def _negation(site: Site) -> Iterator[Fault]:
    condition = site.node.child_by_field_name("condition")
    while condition is not None and condition.type in _BRACKETS and parts(condition):
        condition = parts(condition)[-1]
    if condition is None or condition.type.startswith(("let_", "declaration")):
        return
    text = site.text(condition)
    is_not = condition.type == "unary_expression" and text.startswith("!")
    if not is_not and site.parsed.field(condition, "operator") not in _EQUALITY:
        is_simple = condition.type.startswith(("identifier", "call_", "field_", "member_", "selec"))
        negated = f"!{text}" if is_simple else f"!({text})"
        yield site.become(condition, negated, f"`{brief(text)}` was negated")
