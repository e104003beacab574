"""Plausible wrong solutions: small faults on given lines."""

import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from stress_stack.domain.symbols import Mutant
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.literals import literal_faults
from stress_stack.syntax.operators import operator_faults
from stress_stack.syntax.scopes import scopes
from stress_stack.syntax.sites import (
    ASSIGNMENTS,
    LOOPS,
    NUMBERS,
    STEPS,
    Fault,
    Site,
    brief,
    callee,
    is_bounded,
)
from stress_stack.syntax.tree import Parsed, ancestors, enclosing, parts, removal

_BLOCKS = ("statement_list", "block", "statement_block", "compound_statement", "switch_case")
_EFFECTS = ASSIGNMENTS | STEPS | {"call_expression", "await_expression", "try_expression"}
_JUMPS = ("break_statement", "continue_statement", "break_expression", "continue_expression")
_SWITCHES = {"switch_statement", "expression_switch_statement", "type_switch_statement"}
_SWITCHES |= {"select_statement"}
_CONSTANTS = ("true", "false", "null", "nullptr", "undefined", "nil", "none", "{}", "[]")
# Tests do not see memory, locks or logs, and dropping a failure may leave a function without end.
_UNSEEN = re.compile(
    r"(?i)(?:.*[._>:])?(?:\w*free|dealloc\w*|delete|close|flush|drop|r?(?:un)?lock|done|sleep|panic"
    r"|exit|abort|super|cancel|shrink_to_fit|va_\w+)"
)


def mutants(
    dialect: Dialect, path: str, source: bytes, lines: Collection[int]
) -> tuple[Mutant, ...]:
    parsed = dialect.parse(source)
    wanted = frozenset(lines)
    found: dict[tuple[int, int, str], Mutant] = {}
    for site in _sites(dialect, path, parsed, wanted):
        faults = (operator_faults, literal_faults, _statement_faults, _return_faults)
        for fault in (fault for each in faults for fault in each(site)):
            line = parsed.line(fault.at)
            # A mutant's text is written as UTF-8, whatever the file is.
            is_writable = parsed.encoding == "utf-8" or fault.replacement.isascii()
            is_change = parsed.between(fault.start, fault.end) != fault.replacement
            if line in wanted and is_writable and is_change:
                key = (fault.start, fault.end, fault.replacement)
                found.setdefault(key, Mutant(path, line, fault.description, *key))
    return tuple(found[key] for key in sorted(found))


def _sites(dialect: Dialect, path: str, parsed: Parsed, wanted: frozenset[int]) -> Iterator[Site]:
    tests = list(dialect.test_spans(parsed))
    pending = [(node, parsed.root) for node in parts(parsed.root) if not parsed.root.is_error]
    while pending:
        node, parent = pending.pop()
        if (
            wanted.isdisjoint(parsed.lines(node))
            or _is_garbled(node)
            or any(start <= node.start_byte < end for start, end in tests)
            or dialect.is_import(parsed, node)
            or dialect.is_hint(parsed, node)
            or dialect.faults.is_fixed(parsed, node)
        ):
            continue
        if not node.has_error and not dialect.faults.narrows(path, parsed, node):
            yield Site(dialect, path, parsed, node, parent)
        pending += [(each, node) for each in parts(node)]


def _is_garbled(node: Node) -> bool:
    """A macro may lack its semicolon, and the code around it is read well enough."""
    if not node.has_error:
        return False
    return node.is_error or any(
        n.is_error or (n.is_missing and n.type != ";") for n in node.children
    )


def _statement_faults(site: Site) -> Iterator[Fault]:
    node = site.node
    if node.type in _JUMPS:
        yield from _other_jump(site)
    elif site.parent.type in _BLOCKS and _is_droppable(site) and not site.orphans(node):
        gone = removal(site.parsed, node.start_byte, node.end_byte)
        told = f"`{brief(site.text())}` was dropped"
        yield Fault(gone.start, gone.end, "", told, node.start_byte)


def _is_droppable(site: Site) -> bool:
    node = site.node
    if node.type == "expression_statement":
        node = (parts(node) or [node])[0]
    elif not node.type.endswith("_statement"):
        return False
    is_output = site.parsed.field(node, "operator") == "<<"
    if not (node.type in _EFFECTS or is_output) or site.steers_loop():
        return False
    if site.dialect.faults.is_fixed(site.parsed, node) or _UNSEEN.fullmatch(
        callee(site.parsed, node)
    ):
        return False
    target = node.child_by_field_name("left")
    if target is None or site.text(target) == "_":
        return target is None
    # A variable that was declared without a value would be left without one.
    binding = scopes(site.dialect, site.parsed).bindings.get(target.start_byte)
    if binding is None or binding.is_parameter or target.type != "identifier":
        return True
    return "=" in site.text(binding.node.parent).replace(site.text(), "")


def _other_jump(site: Site) -> Iterator[Fault]:
    word = site.node.children[0]
    loop = enclosing(site.node, LOOPS | _SWITCHES)
    if loop is None or parts(site.node) or loop.type in _SWITCHES:
        return
    is_counted = is_bounded(loop) or "++" in site.text(loop).partition("{")[0]
    if is_counted and not any(outer.type == "labeled_statement" for outer in ancestors(loop)):
        yield site.become(word, "break" if word.type == "continue" else "continue")


def _return_faults(site: Site) -> Iterator[Fault]:
    for value, zero in site.dialect.faults.emptied(site.path, site.parsed, site.node):
        text = site.text(value)
        is_literal = value.type in NUMBERS | site.dialect.strings or text.lower() in _CONSTANTS
        is_large = len(site.parsed.lines(value)) > 3
        if not is_literal and not is_large and not site.orphans(value):
            yield site.become(value, zero, f"`{zero}` was returned for `{brief(text)}`")
