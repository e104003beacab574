"""`Syntax` for a language with no back end, from indentation and the commonest keywords."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from stress_stack.backends.command import test_editing
from stress_stack.backends.command.blocks import IN_STRING, Block, Text, read_text
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import (
    Cases,
    Check,
    Choice,
    ChoiceKind,
    Edge,
    EdgeKind,
    Example,
    Graph,
    LiteralValue,
    Mutant,
    SourceFile,
    Symbol,
    SymbolKind,
    TestDefinition,
    Vocabulary,
)
from stress_stack.domain.text import decode
from stress_stack.syntax.choices import is_prose, other_number, reworded
from stress_stack.syntax.definitions import distinct_name
from stress_stack.syntax.protocol import Scaffold, TestCopy, TestRemoval
from stress_stack.syntax.tree import Edit, without

_FUNCTION = re.compile(
    r"(?:\w+ +)*?(?:def|defp|defn|sub|function|fun|func|fn|proc|subroutine) +"
    r"(?:[\w:]+[.:])?([\w-]+[?!]?)|([\w:-]+) *\(\) *\{?$|(?:\w+\.)?([\w.]+) *(?:=|<-) *function\b"
)
_CLASS = re.compile(
    r"(?:\w+ +)*?(?:class|module|object|trait|interface|struct|defmodule) +([\w:.]+)"
)
_PRIVATE = re.compile(r"\b(?:private|protected|local|defp)\b")
_IMPORT = re.compile(r"(?:require(?:_relative|_once)?|import|use|using|package|namespace|source)\b")
_SUBSTANCE = re.compile(r"(?!(?:end|fi|done|esac)\W*$).*[^\s(){}\[\];,]", re.DOTALL)
_NAME = re.compile(r"[^\W\d]\w*", re.ASCII)
_MEMBER = re.compile(r"(?<![\w$@%])[^\W\d]\w*", re.ASCII)
_PAIRS = (
    *(("==", "!="), ("===", "!=="), ("<", "<="), (">", ">="), ("+", "-"), ("*", "/")),
    *(("+=", "-="), ("&&", "||"), ("and", "or"), ("eq", "ne")),
    *(("-eq", "-ne"), ("-lt", "-le"), ("-gt", "-ge"), ("-z", "-n")),
)
_SWAPS = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}
_SWAPS |= {"~=": "==", "unless": "if", "true": "false", "false": "true"}
_SWAPPABLE = re.compile(r"(?<=\s)\S{1,3}(?=\s)|\b(?:true|false|unless)\b")
_FIELD = re.compile(r"\\.|%\w|[#$]\{.*?\}|\$\w+")


@dataclass(frozen=True)
class IndentedSyntax:
    """It writes no stubs, paraphrases or examples, which would need the language's grammar."""

    language: str
    suffixes: tuple[str, ...]

    def outline(self, path: str, source: bytes) -> tuple[Symbol, ...]:
        found: dict[str, Symbol] = {}
        text = self._read(source)
        for block, name, kind in _definitions(text, text.root, ""):
            name = distinct_name(name, "", found)
            header = decode(source[slice(*text.span(block.header, block.header))]).strip()
            body = block.children[0].first if block.children else block.last
            is_private = _PRIVATE.search(text.code(block.header)) or "._" in f".{name}"
            lines = block.first, body, block.last
            found[name] = Symbol(path, name, kind, *lines, header, "", not is_private)
        return tuple(found.values())

    def graph(self, files: Files, layout: Layout) -> Graph:
        paths = sorted(path for path in files if path.endswith(self.suffixes))
        listed = (
            SourceFile(path, self.language, layout.role(path), len(files[path].splitlines()))
            for path in paths
        )
        symbols = tuple(symbol for path in paths for symbol in self.outline(path, files[path]))
        ids = {symbol.id for symbol in symbols}
        holders = ((s, f"{s.path}::{s.name.rpartition('.')[0]}") for s in symbols)
        edges = (
            Edge(EdgeKind.CONTAINS, h if h in ids else s.path, s.id, s.start) for s, h in holders
        )
        return Graph(tuple(listed), symbols, tuple(edges), ())

    def code_lines(self, source: bytes, among: frozenset[int] | None = None) -> frozenset[int]:
        text = self._read(source)
        numbers = text.root.lines if among is None else (n for n in among if n in text.root.lines)
        codes = ((number, text.code(number)) for number in numbers)
        return frozenset(
            n for n, code in codes if _SUBSTANCE.match(code) and not _IMPORT.match(code)
        )

    def is_equivalent(self, before: bytes, after: bytes) -> bool:
        return _tokens(self._read(before)) == _tokens(self._read(after))

    def vocabulary(self, source: bytes, lines: Collection[int] | None = None) -> Vocabulary:
        text = self._read(source)
        code = "\n".join(text.code(n) for n in text.root.lines if lines is None or n in lines)
        own = set(re.findall(r"(\w+) *=(?![=>~])", code))
        texts = (
            v.text
            for v, line in _values(text)
            if not v.is_number and (lines is None or line in lines)
        )
        return Vocabulary(
            frozenset(_NAME.findall(code)), frozenset(_MEMBER.findall(code)) - own, frozenset(texts)
        )

    def checks(self, source: bytes, line: int) -> tuple[Check, ...]:
        test = self.test_at(source, line)
        return tuple(
            Check(p.first_line, p.last_line, p.shape) for p in (test.parts if test else ())
        )

    def example(self, source: bytes, lines: Sequence[int], cases: Cases) -> Example | None:
        return None

    def test_at(self, source: bytes, line: int) -> TestDefinition | None:
        return test_editing.test_at(self._read(source), line)

    def values(self, source: bytes) -> tuple[LiteralValue, ...]:
        return self._read(source).values

    def without_tests(self, path: str, source: bytes, removal: TestRemoval) -> bytes:
        return test_editing.without_tests(self._read(source), removal)

    def can_copy(self, source: bytes, test: TestDefinition) -> bool:
        return test_editing.can_copy(self._read(source), test)

    def with_copies(self, source: bytes, copies: Sequence[TestCopy]) -> tuple[bytes, list[range]]:
        return test_editing.with_copies(self._read(source), copies)

    def choices(self, path: str, source: bytes, lines: Collection[int]) -> tuple[Choice, ...]:
        found = []
        for value, line in _values(self._read(source)):
            other = other_number(value.text) if value.is_number else _reworded(value.text)
            if other and line in lines:
                words = tuple(word.strip() for word in _FIELD.split(value.text) if word.strip())
                wording = ChoiceKind.MESSAGE if is_prose(" ".join(words)) else ChoiceKind.TEXT
                kind = ChoiceKind.NUMBER if value.is_number else wording
                variation = Mutant(
                    path, line, f"`{value.text}` became `{other}`", *value.span, other
                )
                found.append(Choice(kind, _FIELD.sub(_as_hole, value.text), words, variation))
        return tuple(found)

    def remove(self, source: bytes, symbols: Sequence[Symbol]) -> bytes:
        text = self._read(source)
        return without(source, (Edit(*text.span(s.start, s.end), b"") for s in symbols))

    def cut(self, source: bytes, symbol: Symbol) -> bytes:
        """No statement fails in every language, so the body is only emptied."""
        return self._emptied(source, [symbol])

    def trivial_bodies(self, source: bytes, symbols: Sequence[Symbol]) -> dict[str, bytes]:
        emptied = self._emptied(source, symbols)
        return {} if emptied == source else {"do nothing": emptied}

    def mutants(self, path: str, source: bytes, lines: Collection[int]) -> tuple[Mutant, ...]:
        text = self._read(source)
        edits = [
            (found.span(), found[0], _SWAPS[found[0]])
            for found in _SWAPPABLE.finditer(text.masked)
            if found[0] in _SWAPS
        ]
        numbers = (
            v for v in text.values if v.is_number and re.fullmatch(r"0|[1-9]\d{0,8}", v.text)
        )
        edits += [(value.span, value.text, str(int(value.text) + 1)) for value in numbers]
        placed = (
            (bisect_right(text.starts, span[0]), span, old, new) for span, old, new in sorted(edits)
        )
        return tuple(
            Mutant(path, line, f"`{old}` became `{new}`", *span, new)
            for line, span, old, new in placed
            if line in lines and not _CLASS.match(text.code(line))
        )

    def scaffold(
        self, before: Files, after: Files, layout: Layout, tests: Sequence[str]
    ) -> Scaffold:
        return Scaffold({}, ())

    def paraphrase(self, before: Files, after: Files, paths: Sequence[str]) -> dict[str, bytes]:
        return {}

    def _read(self, source: bytes) -> Text:
        return read_text(self.language, source)

    def _emptied(self, source: bytes, symbols: Sequence[Symbol]) -> bytes:
        text, starts = self._read(source), {symbol.start for symbol in symbols}
        bodies = (block.children for block in text.root.walk() if block.first in starts)
        edits = (Edit(*text.span(own[0].first, own[-1].last), b"") for own in bodies if own)
        return without(source, edits)


