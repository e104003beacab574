"""For the fair gate: the names that the targets need, and the input does not show."""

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


@dataclass(frozen=True)
class Novelty:
    """The names that a fix brings, and that the input's code has nowhere."""

    names: frozenset[str]
    reachable: frozenset[str]
    """Those that are no mere variables, and that a test could so name in a string."""

    @classmethod
    def of(cls, syntax: Syntax, fix: Fix, start: Tree, split: InlineSplit) -> "Novelty":
        sources = (split.code(start, p) for p in start if split.layout.role(p) is Role.SOURCE)
        words = set(re.findall(r"\w+", "\n".join(map(decode, sources))))
        used = [syntax.vocabulary(file.new_code) for file in fix.files]
        names = frozenset(name for each in used for name in each.names) - words
        defined = (s.shown_name.rpartition(".")[2] for file in fix.files for s in file.new_symbols)
        return cls(names, names & {*defined, *(name for each in used for name in each.members)})

    def names_in(self, test: Vocabulary) -> set[str]:
        """The new names that a test reaches for, directly or by a string."""
        return set(test.members & self.names | test.texts & self.reachable)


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


def _span(symbols: Iterable[Symbol]) -> list[int]:
    return [line for symbol in symbols for line in range(symbol.start, symbol.end + 1)]
