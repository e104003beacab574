"""The classes, functions and methods of a file, each with a name of its own."""

import inspect
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node

from stress_stack.backends.python.syntax import literals, nodes
from stress_stack.backends.python.syntax.parsing import Parsed, parse
from stress_stack.domain.symbols import Symbol, SymbolKind

_SIDE_ROLES = ("overload", "setter", "deleter")


@dataclass(frozen=True)
class Definition:
    name: str
    """Qualified. Where a name is defined again, all but the real one end as `#setter` or `#2`."""
    kind: SymbolKind
    node: Node
    start: int
    """The offset of its first decorator, or of its keyword."""
    public: bool


@dataclass(frozen=True)
class _Member:
    node: Node
    start: int
    conditional: bool
    role: str


@lru_cache(maxsize=128)
def outline(path: str, source: bytes) -> tuple[Symbol, ...]:
    parsed = parse(source)
    return tuple(as_symbol(path, parsed, each) for each in definitions(parsed))


def definitions(parsed: Parsed) -> list[Definition]:
    found = []
    pending: list[tuple[Node, Definition | None]] = [(parsed.root, None)]
    while pending:
        suite, owner = pending.pop()
        for name, member in _named(parsed, _members(parsed, suite)):
            is_class = member.node.type == "class_definition"
            function = SymbolKind.METHOD if owner else SymbolKind.FUNCTION
            definition = Definition(
                name=f"{owner.name}.{name}" if owner else name,
                kind=SymbolKind.CLASS if is_class else function,
                node=member.node,
                start=member.start,
                public=not nodes.is_private(name.partition("#")[0]) and (not owner or owner.public),
            )
            found.append(definition)
            if is_class and (body := member.node.child_by_field_name("body")):
                pending.append((body, definition))
    return sorted(found, key=lambda definition: definition.start)


def as_symbol(path: str, parsed: Parsed, definition: Definition) -> Symbol:
    node = definition.node
    doc = nodes.docstring(node)
    code = nodes.body_of(node)[1 if doc else 0 :]
    end = parsed.line(nodes.code_end(node) - 1)
    margin = parsed.indent(definition.start).decode()
    header = parsed.between(definition.start, nodes.header_end(node)).replace("\r\n", "\n")
    return Symbol(
        path=path,
        name=definition.name,
        kind=definition.kind,
        start=parsed.line(definition.start),
        body_start=parsed.line(code[0].start_byte) if code else end,
        end=end,
        signature="\n".join(line.removeprefix(margin) for line in header.split("\n")),
        doc=inspect.cleandoc(literals.value(parsed, doc)).strip() if doc else "",
        public=definition.public,
    )


def _members(parsed: Parsed, suite: Node) -> list[_Member]:
    found = []
    pending = [(statement, False, "") for statement in suite.named_children]
    while pending:
        statement, conditional, role = pending.pop()
        node = nodes.undecorated(statement)
        if node.type in nodes.DEFINITIONS:
            if _is_whole(node):
                marks = nodes.parts(statement)[:-1] if node is not statement else []
                names = [nodes.last_name(parsed, mark.named_child(0)) for mark in marks]
                role = next((name for name in names if name in _SIDE_ROLES), role)
                found.append(_Member(node, statement.start_byte, conditional, role))
        elif node.type in nodes.BRANCHING or node.type in ("block", "ERROR"):
            hints = nodes.is_for_type_checkers(parsed, node)
            pending += [
                (child, True, "typing" if hints and child.type == "block" else role)
                for child in node.named_children
            ]
    return sorted(found, key=lambda member: member.start)


def _is_whole(node: Node) -> bool:
    """A class with one broken method is still a class; a broken function is no function."""
    return bool(nodes.body_of(node)) and (node.type == "class_definition" or not node.has_error)


def _named(parsed: Parsed, members: list[_Member]) -> list[tuple[str, _Member]]:
    groups = defaultdict(list)
    for member in members:
        groups[parsed.field(member.node, "name")].append(member)
    named = []
    for name, group in groups.items():
        real = _implementation(group)
        seen = Counter({"": 1})
        for member in group:
            if member is real:
                named.append((name, member))
                continue
            seen[member.role] += 1
            count = seen[member.role]
            named.append((f"{name}#{member.role}{count if count > 1 else ''}", member))
    return named


def _implementation(group: list[_Member]) -> _Member:
    """The last one that always runs replaces those before it. Of branches, the first is usual."""
    plain = [member for member in group if not member.role] or group
    certain = [member for member in plain if not member.conditional]
    return certain[-1] if certain else plain[0]
