"""Putting a repository's text into Markdown, so that it can't break out of its quotes."""

import re

from stress_stack.domain import prose

_ESCAPES_IN_BRACES = ("rust", "javascript", "typescript", "tsx")


def block(text: str, language: str = "") -> str:
    """An invisible character is spelt as a string of that language would have it."""
    text = re.sub(r"[^\0-\x7f]", lambda found: _spelt(found[0], language), text)
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}{language}\n{printable(text).strip(chr(10))}\n{fence}"


def code(text: str) -> str:
    ticks = "`" * (_longest_run(text) + 1)
    padding = " " if text.startswith(("`", " ")) or text.endswith(("`", " ")) else ""
    return f"{ticks}{padding}{printable(text).replace(chr(10), r'\n')}{padding}{ticks}"


def quote(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in printable(text).split("\n"))


def printable(text: str) -> str:
    return prose.printable(text.replace("\r\n", "\n"))


def _spelt(character: str, language: str) -> str:
    if character.isprintable():
        return character
    number = ord(character)
    if language in _ESCAPES_IN_BRACES:
        return f"\\u{{{number:x}}}"
    return f"\\u{number:04x}" if number <= 0xFFFF else f"\\U{number:08x}"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
