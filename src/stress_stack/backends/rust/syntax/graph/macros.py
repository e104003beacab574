"""The arguments of macros, read as expressions where they are that."""

import re
from dataclasses import replace

from tree_sitter import Node

from stress_stack.syntax import tree
from stress_stack.syntax.tree import Parsed, child, walk

_QUOTING = re.compile(rb"stringify|\w*quote\w*|cfg")


def opened(parsed: Parsed) -> Parsed:
    """The tree of a copy in which `name!(...)` is a call, and `name![...]` an array."""
    text = bytearray(parsed.source)
    for node in walk(parsed.root, ("macro_invocation", "macro_definition")):
        if node.type != "macro_invocation" or not tree.enclosing(node, ("block",)):
            continue
        marks = _marks(parsed, node)
        for tried in filter(None, (marks, marks[:1])):
            copy = bytearray(parsed.raw(node))
            for start, end in tried:
                copy[start - node.start_byte : end - node.start_byte] = b" " * (end - start)
            if not tree.parse(b"fn f() { %b; }" % bytes(copy), ("rust",)).broken:
                text[node.start_byte : node.end_byte] = copy
                break
    if text == parsed.source:
        return parsed
    return replace(parsed, tree=tree.parse(bytes(text), ("rust",)).tree)


def is_macro(parsed: Parsed, call: Node) -> bool:
    name = call.child_by_field_name("function")
    return name is not None and parsed.source[name.end_byte : name.end_byte + 1] == b"!"


def _marks(parsed: Parsed, invocation: Node) -> list[tuple[int, int]]:
    """What to blank: this macro's mark first, then those of the macros inside it."""
    marks = []
    for node in walk(invocation):
        row = node.children if node == invocation or node.type == "token_tree" else []
        for name, bang, group in zip(row, row[1:], row[2:], strict=False):
            if bang.type != "!" or not name.type.endswith("identifier") or child(group, "{"):
                continue
            if group.type == "token_tree" and not _QUOTING.fullmatch(parsed.raw(name)):
                marks.append(((name if child(group, "[") else bang).start_byte, bang.end_byte))
                if parsed.raw(name).endswith(b"matches") and (comma := child(group, ",")):
                    marks.append((comma.start_byte, group.end_byte - 1))  # a pattern
        if not marks:
            break
    return marks
