"""Plausible wrong solutions: finding the sites on given lines, and asking the rules for faults."""

from collections.abc import Collection, Iterator

from tree_sitter import Node

from stress_stack.domain.symbols import Mutant
from stress_stack.syntax.dialect import Dialect, MutationSite
from stress_stack.syntax.mutation_rules import C_FAMILY_RULES
from stress_stack.syntax.tree import Parsed


def mutants(
    dialect: Dialect, path: str, source: bytes, lines: Collection[int]
) -> tuple[Mutant, ...]:
    """In the order of their offsets, so that a seeded sample of them is repeatable."""
    parsed, wanted = dialect.parse(source), frozenset(lines)
    rules = C_FAMILY_RULES if dialect.mutations.rules is None else dialect.mutations.rules
    found: dict[tuple[int, int, str], Mutant] = {}
    for site in _sites(dialect, path, parsed, wanted):
        for fault in (fault for rule in rules for fault in rule(site)):
            line = parsed.line(fault.start if fault.at is None else fault.at)
            # A mutant's text is written as UTF-8, whatever the file's encoding is.
            is_writable = parsed.encoding == "utf-8" or fault.replacement.isascii()
            is_change = parsed.between(fault.start, fault.end) != fault.replacement
            if line in wanted and is_writable and is_change:
                key = (fault.start, fault.end, fault.replacement)
                found.setdefault(key, Mutant(path, line, fault.description, *key))
    return tuple(found[key] for key in sorted(found))


def _sites(
    dialect: Dialect, path: str, parsed: Parsed, lines: Collection[int]
) -> Iterator[MutationSite]:
    mutations, touches = dialect.mutations, parsed.touching(lines)
    tests = list(dialect.test_spans(parsed))
    pending = [] if parsed.root.is_error else [parsed.root]
    while pending:
        parent = pending.pop()
        for node in filter(touches, mutations.children(parsed, parent)):
            if (
                _is_garbled(node)
                or (tests and any(start <= node.start_byte < end for start, end in tests))
                or dialect.is_import(parsed, node)
                or dialect.is_hint(parsed, node)
                or mutations.is_fixed(parsed, node)
            ):
                continue
            if not node.has_error and not mutations.is_spared(path, parsed, node):
                yield MutationSite(dialect, path, parsed, node, parent)
            if node.named_child_count:
                pending.append(node)


def _is_garbled(node: Node) -> bool:
    """A missing semicolon is forgiven, since a macro may lack one and the rest is read well."""
    if not node.has_error:
        return False
    return node.is_error or any(
        n.is_error or (n.is_missing and n.type != ";") for n in node.children
    )
