"""The items of a Rust file, with their attributes and documentation. Any text gives some."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

_TOKEN = re.compile(
    r"""//[^\n]*|/\*|[bc]?r(\#*)".*?"\1|[bc]?"[^"\\]*(?:\\.[^"\\]*)*"|b?'(?:\\.[^'\n]*|[^'\\])'"""
    r"|(?:r\#)?\w+|->|[^\s\ufeff]",
    re.DOTALL,
)
_NESTING = re.compile(r"/\*|\*/")
_OUTER_DOC = re.compile(r"///(?!/)|/\*\*(?![*/])")
_INNER_DOC = ("//!", "/*!")
_QUALIFIERS = frozenset({"pub", "unsafe", "async", "default", "extern", "safe"})
_UP_TO_SEMICOLON = frozenset({"const", "static", "type", "use", "crate"})
_CONTAINERS = frozenset({"mod", "impl", "trait"})
_NAMED = frozenset({"mod", "trait", "fn", "struct", "enum", "union", "const", "static", "type"})
_DEEPEST = 50


class Item:
    """`start` and `end` are offsets, and take in its documentation and attributes."""

    def __init__(self, start: int, kind: str = "") -> None:
        self.start = self.end = start
        self.kind = kind
        self.name = ""
        self.head = ""
        """Its text before its body, evenly spaced."""
        self.attributes: list[str] = []
        """Inner ones too, each without its brackets or any space."""
        self.docs: list[tuple[int, str]] = []
        """Each comment, with its offset. Those of fields and variants are among them."""
        self.children: list[Item] = []
        self.close: int | None = None
        """The offset of its body's closing brace."""


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self._breaks = [found.start() for found in re.finditer("\n", text)]
        self._tokens = list(_tokens(text))
        self._at = 0
        self.root = Item(0, "mod")
        self._fill(self.root, 0)
        self.root.end = self.root.close = len(text)
        del self._tokens

    def line(self, offset: int) -> int:
        return bisect_left(self._breaks, offset) + 1

    def span(self, item: Item) -> range:
        return range(self.line(item.start), self.line(item.end - 1) + 1)

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._tokens[at][1] if at < len(self._tokens) else ""

    def _fill(self, parent: Item, depth: int) -> None:
        item = None
        while self._peek() and not (depth and self._peek() == "}"):
            offset, token = self._tokens[self._at]
            if token.startswith(_INNER_DOC):
                parent.docs.append((offset, token))
                self._at += 1
            elif (token, self._peek(1), self._peek(2)) == ("#", "!", "["):
                self._at += 2
                parent.attributes.append(self._attribute())
            elif _OUTER_DOC.match(token):
                item = item or Item(offset)
                item.docs.append((offset, token))
                self._at += 1
            elif (token, self._peek(1)) == ("#", "["):
                item = item or Item(offset)
                self._at += 1
                item.attributes.append(self._attribute())
            else:
                parent.children.append(self._read(item or Item(offset), depth))
                item = None

    def _attribute(self) -> str:
        return "".join(token for _, token in self._group()[1:-1])

    def _group(self) -> list[tuple[int, str]]:
        """From an opening bracket to the one that closes it."""
        first, depth = self._at, 0
        while token := self._peek():
            self._at += 1
            if token in "([{":
                depth += 1
            elif token in ")]}" and not (depth := depth - 1):
                break
        return self._tokens[first : self._at]

    def _read(self, item: Item, depth: int) -> Item:
        first = self._at
        words: list[str] = []
        while (token := self._peek()) not in ("", ";", "}"):
            if token == "{" and _kind(words)[0] not in _UP_TO_SEMICOLON:
                break
            if token in "([{":
                self._group()
            else:
                words.append(token)
                self._at += 1
        item.kind, item.name = _kind(words)
        item.head = " ".join(text for _, text in self._tokens[first : self._at])
        if token == "{" and item.kind in _CONTAINERS and depth < _DEEPEST:
            self._at += 1
            self._fill(item, depth + 1)
            self._at = min(self._at + 1, len(self._tokens))
        elif token == "{":
            body = self._group()
            if item.kind in ("struct", "enum", "union"):
                item.docs += [entry for entry in body if _OUTER_DOC.match(entry[1])]
        elif token == ";" or self._at == first:
            self._at += 1
        offset, last = self._tokens[self._at - 1]
        item.end, item.close = offset + len(last), offset if token == "{" else None
        return item


@lru_cache(maxsize=256)
def parse(text: str) -> Source:
    return Source(text)


def decode(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    """Of the comments, only documentation."""
    at = 0
    while found := _TOKEN.search(text, at):
        start, at = found.span()
        if found[0] == "/*":
            depth = 1
            while depth and (mark := _NESTING.search(text, at)):
                depth, at = depth + (1 if mark[0] == "/*" else -1), mark.end()
        token = text[start:at]
        is_comment = token.startswith(("//", "/*"))
        if not is_comment or token.startswith(_INNER_DOC) or _OUTER_DOC.match(token):
            yield start, token


def _kind(words: list[str]) -> tuple[str, str]:
    """The keyword and the name, from a head's words outside brackets."""
    words = [word for word in words if word not in _QUALIFIERS and not word.startswith('"')]
    kind, name, third, *_ = *words, "", "", ""
    if (kind, name) in (("const", "fn"), ("static", "mut"), ("macro_rules", "!")):
        return "fn" if name == "fn" else kind, third
    if kind == "impl":
        return kind, _implemented(words[1:])
    return kind, name if kind in _NAMED else ""


def _implemented(words: list[str]) -> str:
    name, depth = "", 0
    for word in words:
        depth += (word == "<") - (word == ">")
        if word == "where":
            break
        if not depth and word.isidentifier():
            name = word
    return name
