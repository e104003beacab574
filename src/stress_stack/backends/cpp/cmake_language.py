"""Parses the commands of a CMake file, without running them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from stress_stack.domain.text import decode

MANIFEST = "CMakeLists.txt"

_TOKEN = re.compile(
    r"""\#\[(?P<comment>=*)\[.*?\](?P=comment)\] | \#[^\n]*
    | \[(?P<bracket>=*)\[(?P<raw>.*?)\](?P=bracket)\]
    | "(?P<quoted>(?:\\.|[^"\\])*)"
    | (?P<paren>[()])
    | (?P<word>(?:\\.|[^\s()\#"\\])+)""",
    re.DOTALL | re.VERBOSE,
)
_OPERATOR = re.compile(r"AND|OR|NOT|[()]")


@dataclass(frozen=True)
class CMakeCommand:
    name: str
    """In lower case."""
    arguments: tuple[str, ...]
    path: str
    guards: frozenset[str]
    """The variables that the `if` blocks around it require to be true."""


def read_commands(path: str, source: bytes) -> Iterator[CMakeCommand]:
    around: list[frozenset[str]] = []
    for name, arguments in _calls(decode(source)):
        if name in ("elseif", "else", "endif") and around:
            around.pop()
        if name in ("if", "elseif", "else"):
            around.append(_required_variables(arguments if name != "else" else ()))
        elif name != "endif":
            yield CMakeCommand(name, arguments, path, frozenset().union(*around))


def _calls(text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    name, depth = "", 0
    arguments: list[str] = []
    for token in _TOKEN.finditer(text):
        if token["paren"]:
            depth = max(0, depth + (1 if token["paren"] == "(" else -1))
            if not depth:
                yield name.lower(), tuple(arguments)
                name, arguments = "", []
        elif not token[0].startswith("#"):
            value = token["word"] or token["quoted"] or token["raw"] or ""
            if depth:
                arguments.append(value)
            else:
                name = value


def _required_variables(condition: tuple[str, ...]) -> frozenset[str]:
    pairs = zip(("", *condition), condition, strict=False)
    words = (word for before, word in pairs if before != "NOT" and not _OPERATOR.fullmatch(word))
    return frozenset(re.sub(r"^\$\{(\w+)\}$", r"\1", word) for word in words)
