"""The names and the literal text in some code."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from stress_stack.domain.symbols import Vocabulary
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.scopes import is_declared, is_name, scopes
from stress_stack.syntax.tree import COMMENTS, Parsed, walk

_QUOTED = re.compile(r"""(\w*)(#*)(["'`])(.*)\3\2\w*""", re.DOTALL)
_ESCAPE = re.compile(
    r"\\(?:x([0-9a-fA-F]{2})|u\{([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})"
    r"|([0-7]{1,3})|\n\s*|(.))"
)
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_FIELD = re.compile(r"%[-#0+]*[\d*]*(?:\.[\d*]+)?(?:ll|[lhz#])?[a-zA-Z]|\{[\w.]*(?::[^{}\s]*)?\}")


@lru_cache(maxsize=64)
def vocabulary(dialect: Dialect, source: bytes, lines: frozenset[int] | None) -> Vocabulary:
    """These languages reach other files by bare names, so a member is any name from elsewhere."""
    parsed = dialect.parse(source)
    names: set[str] = set()
    members: set[str] = set()
    texts: set[str] = set()
    local, own = scopes(dialect, parsed).bindings, _own_names(dialect, parsed)
    for node in walk(parsed.root, COMMENTS):
        is_word = is_name(node)
        if not is_word and node.type not in dialect.strings:
            continue
        if lines is not None and lines.isdisjoint(parsed.lines(node)):
            continue
        if is_word:
            names.add(name := parsed.text(node))
            if node.start_byte not in local and name not in own:
                members.add(name)
        else:
            for piece in pieces(parsed, node):
                texts.update((piece, *_FIELD.split(piece)))
    return Vocabulary(frozenset(names - {""}), frozenset(members - {""}), frozenset(texts - {""}))


def pieces(parsed: Parsed, literal: Node) -> Iterator[str]:
    """A string's value, or the literal parts of a template."""
    if literal.type == "template_string":
        at = literal.start_byte + 1
        for hole in literal.named_children:
            if hole.type == "template_substitution":
                yield _unescaped(parsed.between(at, hole.start_byte))
                at = hole.end_byte
        yield _unescaped(parsed.between(at, literal.end_byte - 1))
    elif found := _QUOTED.fullmatch(parsed.text(literal).replace("\r\n", "\n")):
        if not literal.type.startswith("raw"):
            yield _unescaped(found[4])
        elif found[1].endswith("R"):
            yield found[4].partition("(")[2].rpartition(")")[0]
        else:
            yield found[4]


@lru_cache(maxsize=32)
def _own_names(dialect: Dialect, parsed: Parsed) -> frozenset[str]:
    """Where tests share a file with the code, only what the tests declare is their own."""
    spans = list(dialect.test_spans(parsed)) or [(0, len(parsed.source))]
    return frozenset(
        name
        for name, nodes in scopes(dialect, parsed).free.items()
        for node in nodes
        if is_declared(dialect, node) and any(a <= node.start_byte < b for a, b in spans)
    )


def _unescaped(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        digits = found[1] or found[2] or found[3] or found[4]
        if not digits and not found[5]:
            return _LETTERS.get(found[6], found[6] or "")
        code = int(digits, 16) if digits else int(found[5], 8)
        return chr(code) if code < 0xD800 or 0xDFFF < code < 0x110000 else found[0]

    return _ESCAPE.sub(value, text.replace("\r\n", "\n"))
