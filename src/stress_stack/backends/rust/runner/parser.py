"""Finds the items, `cfg` conditions and modules of Rust files. It accepts any text.

The sandbox has no tree-sitter, so this small parser is what the test runner reads Rust with.
"""

from __future__ import annotations

import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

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
_CFG_WORD = re.compile(r'\w+\(|\w+(?:="[^"]*")?|\)')
_PATH_ATTRIBUTE = re.compile(r'(?:^|,)path="([^"]*)"')


class RustItem:
    """`start` and `end` are offsets, and include the item's documentation and attributes."""

    def __init__(self, start: int, kind: str = "") -> None:
        self.start = self.end = start
        self.kind = kind
        self.name = ""
        self.head = ""
        """Its text before its body, evenly spaced."""
        self.attributes: list[str] = []
        """Outer and inner attributes, each without its brackets or any space."""
        self.docs: list[tuple[int, str]] = []
        """Each documentation comment with its offset."""
        self.members: list[RustItem] = []
        """Its documented fields or variants, which have only a name and documentation."""
        self.children: list[RustItem] = []
        self.close: int | None = None
        """The offset of its body's closing brace."""


class ParsedFile:
    def __init__(self, text: str) -> None:
        self.text = text
        self._breaks = [found.start() for found in re.finditer("\n", text)]
        self._tokens = list(_tokens(text))
        self._at = 0
        self.root = RustItem(0, "mod")
        self._fill(self.root, 0)
        self.root.end = self.root.close = len(text)
        del self._tokens

    def line(self, offset: int) -> int:
        return bisect_left(self._breaks, offset) + 1

    def span(self, item: RustItem) -> range:
        return range(self.line(item.start), self.line(item.end - 1) + 1)

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._tokens[at][1] if at < len(self._tokens) else ""

    def _fill(self, parent: RustItem, depth: int) -> None:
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
                item = item or RustItem(offset)
                item.docs.append((offset, token))
                self._at += 1
            elif (token, self._peek(1)) == ("#", "["):
                item = item or RustItem(offset)
                self._at += 1
                item.attributes.append(self._attribute())
            else:
                parent.children.append(self._read(item or RustItem(offset), depth))
                item = None

    def _attribute(self) -> str:
        return "".join(token for _, token in self._group()[1:-1])

    def _group(self) -> list[tuple[int, str]]:
        """Consumes the tokens from an opening bracket to the one that closes it."""
        first, depth = self._at, 0
        while token := self._peek():
            self._at += 1
            if token in "([{":
                depth += 1
            elif token in ")]}" and not (depth := depth - 1):
                break
        return self._tokens[first : self._at]

    def _read(self, item: RustItem, depth: int) -> RustItem:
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
                item.members = list(_documented_members(body))
        elif token == ";" or self._at == first:
            self._at += 1
        offset, last = self._tokens[self._at - 1]
        item.end, item.close = offset + len(last), offset if token == "{" else None
        return item


@lru_cache(maxsize=256)
def parse(text: str) -> ParsedFile:
    return ParsedFile(text)


def to_text(content: bytes) -> str:
    """Loses nothing, so that `to_bytes` gives the same bytes back."""
    return content.decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def cfg_holds(attributes: Iterable[str], known: Callable[[str], bool | None]) -> bool | None:
    """Whether every `cfg` among these is met; None if that turns on an option that isn't known."""
    conditions = (text for text in attributes if text.startswith("cfg("))
    return _all(
        [_all(_cfg_values(iter(_CFG_WORD.findall(text[4:])), known)) for text in conditions]
    )


def needs_test(attributes: Iterable[str]) -> bool:
    mentions = [text for text in attributes if "test" in text]
    return cfg_holds(mentions, lambda option: False if option == "test" else None) is False


class RustModule(NamedTuple):
    names: tuple[str, ...]
    path: str
    source: ParsedFile
    item: RustItem
    attributes: tuple[str, ...]
    """The module's own attributes, and those of the modules around it."""

    @property
    def is_file(self) -> bool:
        return self.item is self.source.root


