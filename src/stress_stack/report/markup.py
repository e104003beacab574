"""Marks up code, prose and diffs from repositories, logs and models.

Such text is a stranger's, so it may set type and do nothing else: no links, images or raw HTML.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from pathlib import PurePosixPath

from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.util import ClassNotFound

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Control characters, and the marks that reorder text and can make code read as other code.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]")
_CLASSES = {
    "Token.Comment": "c",
    "Token.Keyword": "k",
    "Token.Literal.String": "s",
    "Token.Literal.Number": "n",
    "Token.Name.Function": "f",
    "Token.Name.Class": "f",
}
# A lexer is a set of regular expressions, and some take quadratic time.
_MOST_TO_COLOUR = 4000
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_LINE_KINDS = {"+": "add", "-": "cut", " ": "same"}


@dataclass(frozen=True)
class DiffLine:
    kind: str
    text: str
    old: int | None = None
    new: int | None = None


@dataclass(frozen=True)
class FileDiff:
    path: str
    lines: tuple[DiffLine, ...]
    """Empty for a binary file, or a change of mode."""

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)


def visible(text: str) -> str:
    """The text with each character that can't be seen spelt out as an escape."""
    return _UNSEEN.sub(lambda found: repr(found[0])[1:-1], text)


def uncoloured(log: str) -> str:
    return visible(_COLOURS.sub("", log).replace("\r\n", "\n"))


def code(text: str, path: str) -> Markup:
    """Coloured as the language that `path` ends in."""
    return _coloured(text, _lexer_of_suffix(PurePosixPath(path).suffix))


def prose(text: str) -> Markup:
    """Markdown's blocks and code spans. Links, images, HTML and emphasis stay as written."""
    tokens = _MARKDOWN.parse(visible(text.replace("\r\n", "\n")))
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(max(int(token.tag[1:]) + 1, 3), 6)}"
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def phrase(text: str) -> Markup:
    return Markup(_MARKDOWN.renderInline(visible(text)))


def file_diffs(diff: str) -> list[FileDiff]:
    """A git diff, as numbered lines by file."""
    parts = re.split(r"^diff --git ", diff, flags=re.MULTILINE)[1:]
    return [
        FileDiff(_diff_path(part.partition("\n")[0]), tuple(_diff_lines(part))) for part in parts
    ]


def _coloured(text: str, lexer: Lexer | None) -> Markup:
    text = visible(text)
    if lexer is None or len(text) > _MOST_TO_COLOUR:
        return escape(text)
    found = lexer.get_tokens_unprocessed(text + "\n")
    tokens = [(_class_of(str(kind)), piece) for _, kind, piece in found]
    if "".join(piece for _, piece in tokens) != text + "\n":
        return escape(text)
    tokens[-1] = (tokens[-1][0], tokens[-1][1][:-1])
    parts = []
    for name, run in groupby(tokens, lambda token: token[0]):
        piece = escape("".join(token[1] for token in run))
        parts.append(f'<span class="{name}">{piece}</span>' if name else piece)
    return Markup("".join(parts))


@cache
def _class_of(kind: str) -> str:
    return next((name for family, name in _CLASSES.items() if kind.startswith(family)), "")


@lru_cache(maxsize=64)
def _lexer_of_suffix(suffix: str) -> Lexer | None:
    is_prose = suffix in ("", ".md", ".rst", ".txt")
    found = None if is_prose else find_lexer_class_for_filename(f"file{suffix}")
    return found() if found else None


@lru_cache(maxsize=64)
def _lexer_named(name: str) -> Lexer | None:
    try:
        return find_lexer_class_by_name(name)()
    except ClassNotFound:
        return None


def _diff_path(header: str) -> str:
    """The path in `a/PATH b/PATH`. git quotes an unusual name, and writes its bytes in octal."""
    second = header[len(header) // 2 + 1 :]
    if second.startswith('"'):
        escaped = second[1:-1].encode(errors="replace").decode("unicode_escape", "replace")
        second = escaped.encode("latin-1", "replace").decode(errors="replace")
    return second[2:] if second.startswith("b/") else header


def _diff_lines(part: str) -> Iterator[DiffLine]:
    old, new, in_hunk = 0, 0, False
    for text in part.split("\n"):
        if hunk := _HUNK.match(text):
            old, new, in_hunk = int(hunk[1]), int(hunk[2]), True
            yield DiffLine("hunk", text)
        elif in_hunk and (kind := _LINE_KINDS.get(text[:1])):
            is_old, is_new = kind != "add", kind != "cut"
            code = text[1:].removesuffix("\r")
            yield DiffLine(kind, code, old if is_old else None, new if is_new else None)
            old, new = old + is_old, new + is_new


_MARKDOWN = MarkdownIt(
    "zero", {"highlight": lambda text, name, _: str(_coloured(text, _lexer_named(name)))}
).enable(["heading", "fence", "code", "list", "blockquote", "backticks"])
