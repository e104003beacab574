"""The values of string literals."""

import codecs
import re
from contextlib import suppress

from tree_sitter import Node

from stress_stack.backends.python.syntax.nodes import parts, unwrapped
from stress_stack.backends.python.syntax.parsing import Parsed

_ESCAPE = re.compile(
    r"""\\(?:[\n\\'"abfnrtv]|[0-3]?[0-7]{1,2}|x\w\w|u\w{4}|U\w{8}|N\{[-\w ]+\})""", re.ASCII
)


def pieces(parsed: Parsed, literal: Node) -> list[str]:
    """The text around each interpolation. Adjacent literals are joined, as Python joins them."""
    literal = unwrapped(literal)
    found = [""]
    for string in parts(literal) if literal.type == "concatenated_string" else [literal]:
        if string.child_count < 2:
            continue
        opening, closing = string.children[0], string.children[-1]
        letters = prefix(parsed, string)
        at = opening.end_byte
        for child in string.children:
            if child.type == "interpolation":
                found[-1] += _value(parsed.between(at, child.start_byte), letters)
                found.append("")
                at = child.end_byte
        # The closing token of a raw string takes in the backslashes before it.
        quotes = len(parsed.raw(closing)) - len(parsed.raw(closing).rstrip(b"'\"`"))
        quotes = min(quotes, len(parsed.raw(opening)) - len(letters))
        found[-1] += _value(parsed.between(at, closing.end_byte - quotes), letters)
    return found


def value(parsed: Parsed, literal: Node) -> str:
    return "".join(pieces(parsed, literal))


def prefix(parsed: Parsed, string: Node) -> str:
    """The letters before the opening quote, in lower case."""
    return parsed.text(string.child(0)).rstrip("'\"`").lower()


def _value(text: str, letters: str) -> str:
    text = text.replace("\r\n", "\n")
    if "f" in letters or "t" in letters:
        text = text.replace("{{", "{").replace("}}", "}")
    if "r" in letters or "\\" not in text:
        return text
    return _ESCAPE.sub(lambda escape: _unescaped(escape[0], "b" in letters), text)


def _unescaped(escape: str, in_bytes: bool) -> str:
    if not (in_bytes and escape[1] in "uUN"):
        # A lone surrogate stays an escape: as a character it could not be written out.
        with suppress(UnicodeError):
            return codecs.decode(escape, "unicode_escape").encode().decode()
    return escape
