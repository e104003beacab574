"""What a change says of itself in words: its message, its documentation and its interface."""

import html
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache

from stress_stack.domain.files import Role, is_changelog
from stress_stack.domain.symbols import Symbol
from stress_stack.domain.text import decode
from stress_stack.store.patches import changed_lines
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import TaskChange
from stress_stack.tasks.code_change import Fix, changed_paths, lines_at, unstyled
from stress_stack.tasks.leak_matcher import LeakMatcher
from stress_stack.tasks.statement.commit_message import (
    informative_words,
    paragraphs,
    summarise,
    without_code,
    without_pointers,
)
from stress_stack.tasks.validation_result import StatementFacts

_MOST_PASSAGE_LINES = 400
_MARKUP = re.compile(
    r"^\s*(\.\. (auto|_|current)\S*.*|([-=~^*])\3{3,}|<!--.*-->)\s*$", re.MULTILINE
)
_ITEM = re.compile(r"\s*([-*+]|\d+\.)\s")
_FENCE = re.compile(r"\s*(```|~~~)")
_CREDITS = re.compile(
    r"^#+ .*(?:Contributors|Thanks|Chore|Tests|CI)\b.*\n(?:(?!#).*\n?)*", re.MULTILINE
)
_SAME_SHARE = 0.85
_TELLING = re.compile(
    r"`[^`]+`|\"[^\"]*\"|\d+|\b(?:not?|true|false|none|never|always)\b", re.IGNORECASE
)
_MOST_PAGES = 4


@dataclass(frozen=True)
class InterfaceEntry:
    symbol: Symbol
    is_stub: bool
    doc: str
    """Of a function that keeps its body, only the paragraphs that are new."""
    has_new_signature: bool = True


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
    def words(self) -> int:
        """How many different, informative words its authors wrote of the change."""
        docs = (declaration.doc for declaration in self.interface)
        pages = (decode(self.start[path]) for path in self.facts.given_docs)
        return informative_words(" ".join([*self.summary, *self.documentation, *docs, *pages]))

    @cached_property
    def summary(self) -> list[str]:
        """The author's title, or "", and then paragraphs."""
        title, *rest = (
            without_code(p, self.leaks.is_quoted_in) for p in summarise(self.change.message)
        )
        return [title, *filter(None, rest)]

    @cached_property
    def documentation(self) -> list[str]:
        """What the change adds to the docs and the changelog, in whole paragraphs."""
        passages = []
        # A page that a test reads is still documentation.
        layout = replace(self.change.layout, test_data=())
        pages = changed_paths(self.start, self.solution, layout, Role.DOCS)
        for path in sorted(pages, key=lambda path: not is_changelog(path)):
            if path in self.solution:
                lines = changed_lines(self.start, self.solution, path)
                added, before = lines.added, self.start.get(path, b"")
                # A changelog's new entry may be much like an earlier release's.
                is_log = is_changelog(path)
                old = _paragraphs_at(before, lines.removed, ()) if is_log else decode(before)
                text = _paragraphs_at(self.solution[path], added, paragraphs(old))
                if path.endswith(".xml"):
                    text = elements_at(self.solution[path], added)
                bare = without_pointers(_MARKUP.sub("", textwrap.dedent(text)))
                bare = _CREDITS.sub("", bare) if is_log else bare
                passage = without_code(bare, self.leaks.is_quoted_in)
                if len(added) <= _MOST_PASSAGE_LINES and informative_words(passage) >= 3:
                    passages.append(passage)
        return passages

    @cached_property
    def pages(self) -> list[str]:
        """The input's pages of documentation that name the most of its stubs."""
        names = {stub.shown_name.rpartition(".")[2] for stub in self.facts.stubs if stub.public}
        docs = (p for p in self.start if self.change.layout.role(p) is Role.DOCS)
        code = re.compile(r"(?<=[`.])\w+|\w+(?=[(`])")
        counts = {
            path: len(names.intersection(code.findall(decode(self.start[path]))))
            for path in docs
            if not is_changelog(path)
        }
        best = sorted(counts, key=lambda path: -counts[path])[:_MOST_PAGES]
        return [path for path in best if 4 * counts[path] > len(names) or counts[path] > 2]

    @cached_property
    def interface(self) -> list[InterfaceEntry]:
        """The stubs, the new symbols that tests use, and public ones whose declaration changes."""
        shown = {s.id: InterfaceEntry(s, True, self._without_fix(s.doc)) for s in self.facts.stubs}
        for file in self.fix.files if self.change.policy.needs_scaffold else ():
            old = {symbol.name: symbol for symbol in file.old_symbols}
            for symbol in file.new_symbols:
                was = old.get(symbol.name)
                doc = "" if was and was.doc.split() == symbol.doc.split() else symbol.doc
                is_same = was is not None and unstyled(was.signature) == unstyled(symbol.signature)
                if was is None:
                    is_shown = symbol.shown_name.rpartition(".")[2] in self.facts.names
                else:
                    is_changed = any(
                        f"{name}.".startswith(f"{symbol.name}.") for name in file.touched
                    )
                    is_relevant = is_changed or not self.change.policy.allows_untested_parts
                    is_shown = symbol.public and ((bool(doc) and is_relevant) or not is_same)
                if is_shown and symbol.id not in shown:
                    changed = _changed_paragraphs(was.doc if was else "", doc)
                    if (told := self._without_fix(changed)) or not is_same:
                        shown[symbol.id] = InterfaceEntry(symbol, False, told, not is_same)
        return list(shown.values())

    def _without_fix(self, documentation: str) -> str:
        """Documentation shows calls and signatures freely, but no whole line of the fix."""
        bare = without_pointers(documentation)
        return without_code(bare, lambda part: self.leaks.line_in(part) is not None)


def _changed_paragraphs(old: str, new: str) -> str:
    return "\n\n".join(part for part in paragraphs(new) if _is_news(part, paragraphs(old)))


def _is_news(paragraph: str, old: Sequence[str]) -> bool:
    """Not if it is an old one with mended spelling or grammar, which names the same things."""
    text, *known = map(_wording, (paragraph, *old))
    near = get_close_matches(text, known, cutoff=_SAME_SHARE)
    return not any(_TELLING.findall(text) == _TELLING.findall(each) for each in near)


@lru_cache(maxsize=4096)
def _wording(paragraph: str) -> str:
    return " ".join(without_pointers(paragraph).split())


def elements_at(content: bytes, lines: frozenset[int]) -> str:
    """The text on these lines of XML, as in Maven's changes.xml, with a paragraph for each tag."""
    added = "\n".join(map(decode, lines_at(content, lines)))
    texts = (" ".join(html.unescape(text).split()) for text in re.split(r"<[^<>]*>", added))
    return "\n\n".join(filter(None, texts))


def _paragraphs_at(content: bytes, lines: frozenset[int], old: Sequence[str]) -> str:
    """The paragraphs, list items and blocks of code that hold these lines, each of them whole."""
    blocks: list[dict[int, str]] = [{}]
    is_fenced = False
    for number, line in enumerate(decode(content).split("\n"), 1):
        if not is_fenced and (not line.strip() or _ITEM.match(line)):
            blocks.append({})
        if is_fenced or line.strip():
            blocks[-1][number] = line.rstrip()
        is_fenced ^= bool(_FENCE.match(line))
    touched = ("\n".join(block.values()) for block in blocks if not lines.isdisjoint(block))
    return "\n\n".join(text for text in touched if _is_news(text, old))
