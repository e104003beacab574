"""Documentation: the comments just above a declaration."""

import re
import textwrap

from stress_stack.syntax.tree import COMMENTS, Parsed

_OPENING = re.compile(r"^\s*(?://[/!]?|/\*[*!]*)")
_MARGIN = re.compile(r"^[ \t]*\*(?!\S)", re.MULTILINE)
_MACHINE = re.compile(r"//(?:go:|nolint|export )|(?://|/\*)\s*(?:eslint|@ts-|NOLINT|prettier-)")


def comments_above(parsed: Parsed, offset: int) -> list[tuple[int, int]]:
    """Their spans, in order. A blank line ends them."""
    spans: list[tuple[int, int]] = []
    source = parsed.source
    while True:
        end = offset
        while end > parsed.top and source[end - 1] in b" \t\r\n":
            end -= 1
        if end <= parsed.top or source.count(b"\n", end, offset) > 1:
            break
        node = parsed.root.descendant_for_byte_range(end - 1, end)
        while node is not None and node.type not in COMMENTS:
            node = node.parent
        if node is None or not parsed.begins_line(node.start_byte):
            break
        offset = node.start_byte
        spans.append((offset, end))
    return spans[::-1]


def doc_above(parsed: Parsed, offset: int) -> str:
    return prose([parsed.between(*span) for span in comments_above(parsed, offset)])


def prose(comments: list[str]) -> str:
    """Their words, without the marks that make them comments."""
    lines = []
    for comment in comments:
        if not _MACHINE.match(comment):
            text = _OPENING.sub("", comment.replace("\r", "").rstrip())
            if comment.startswith("/*"):
                text = _MARGIN.sub("", re.sub(r"\*+/$", "", text))
            lines += [line.rstrip() for line in text.split("\n")]
    return textwrap.dedent("\n".join(lines)).strip()
