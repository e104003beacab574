"""Faults in literal values, and in the names of library functions."""

import re
from collections.abc import Iterator

from stress_stack.syntax.scopes import is_name, scopes
from stress_stack.syntax.sites import NUMBERS, Fault, Site, is_written
from stress_stack.syntax.tree import parts, walk

_DECIMAL = re.compile(r"(-?)(0|[1-9]\d*)((?:\.\d+)?(?:[uUlLfFn]*|_?[iuf](?:\d+|size)))")
_LIMITS = {2**bits - 1 for bits in (7, 8, 15, 16, 31, 32, 63, 64)}
_CHARACTERS = ("char_literal", "rune_literal")
_USES_TEXT = ("return_statement", "return_expression", "binary_expression", "match_arm", "block")
_INITIALISERS = ("init_declarator", "variable_declarator", "let_declaration")


def literal_faults(site: Site) -> Iterator[Fault]:
    node, text = site.node, site.text()
    if node.type == "call_expression":
        yield from _opposite(site)
    elif node.type in ("true", "false", "boolean_literal") and not _is_idle(site):
        yield site.become(node, {"true": "false", "false": "true"}.get(text.lower(), text))
    elif node.type in NUMBERS and (found := _DECIMAL.fullmatch(text)) and not _is_idle(site):
        value = int(found[2])
        is_width = value in (32, 64) and site.parent.type.startswith("argument")
        if not is_width:
            yield site.become(
                node, f"{found[1]}{value + (-1 if value in _LIMITS else 1)}{found[3]}"
            )
    elif node.type in _CHARACTERS and text.endswith("'"):
        yield site.become(node, text.partition("'")[0] + ("'y'" if "x" in text else "'x'"))
    elif node.type in site.dialect.strings and text[:1] in "\"'" and not text.startswith('"""'):
        outer = site.parent.parent if site.parent.type == "expression_list" else site.parent
        is_tag = site.text(site.parent).startswith("typeof")
        if outer is not None and outer.type in _USES_TEXT and not is_tag:
            yield site.become(node, text[0] + "x" * (len(text) == 2) + text[0])


def _is_idle(site: Site) -> bool:
    """A first value that is overwritten before it is read, or the condition of an endless loop."""
    outer = site.parent
    if outer.type in ("condition_clause", "parenthesized_expression") and outer.parent:
        return outer.parent.type in ("while_statement", "do_statement")
    if outer.type not in _INITIALISERS:
        return False
    known = scopes(site.dialect, site.parsed)
    name = next(filter(is_name, walk(outer)), None)
    binding = known.bindings.get(name.start_byte) if name else None
    if binding is None or not known.uses[binding]:
        return False
    first = known.uses[binding][0]
    use = first.parent or first
    is_replaced = is_written(first) and site.parsed.field(use, "operator") in ("", "=")
    # In a branch, it may leave the first value be.
    statement = use.parent if use.parent and use.parent.type == "expression_statement" else use
    is_sure = statement.parent is not None and (
        statement.parent.end_byte == binding.end or statement.parent.type == "for_statement"
    )
    is_pointer = site.text(outer).startswith("*")
    return is_pointer or site.text(use).startswith("&") or (is_replaced and is_sure)


def _opposite(site: Site) -> Iterator[Fault]:
    function = site.node.child_by_field_name("function")
    # A bare name was imported by itself, without its opposite.
    for name in parts(function)[-1:]:
        for pair in site.dialect.faults.opposites:
            if site.text(name) in pair:
                yield site.become(name, pair[site.text(name) == pair[0]])
