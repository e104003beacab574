"""The words that an engine puts into its inputs, from the literals of the hunted code."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType

_LONGEST_WORD = 64
_MOST_WORDS = 3000
_SENTENCE = re.compile(r"[A-Za-z]{2,} [a-z]{2,} [A-Za-z]")
# In a regular expression, an escaped letter is a class and no text.
_PIECE = re.compile(r"\\[A-Za-z]|([\w-]{2,}|[^\w\s])")
_LEAST_MAGIC = 256


def dictionary(literals: Iterable[str | int]) -> list[bytes]:
    """Signs and short words are repeated, or a long list of keywords would drown them."""
    found = list(dict.fromkeys(word for each in literals for word in _words(each) if word))
    found = [word for word in found if len(word) <= _LONGEST_WORD][:_MOST_WORDS]
    signs = [word for word in found if not re.search(rb"\w\w", word)]
    return found + signs * (len(found) // (2 * len(signs)) if signs else 0)


def literals_of(modules: Iterable[ModuleType]) -> Iterator[str | int]:
    """Bytes come as Latin-1."""
    for module in modules:
        with suppress(OSError, SyntaxError, TypeError, ValueError):
            tree = ast.parse(Path(vars(module).get("__file__") or "").read_bytes())
            docs = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
            for node in ast.walk(tree):
                if isinstance(node, ast.Constant) and id(node) not in docs:
                    if isinstance(node.value, bytes):
                        yield node.value.decode("latin-1")
                    elif isinstance(node.value, (str, int)):
                        yield node.value


def _words(literal: str | int) -> Iterator[bytes]:
    if isinstance(literal, int):
        if _LEAST_MAGIC <= literal < 2**64:
            size = next(size for size in (2, 4, 8) if literal < 256**size)
            yield str(literal).encode()
            yield from (literal.to_bytes(size, "little"), literal.to_bytes(size, "big"))
        return
    # An escape such as \xff may stand for a character or for a byte.
    yield literal.encode(errors="ignore")
    yield literal.encode("latin-1", "ignore")
    if not _SENTENCE.search(literal):
        yield from (piece.encode(errors="ignore") for piece in _PIECE.findall(literal))
