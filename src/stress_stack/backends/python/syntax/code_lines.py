"""Which lines of a file hold code."""

from functools import lru_cache

from stress_stack.backends.python.syntax import nodes
from stress_stack.backends.python.syntax.parsing import parse

_NOT_CODE = nodes.LAYOUT | nodes.IMPORTS | {";"}


@lru_cache(maxsize=128)
def code_lines(source: bytes, among: frozenset[int] | None = None) -> frozenset[int]:
    parsed = parse(source)
    found: set[int] = set()
    pending = [parsed.root]
    while pending:
        node = pending.pop()
        kind, lines = node.type, parsed.lines(node)
        if among is not None and among.isdisjoint(lines):
            continue
        if kind in nodes.SUITES:
            pending += [child for child in node.children if not nodes.is_prose(child)]
        elif kind not in _NOT_CODE:
            is_flat = len(lines) == 1 and kind != "ERROR"
            if is_flat or kind == "string" or not node.child_count:
                found.update(lines)
            else:
                pending += node.children
    return frozenset(found) if among is None else among & found
