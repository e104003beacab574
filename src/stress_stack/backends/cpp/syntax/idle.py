"""With warnings as errors, a static function, variable or macro that lost its last use is fatal."""

from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.cpp.syntax.lexing import tokens
from stress_stack.backends.cpp.syntax.reading import (
    HEADERS,
    declarations,
    declarators,
    declared_name,
    parameters,
)
from stress_stack.syntax.tree import Edit, Parsed, holds, walk

_WARNINGS = ("function", "variable", "but-set-variable")


def silence_idle(path: str, before: Parsed, after: Parsed) -> Iterator[Edit]:
    """For the whole file, so that nothing points at the helpers that the answer calls."""
    warnings: list[str] = []
    if _idle_names(after) - _idle_names(before):
        warnings += _WARNINGS
    if _idle_parameters(after) > _idle_parameters(before):
        warnings.append("parameter")
    if not path.endswith(HEADERS) and _idle_macros(after) - _idle_macros(before):
        warnings.append("macros")
    lines = (f'#pragma GCC diagnostic ignored "-Wunused-{kind}"\n' for kind in warnings)
    if text := b"".join(line for line in map(after.encode, lines) if line not in after.source):
        every = tokens(after.source)
        is_included_first = every and every[0].directive[0] and after.begins_line(every[0].start)
        at = after.line_start(every[0].start) if is_included_first else after.top
        yield Edit(at, at, text)


def _idle_names(parsed: Parsed) -> set[bytes]:
    """The file-local names that are not read outside their own declarations."""
    own: dict[bytes, list[Node]] = {}
    for each in declarations(parsed):
        if not each.public and not each.owners:
            for declarator in each.node.children_by_field_name("declarator"):
                name = [declarator, *declarators(declarator)][-1]
                own.setdefault(parsed.raw(name), []).append(each.node)
    idle = set(own)
    for node in walk(parsed.root):
        if node.type.endswith("identifier") and (word := parsed.raw(node)) in idle:
            outer = node.parent or node
            is_set = outer.type == "assignment_expression" and outer.children[0] == node
            if not is_set and not any(holds(declaration, node) for declaration in own[word]):
                idle.remove(word)
    return idle


def _idle_parameters(parsed: Parsed) -> int:
    functions = (each.node for each in declarations(parsed))
    return sum(
        parsed.source.find(parsed.raw(name), name.end_byte, node.end_byte) < 0
        for node in functions
        if node.type == "function_definition"
        for name in filter(None, map(declared_name, parameters(node)))
    )


def _idle_macros(parsed: Parsed) -> set[bytes]:
    every = tokens(parsed.source)
    defined = (tokens(rest)[:1] for word, rest in (n.directive for n in every) if word == b"define")
    return {name.text for first in defined for name in first} - {token.text for token in every}