def modules(root: str, read: Callable[[str], str | None]) -> list[RustModule]:
    """A crate's modules, parents first, whatever their `cfg`. A macro's modules are not found."""
    return list(_modules_of_file(root, posixpath.dirname(root), (), (), read, frozenset()))


def included_as_data(text: str, path: str) -> Iterator[str]:
    """The file that each `include_str!` and `include_bytes!` names, in the text of `path`."""
    words = [token for _, token in _tokens(text)] if "include_" in text else []
    for at, word in enumerate(words):
        is_include = word in ("include_str", "include_bytes") and words[at + 1 : at + 2] == ["!"]
        # No code can read what goes into documentation.
        if is_include and "".join(words[at - 3 : at]) not in ("[doc=", ",doc="):
            name, depth = "", 0
            for before, token in zip(words[at + 1 :], words[at + 2 :]):
                depth += (token in "([{") - (token in ")]}")
                if not depth:
                    break
                if (before, token) == ("file", "!"):
                    name += posixpath.basename(path)
                elif token.rstrip("#").endswith('"') and token != '"CARGO_MANIFEST_DIR"':
                    name += token.rstrip("#").partition('"')[2][:-1]
            yield name


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    """Each token with its offset. Comments are left out, unless they are documentation."""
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


def _documented_members(body: list[tuple[int, str]]) -> Iterator[RustItem]:
    """A member's name is the first word after its documentation, attributes and visibility."""
    member, depth = None, 0
    for offset, token in body:
        if _OUTER_DOC.match(token):
            member = member or RustItem(offset)
            member.docs.append((offset, token))
        elif member and not depth and token != "pub" and token[-1:].isalnum():
            member.name = token
            yield member
            member = None
        elif member:
            depth += (token in "([") - (token in ")]")
    if member:
        yield member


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


def _cfg_values(words: Iterator[str], known: Callable[[str], bool | None]) -> list[bool | None]:
    values: list[bool | None] = []
    for word in words:
        if word == ")":
            break
        if word == "any(":
            values.append(_not(_all([_not(value) for value in _cfg_values(words, known)])))
        elif word == "not(":
            values.append(_not(_all(_cfg_values(words, known))))
        else:
            values.append(_all(_cfg_values(words, known)) if word.endswith("(") else known(word))
    return values


def _all(values: list[bool | None]) -> bool | None:
    return False if False in values else None if None in values else True


def _not(value: bool | None) -> bool | None:
    return None if value is None else not value


def _modules_of_file(
    path: str,
    folder: str,
    names: tuple[str, ...],
    attributes: tuple[str, ...],
    read: Callable[[str], str | None],
    above: frozenset[str],
) -> Iterator[RustModule]:
    """`folder` is where the files of its own modules are."""
    text = None if path in above else read(path)
    if text is None:
        return
    source = parse(text)
    waiting = [(RustModule(names, path, source, source.root, attributes), folder)]
    while waiting:
        module, folder = waiting.pop(0)
        module = module._replace(attributes=(*module.attributes, *module.item.attributes))
        yield module
        for item in (child for child in module.item.children if child.kind == "mod"):
            inner = (*module.names, item.name)
            named = [path for text in item.attributes for path in _PATH_ATTRIBUTE.findall(text)]
            own = posixpath.join(folder, item.name[2:] if "#" in item.name else item.name)
            if item.close is not None:
                place = posixpath.join(folder, named[0]) if named else own
                waiting.append((module._replace(names=inner, item=item), place))
                continue
            beside = posixpath.dirname(path) if module.is_file else folder
            chosen = [posixpath.normpath(posixpath.join(beside, name)) for name in named]
            places = [(file, posixpath.dirname(file)) for file in chosen]
            if not any(text.startswith("path=") for text in item.attributes):
                places += [(f"{own}.rs", own), (f"{own}/mod.rs", own)]
            for file, place in places:
                inherited = (*module.attributes, *item.attributes)
                yield from _modules_of_file(file, place, inner, inherited, read, above | {path})
