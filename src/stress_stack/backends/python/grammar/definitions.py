"""Python's classes, functions and methods, and how an indented body is measured and replaced."""

import inspect
import re
from collections import defaultdict
from dataclasses import dataclass

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.domain.symbols import SymbolKind
from stress_stack.syntax.definitions import Definition, distinct_name
from stress_stack.syntax.tree import Edit, Parsed, parts

_SIDE_ROLES = ("overload", "setter", "deleter")


_NEXT_COMMENT = re.compile(rb"(?:[ \t\f]*\r?\n)+([ \t]*)#([ \t]*)[^\r\n]*")


def definitions(parsed: Parsed) -> list[Definition]:
    """Of namesakes, the one in force keeps the plain name. The others end as `#setter` or `#2`."""
    found = []
    pending: list[tuple[Node, Definition | None]] = [(parsed.root, None)]
    while pending:
        suite, owner = pending.pop()
        for name, member in _named(parsed, _members(parsed, suite)).items():
            is_class = member.node.type == "class_definition"
            function = SymbolKind.METHOD if owner else SymbolKind.FUNCTION
            definition = _IndentedDefinition(
                name=f"{owner.name}.{name}" if owner else name,
                kind=SymbolKind.CLASS if is_class else function,
                node=member.node,
                start=member.start,
                body=member.node.child_by_field_name("body"),
                doc="",
                public=not nodes.is_private(name.partition("#")[0]) and (not owner or owner.public),
            )
            found.append(definition)
            if is_class and definition.body:
                pending.append((definition.body, definition))
    return sorted(found, key=lambda definition: definition.start)


class _IndentedDefinition(Definition):
    @property
    def span(self) -> tuple[int, int]:
        """Its decorators are calls of its own."""
        return self.start, self.node.end_byte

    def extent(self, parsed: Parsed) -> tuple[int, int]:
        return super().extent(parsed)[0], _end_of_comments(parsed, self.node)

    def documentation(self, parsed: Parsed) -> str:
        doc = nodes.docstring(self.node)
        return inspect.cleandoc(nodes.string_value(parsed, doc)).strip() if doc else ""

    def signature(self, parsed: Parsed) -> str:
        margin = parsed.indent(self.start)
        header = parsed.between(self.start, nodes.header_end(self.node)).replace("\r\n", "\n")
        return "\n".join(line.removeprefix(margin) for line in header.split("\n"))

    def body_lines(self, parsed: Parsed) -> tuple[int, int]:
        code = parts(self.body)[1 if nodes.docstring(self.node) else 0 :]
        end = parsed.line(nodes.code_end(self.node) - 1)
        return parsed.line(code[0].start_byte) if code else end, end

    def with_body(self, parsed: Parsed, statements: list[str], step: str) -> list[Edit]:
        """The docstring stays. Comments in the body go, since they may describe the answer."""
        first, doc = parts(self.body)[0], nodes.docstring(self.node)
        colon, end = nodes.header_end(self.node), _end_of_comments(parsed, self.node)
        gap = parsed.source[colon : first.start_byte]
        if b"\n" not in re.sub(rb"^[ \t]*\\\r?\n", b"", gap):
            text = ("; " if doc else " ") + "; ".join(statements)
            return [Edit(doc.end_byte if doc else colon, end, parsed.encode(text))]
        new_line = "\n" + parsed.indent(first.start_byte)
        body = parsed.encode(new_line + new_line.join(statements))
        header = parsed.line_end(colon)
        if doc is None:
            return [Edit(header, end, body)]
        edits = [Edit(doc.end_byte, end, body)]
        if b"#" in parsed.source[header : doc.start_byte]:
            edits.append(Edit(header, doc.start_byte, parsed.encode(new_line)))
        return edits


@dataclass(frozen=True)
class _Member:
    node: Node
    start: int
    conditional: bool
    role: str


def _members(parsed: Parsed, suite: Node) -> list[_Member]:
    found = []
    pending = [(statement, False, "") for statement in suite.named_children]
    while pending:
        statement, conditional, role = pending.pop()
        node = nodes.undecorated(statement)
        if node.type in nodes.DEFINITIONS:
            if _is_whole(node):
                marks = parts(statement)[:-1] if node is not statement else []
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


def _named(parsed: Parsed, members: list[_Member]) -> dict[str, _Member]:
    groups = defaultdict(list)
    for member in members:
        groups[parsed.field(member.node, "name")].append(member)
    named: dict[str, _Member] = {}
    for name, group in groups.items():
        real = named[name] = _implementation(group)
        for member in group:
            if member is not real:
                named[distinct_name(name, member.role, named)] = member
    return named


def _implementation(group: list[_Member]) -> _Member:
    """The last one that always runs, since it replaces the others. Among branches, the first."""
    plain = [member for member in group if not member.role] or group
    certain = [member for member in plain if not member.conditional]
    return certain[-1] if certain else plain[0]


def _end_of_comments(parsed: Parsed, function: Node) -> int:
    """Comments after the last statement are the body's while they are indented under it."""
    margin = len(parsed.indent(function.start_byte).expandtabs())
    end = at = parsed.line_end(nodes.code_end(function))
    while comment := _NEXT_COMMENT.match(parsed.source, at):
        is_adjacent = comment[0].count(b"\n") == 1
        is_disabled_code = is_adjacent and len((comment[1] + comment[2]).expandtabs()) > margin + 2
        if len(comment[1].expandtabs()) > margin or is_disabled_code:
            end = comment.end()
        elif not is_adjacent:
            break
        at = comment.end()
    return end
