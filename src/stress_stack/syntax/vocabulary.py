"""The names and the literal text in some code."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial

from tree_sitter import Node

from stress_stack.domain.symbols import Vocabulary
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.scopes import is_declared, is_name, scopes
from stress_stack.syntax.tree import COMMENTS, Parsed

_QUOTED = re.compile(r"""(\w*)(#*)(["'`])(.*)\3\2\w*""", re.DOTALL)
_ESCAPE = re.compile(
    r"\\(?:x([0-9a-fA-F]{2})|u\{([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})"
    r"|([0-7]{1,3})|\n\s*|(.))"
)
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_FIELD = re.compile(r"%[-#0+]*[\d*]*(?:\.[\d*]+)?(?:ll|[lhz#])?[a-zA-Z]|\{[\w.]*(?::[^{}\s]*)?\}")


@lru_cache(maxsize=64)
def vocabulary(dialect: Dialect, source: bytes, lines: frozenset[int] | None) -> Vocabulary:
    parsed = dialect.parse(source)
    foreign = (dialect.foreign_names or partial(_undeclared_names, dialect))(parsed)
    string_texts = dialect.string_texts or _string_texts
    names: set[bytes] = set()
    members: set[bytes] = set()
    texts: set[str] = set()
    touches, pending = parsed.touching(lines), [parsed.root]
    while pending:
        parent = pending.pop()
        for node in filter(touches, parent.named_children):
            if is_name(node):
                names.add(name := parsed.raw(node))
                if node.start_byte in foreign:
                    members.add(name)
            elif node.type not in COMMENTS and not dialect.is_docstring(node, parent):
                if node.type in dialect.strings:
                    texts.update(string_texts(parsed, node, parent))
                pending.append(node)

    def decoded(words: set[bytes]) -> frozenset[str]:
        return frozenset(word.decode(parsed.encoding, "replace") for word in words if word)

    return Vocabulary(decoded(names), decoded(members), frozenset(texts - {""}))


def _string_texts(parsed: Parsed, literal: Node, parent: Node) -> Iterator[str]:
    """Any string may be a format, so it counts both whole and as the text between its fields."""
    for piece in _pieces(parsed, literal):
        yield piece
        yield from _FIELD.split(piece)


def _pieces(parsed: Parsed, literal: Node) -> Iterator[str]:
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


@lru_cache(maxsize=8)
def _undeclared_names(dialect: Dialect, parsed: Parsed) -> frozenset[int]:
    """Their offsets. Where tests share a file with the code, only the tests' declarations count."""
    spans = list(dialect.test_spans(parsed)) or [(0, len(parsed.source))]

    def is_own(name: Node) -> bool:
        return is_declared(dialect, name) and any(a <= name.start_byte < b for a, b in spans)

    groups = scopes(dialect, parsed).free.values()
    return frozenset(
        name.start_byte for names in groups if not any(map(is_own, names)) for name in names
    )


def _unescaped(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        digits = found[1] or found[2] or found[3] or found[4]
        if not digits and not found[5]:
            return _LETTERS.get(found[6], found[6] or "")
        code = int(digits, 16) if digits else int(found[5], 8)
        return chr(code) if code < 0xD800 or 0xDFFF < code < 0x110000 else found[0]

    return _ESCAPE.sub(value, text.replace("\r\n", "\n"))
