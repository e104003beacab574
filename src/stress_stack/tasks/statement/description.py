"""What a change says of itself in words: its message, its documentation and its interface."""

import re
import textwrap
from dataclasses import dataclass, replace
from functools import cached_property

from stress_stack.domain.files import Role
from stress_stack.domain.symbols import Symbol
from stress_stack.domain.text import decode
from stress_stack.store.patches import changed_lines
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import TaskChange
from stress_stack.tasks.code_change import Fix, changed_paths
from stress_stack.tasks.leak_matcher import LeakMatcher
from stress_stack.tasks.statement.commit_message import (
    informative_words,
    summarise,
    without_code,
    without_pointers,
)
from stress_stack.tasks.validation_result import StatementFacts

_FULL_DESCRIPTION = 35
_MOST_DOC_LINES = 40
_MARKUP = re.compile(r"^\s*(\.\. (auto|_|current)\S*.*|([-=~^*])\3{3,})\s*$", re.MULTILINE)
_ITEM = re.compile(r"\s*([-*+]|\d+\.)\s")
_MOST_CONTEXT = 6


@dataclass(frozen=True)
class InterfaceEntry:
    symbol: Symbol
    is_stub: bool
    doc: str
    """Empty if the input already has it, on a function that keeps its body."""


@dataclass(frozen=True)
class Description:
    change: TaskChange
    start: Tree
    """The tree that a solver gets."""
    solution: Tree
    fix: Fix
    leaks: LeakMatcher
    facts: StatementFacts

    @property
    def is_full(self) -> bool:
        """Whether a solver knows what is wanted without being shown every test."""
        if self.change.policy.shows_only_symptom:  # The input's code says it, as a message would.
            return True
        docs = (declaration.doc for declaration in self.interface)
        prose = " ".join([*self.summary, *self.documentation, *docs])
        return informative_words(prose) >= _FULL_DESCRIPTION

    @cached_property
    def summary(self) -> list[str]:
        """The author's title, or "", and then paragraphs."""
        title, *rest = (
            without_code(p, self.leaks.is_quoted_in) for p in summarise(self.change.message)
        )
        return [title, *filter(None, rest)]

    @cached_property
    def documentation(self) -> list[str]:
        """What the change adds to the docs and the changelog, if that is short enough to read."""
        passages = []
        # A page that a test reads is still documentation.
        layout = replace(self.change.layout, test_data=())
        for path in changed_paths(self.start, self.solution, layout, Role.DOCS):
            if path in self.solution:
                added = changed_lines(self.start, self.solution, path).added
                text = _paragraphs_at(self.solution[path], added)
                bare = without_pointers(_MARKUP.sub("", textwrap.dedent(text)))
                passage = without_code(bare, self.leaks.is_quoted_in)
                if len(added) <= _MOST_DOC_LINES and informative_words(passage) >= 3:
                    passages.append(passage)
        return passages

    @cached_property
    def interface(self) -> list[InterfaceEntry]:
        """The stubs, the new symbols that tests use, and public ones whose declaration changes."""
        shown = {s.id: InterfaceEntry(s, True, self._without_fix(s.doc)) for s in self.facts.stubs}
        for file in self.fix.files if self.change.policy.needs_scaffold else ():
            old = {symbol.name: symbol for symbol in file.old_symbols}
            for symbol in file.new_symbols:
                was = old.get(symbol.name)
                doc = "" if was and was.doc.split() == symbol.doc.split() else symbol.doc
                if was is None:
                    is_shown = symbol.shown_name.rpartition(".")[2] in self.facts.names
                else:
                    is_same = _squeezed(was.signature) == _squeezed(symbol.signature)
                    is_shown = symbol.public and (bool(doc) or not is_same)
                if is_shown and symbol.id not in shown:
                    changed = _changed_paragraphs(was.doc if was else "", doc)
                    shown[symbol.id] = InterfaceEntry(symbol, False, self._without_fix(changed))
        return list(shown.values())

    def _without_fix(self, documentation: str) -> str:
        """Documentation shows calls and signatures freely, but no whole line of the fix."""
        bare = without_pointers(documentation)
        lines = without_code(bare, lambda part: self.leaks.line_in(part) is not None).split("\n")
        return "\n".join(lines[:_MOST_DOC_LINES] + ["…"] * (len(lines) > _MOST_DOC_LINES))


def _squeezed(signature: str) -> str:
    return "".join(signature.split())


def _changed_paragraphs(old: str, new: str) -> str:
    known = {" ".join(paragraph.split()) for paragraph in old.split("\n\n")}
    return "\n\n".join(part for part in new.split("\n\n") if " ".join(part.split()) not in known)


def _paragraphs_at(content: bytes, lines: frozenset[int]) -> str:
    """The paragraphs and list items that hold these lines: whole, unless they are long."""
    blocks: list[dict[int, str]] = [{}]
    for number, line in enumerate(decode(content).split("\n"), 1):
        if not line.strip() or _ITEM.match(line):
            blocks.append({})
        if line.strip():
            blocks[-1][number] = line.rstrip()
    touched = (block for block in blocks if not lines.isdisjoint(block))
    return "\n\n".join(
        "\n".join(text for n, text in block.items() if n in lines or len(block) <= _MOST_CONTEXT)
        for block in touched
    )
