"""Pieces of a file as text that can stand elsewhere."""

from tree_sitter import Node

from stress_stack.backends.python.syntax.nodes import walk
from stress_stack.backends.python.syntax.parsing import Parsed


def excerpt(parsed: Parsed, node: Node, end: int, indent: str = "") -> str:
    """`node` up to `end` without comments, moved to `indent`. Strings keep their own lines."""
    in_string: set[int] = set()
    comments: dict[int, int] = {}
    for inner in walk(node, {"string"}):
        if inner.start_byte >= end:
            break
        if inner.type == "string":
            in_string.update(parsed.lines(inner)[1:])
        elif inner.type == "comment":
            comments[parsed.line(inner.start_byte)] = inner.start_byte
    margin = parsed.indent(node.start_byte).decode()
    lines = []
    for number in range(parsed.line(node.start_byte), parsed.line(end - 1) + 1):
        start = max(node.start_byte, parsed.line_starts[number - 1])
        text = parsed.between(start, min(end, comments.get(number, parsed.line_end(start))))
        if number + 1 not in in_string:
            text = text.rstrip()
        if number in in_string:
            lines.append(text)
        elif text:
            lines.append(indent + text.removeprefix(margin))
    return "\n".join(lines)