def _definitions(text: Text, outer: Block, owner: str) -> Iterator[tuple[Block, str, SymbolKind]]:
    for block in outer.children:
        header = text.code(block.header)
        if found := _FUNCTION.match(header):
            name = found[found.lastindex or 0].replace("::", ".")
            yield block, owner + name, SymbolKind.METHOD if owner else SymbolKind.FUNCTION
        elif found := _CLASS.match(header):
            name = found[1].replace("::", ".").strip(".:")
            yield block, owner + name, SymbolKind.CLASS
            yield from _definitions(text, block, f"{owner}{name}.")
        else:
            yield from _definitions(text, block, owner)


def _tokens(text: Text) -> list[list[bytes]]:
    """Line by line, since a line's end may close a statement."""
    pattern = re.compile(rf"{IN_STRING}+|\w+|\S")
    lines = (pattern.finditer(text.masked, *text.span(n, n)) for n in text.root.lines)
    spelt = ([text.source[slice(*f.span())].replace(b"\r", b"") for f in line] for line in lines)
    return [tokens for tokens in spelt if tokens]


def _values(text: Text) -> Iterator[tuple[LiteralValue, int]]:
    lines = ((value, bisect_right(text.starts, value.span[0])) for value in text.values)
    return ((value, line) for value, line in lines if not _IMPORT.match(text.code(line)))


def _reworded(literal: str) -> str:
    """The variables and fields that are filled into it stay."""
    pieces = re.split(f"({_FIELD.pattern})", literal)
    other = "".join(p if at % 2 or not p else reworded(p) for at, p in enumerate(pieces))
    return other if other != literal else ""


def _as_hole(found: re.Match[str]) -> str:
    return "{}" if found[0][0] in "#$" else found[0]
