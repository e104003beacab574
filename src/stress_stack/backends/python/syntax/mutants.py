"""Plausible wrong solutions: small faults on given lines."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator

from tree_sitter import Node

from stress_stack.backends.python.syntax import nodes
from stress_stack.backends.python.syntax.faults import Fault, Site, brief, faults
from stress_stack.backends.python.syntax.observable import is_fixed_branch, observable_children
from stress_stack.backends.python.syntax.parsing import Parsed, parse
from stress_stack.domain.symbols import Mutant

_EFFECTS = ("call", "await", "raise_statement", "delete_statement", "print_statement")
_TIDYING = ("close", "flush", "collect", "sleep", "cache_clear")


def mutants(path: str, source: bytes, lines: Collection[int]) -> tuple[Mutant, ...]:
    parsed = parse(source)
    if parsed.broken:
        return ()
    wanted = frozenset(lines)
    found: dict[tuple[int, int, str], Mutant] = {}
    for site in _sites(parsed, sorted(wanted)):
        for fault in (*faults(site), *_statement_faults(site)):
            line = parsed.line(fault.start)
            # A mutant's text is written as UTF-8, whatever the file is.
            is_writable = parsed.encoding == "utf-8" or fault.replacement.isascii()
            if line in wanted and is_writable:
                key = (fault.start, fault.end, fault.replacement)
                found.setdefault(key, Mutant(path, line, fault.description, *key))
    return tuple(found[key] for key in sorted(found))


def _sites(parsed: Parsed, wanted: list[int]) -> Iterator[Site]:
    pending = [Site(parsed, parsed.root, parsed.root, None)]
    while pending:
        site = pending.pop()
        node = site.node
        if not is_fixed_branch(parsed, node):
            yield site
        if node.type == "string":
            continue
        function = node if node.type == "function_definition" else site.function
        for child in observable_children(parsed, node):
            lines = parsed.lines(child)
            at = bisect_left(wanted, lines.start)
            if at < len(wanted) and wanted[at] < lines.stop:
                pending.append(Site(parsed, child, node, function))


def _statement_faults(site: Site) -> Iterator[Fault]:
    node = site.node
    if site.parent.type not in nodes.SUITES:
        return
    if _is_droppable(site):
        yield site.become(node, "pass", f"`{brief(site.text())}` was dropped")
    elif node.type == "assignment" and (value := nodes.assigned_value(node)):
        has_own_faults = value.type in ("none", "true", "false", "integer", "float", "string")
        is_plain = not re.search(r"\byield\b|:=", site.text(value))
        if site.function and is_plain and not has_own_faults and _is_read(site):
            yield site.become(value, "None")
    elif node.type == "yield" and node.child_count == 2 and site.text(node.children[1]) != "None":
        yield site.become(node, "yield None")


def _is_droppable(site: Site) -> bool:
    node, kind = site.node, site.node.type
    if kind in (*_EFFECTS, "assignment", "augmented_assignment") and ":=" in site.text():
        return False
    if kind == "assignment":
        target = node.children[0].type
        is_blank = site.parsed.field(node, "right") == "None"
        is_chain = node.children[-1].type == "assignment"
        return target in ("attribute", "subscript") and not is_blank and not is_chain
    if kind == "augmented_assignment":
        # Without its step a `while` loop never ends, and a verdict would cost the whole time limit.
        return all(outer.type != "while_statement" for outer in nodes.ancestors(node))
    if kind == "continue_statement":
        return not _ends_its_loop(node)
    if kind == "raise_statement":
        return not re.match(r"raise\s+(NotImplementedError|AssertionError)", site.text())
    if kind == "delete_statement":
        return nodes.parts(node)[0].type in ("attribute", "subscript")
    if kind == "call" and re.fullmatch(r"super\(.*\)\.__init__\(\)", site.text()):
        return False
    return kind in _EFFECTS and nodes.last_name(site.parsed, node) not in _TIDYING


def _ends_its_loop(statement: Node) -> bool:
    """Whether nothing would run after this statement in the same round anyway."""
    for outer in nodes.ancestors(statement):
        if outer.type in ("for_statement", "while_statement"):
            break
        if outer.type == "block" and nodes.parts(outer)[-1] != statement:
            return False
        statement = outer
    return True


def _is_read(site: Site) -> bool:
    """Whether the function mentions the assigned name again."""
    target = site.node.children[0]
    if target.type != "identifier":
        return True
    whole = site.parsed.raw(site.function or site.node)
    name = re.compile(rb"\b" + re.escape(site.parsed.raw(target)) + rb"\b")
    first = name.search(whole)
    return first is not None and name.search(whole, first.end()) is not None
