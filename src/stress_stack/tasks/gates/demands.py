"""For the fair gate: the names and texts that the targets need, and the input does not show."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from stress_stack.domain.files import Role
from stress_stack.domain.runner_protocol import TestResult
from stress_stack.domain.symbols import Symbol, SymbolKind, Vocabulary
from stress_stack.domain.text import decode
from stress_stack.store.trees import Tree
from stress_stack.syntax.protocol import Syntax
from stress_stack.tasks.code_change import Fix, innermost
from stress_stack.tasks.inline_tests import InlineSplit

_LEAST_TEXT = 3
_MOST_TEXT = 300


@dataclass(frozen=True)
class Novelty:
    """The names and texts that a fix brings, and that the input's code has nowhere."""

    names: frozenset[str]
    texts: frozenset[str]
    known: str
    """The input's code."""

    @classmethod
    def of(cls, syntax: Syntax, fix: Fix, start: Tree, split: InlineSplit) -> "Novelty":
        sources = (split.code(start, p) for p in start if split.layout.role(p) is Role.SOURCE)
        known = "\n".join(map(decode, sources))
        words = set(re.findall(r"\w+", known))
        names: set[str] = set()
        texts: set[str] = set()
        for file in fix.files:
            names |= syntax.vocabulary(file.new_code).names - words
            texts |= syntax.vocabulary(file.after, file.added).texts
            texts -= syntax.vocabulary(file.old_code).texts
        return cls(frozenset(names), frozenset(filter(_is_wording, texts)), known)

    def names_in(self, test: Vocabulary) -> set[str]:
        """The new names that a test reaches for, directly or by a string."""
        return set((test.members | test.texts) & self.names)

    def texts_in(self, test: Vocabulary) -> set[str]:
        """The test's own strings that spell out new text, or that new text spells out."""
        wanted = set()
        for text in filter(_is_wording, test.texts):
            for new in self.texts:
                if text in new and text not in self.known:
                    wanted.add(text)
                elif _has_phrase(text, new.strip()):
                    is_template = " " in new and len(text) <= _MOST_TEXT
                    wanted.add(text if is_template else new)
        return wanted

    @property
    def messages(self) -> set[str]:
        """The new texts that are prose."""
        return {text for text in self.texts if _is_prose(text)}


def vocabulary_of(syntax: Syntax, tree: Tree, test: TestResult, split: InlineSplit) -> Vocabulary:
    """Of the test itself, and of the helpers, fixtures and tables in its file that it names."""
    source = tree.get(test.path, b"")
    if parts := split.parts(tree, test.path):
        if example := split.example(tree, test.path, test.line):
            return syntax.vocabulary(example.example.encode())
        kept = {line for part in parts if not part.example for line in part.lines}
        lines_of = enumerate(source.split(b"\n"), 1)
        source = b"\n".join(text if number in kept else b"" for number, text in lines_of)
    symbols = syntax.outline(test.path, source)
    own = innermost(symbols, test.line)
    if own is None:
        return syntax.vocabulary(source)
    lines = set(_span([own]))
    named = syntax.vocabulary(source, lines).names
    lines.update(_span(s for s in symbols if s.name.rpartition(".")[2] in named))
    found = syntax.vocabulary(source, lines)
    functions = _span(symbol for symbol in symbols if symbol.kind is not SymbolKind.CLASS)
    around = syntax.vocabulary(source, syntax.code_lines(source).difference(functions))
    imported = syntax.vocabulary(source).members & found.names
    return Vocabulary(
        found.names, found.members | around.members | imported, found.texts | around.texts
    )


def garbled(source: bytes, texts: Iterable[str]) -> bytes:
    """The same code, with these messages worded otherwise."""
    for text in texts:
        other = re.sub(
            r"(?<![%{\\\w])[A-Za-z]{2,}(?![\w}])", lambda word: word[0][::-1] + "q", text
        )
        source = source.replace(text.encode(errors="replace"), other.encode(errors="replace"))
    return source


def _span(symbols: Iterable[Symbol]) -> list[int]:
    return [line for symbol in symbols for line in range(symbol.start, symbol.end + 1)]


def _is_wording(text: str) -> bool:
    return len(text.strip()) >= _LEAST_TEXT and any(character.isalpha() for character in text)


def _is_prose(text: str) -> bool:
    plain = sum(character.isalpha() or character == " " for character in text)
    return len(re.findall(r"[^\W\d]{2,}", text)) >= 2 and " " in text and plain >= 0.7 * len(text)


def _has_phrase(text: str, phrase: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(phrase)}(?![^\W_])", text))
