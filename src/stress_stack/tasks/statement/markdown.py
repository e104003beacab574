"""Putting a repository's text into Markdown, so that it can't break out of its quotes."""

import re

from stress_stack.domain import prose


def block(text: str, language: str = "") -> str:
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


def _longest_run(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
