"""Which of the declarations that a change adds its tests need, directly or not."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from stress_stack.domain.files import Files
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.items import Item, Need, file_name
from stress_stack.syntax.outline import functions
from stress_stack.syntax.scopes import scopes
from stress_stack.syntax.tree import Parsed
from stress_stack.syntax.vocabulary import vocabulary

_DOCTEST = re.compile(rb"^[ \t]*//[/!][ \t]*```.*?```", re.MULTILINE | re.DOTALL)


@dataclass
class Versions:
    """One source file, before and after the change."""

    path: str
    old: Parsed
    new: Parsed
    old_root: Item
    new_root: Item
    is_new: bool
    twins: dict[Item, Item] = field(default_factory=dict)
    """The old item for each new one that has one."""
    chosen: set[Item] = field(default_factory=set)
    named: set[str] = field(default_factory=set)
    """What the chosen items mention."""
    asked: set[str] = field(default_factory=set)
    """What is named by the tests that can see its private items."""

    @classmethod
    def of(cls, dialect: Dialect, path: str, before: Files, after: Files) -> "Versions":
        old, new = (dialect.parse(files.get(path, b"")) for files in (before, after))
        roots = [
            Item(
                "",
                parsed.root,
                0,
                len(parsed.source),
                members=tuple(dialect.items.read(path, parsed)),
            )
            for parsed in (old, new)
        ]
        versions = cls(path, old, new, roots[0], roots[1], path not in before)
        versions._pair(*roots)
        return versions

    def _pair(self, old: Item, new: Item) -> None:
        self.twins[new] = old
        known = dict(_numbered(old))
        for key, member in _numbered(new):
            if key in known:
                self._pair(known[key], member)


class Choice:
    """Fills in `chosen`, for each file. `tests` has each one's text, before and after."""

    def __init__(
        self, dialect: Dialect, files: Sequence[Versions], tests: Mapping[str, tuple[bytes, bytes]]
    ) -> None:
        self._dialect = dialect
        self._files = files
        self.asked: set[str] = set()
        for test, (was, now) in tests.items():
            names = _asked_by(dialect, was, now, any(test == file.path for file in files))
            self.asked |= names
            for file in files:
                file.asked |= names if dialect.items.reaches(test, now, file.path) else set()
        self._named: set[str] = set()
        old = [item for file in files for item in file.old_root.descendants()]
        self._taken = {each for item in old for each in (item.identity, *item.implies)} - {""}
        old_types = {name for item in old if item.is_type for name in item.names}
        new = (item for file in files for item in file.new_root.descendants())
        self._new_types = {name for item in new if item.is_type for name in item.names} - old_types
        self._declared: set[str] = set()

    def keep(self, file: Versions, old: Item, new: Item) -> None:
        """Take two items for one, though their keys differ. What `new` mentions is needed."""
        file.twins[new] = old
        self._mention(file, new)

    def complete(self) -> None:
        while sum(map(self._grow, self._files)):
            pass

    def is_wanted(self, item: Item) -> bool:
        return not item.names.isdisjoint(self.asked | self._named)

    def _mention(self, file: Versions, item: Item) -> None:
        mentioned = _mentions(self._dialect, file.new, item)
        file.named |= mentioned
        self._named |= mentioned

    def _grow(self, file: Versions) -> bool:
        count = len(file.chosen)
        self._visit(file, file.new_root, is_fresh=file.is_new)
        is_named = file_name(file.path) in self._named | self.asked
        is_due = file.chosen or is_named or self._dialect.items.creates_all
        if file.is_new and is_due and file.new_root not in file.chosen:
            file.chosen.add(file.new_root)
            self._named.add(file_name(file.path))
        return len(file.chosen) > count

    def _visit(self, file: Versions, holder: Item, is_fresh: bool) -> None:
        for item in holder.members:
            if item in file.twins:
                self._visit(file, item, is_fresh=False)
                continue
            is_orphan = item.owner in self._new_types - self._declared
            if item.identity in self._taken or is_orphan:
                continue
            if item in file.chosen or item.need is Need.GROUP:
                self._visit(file, item, is_fresh=True)
            is_loose = holder.need is Need.GROUP or holder is file.new_root
            is_along = (
                is_fresh and holder in file.chosen and (item.need is Need.ALONG or not is_loose)
            )
            if item not in file.chosen and self._is_due(file, item, is_along):
                file.chosen.add(item)
                self._mention(file, item)
                self._declared |= item.names if item.is_type else set()

    def _is_due(self, file: Versions, item: Item, is_along: bool) -> bool:
        if item.need is Need.GROUP:
            return not file.chosen.isdisjoint(item.members)
        if item.need is Need.ALONG:
            return is_along
        if item.need is Need.IMPORT:
            return bool(item.names & file.named or (file.chosen and not item.names))
        if item.follows and item.owner and (is_along or item.owner in self._declared):
            return True
        asked = self.asked if item.public else file.asked
        is_named = item.need is Need.NAMED and not item.names.isdisjoint(self._named)
        return is_named or not item.names.isdisjoint(asked)


def _numbered(holder: Item) -> Iterator[tuple[tuple[str, int], Item]]:
    seen: Counter[str] = Counter()
    for member in holder.members:
        seen[member.key] += 1
        yield (member.key, seen[member.key]), member


def _asked_by(dialect: Dialect, before: bytes, source: bytes, is_source: bool) -> set[str]:
    """By its new lines. A source file asks only through its tests and documented examples."""
    parsed, known = dialect.parse(source), {line.strip() for line in before.split(b"\n")}
    fresh = {n: line for n, line in enumerate(source.split(b"\n"), 1) if line.strip() not in known}
    lines, shown = frozenset(fresh), ""
    if is_source:
        spans = dialect.test_spans(parsed)
        lines &= {n for a, b in spans for n in range(parsed.line(a), parsed.line(b) + 1)}
        examples = b"\n".join(_DOCTEST.findall(source)).split(b"\n")
        shown = b" ".join(n for n in examples if n.strip() not in known).decode(errors="replace")
    words = vocabulary(dialect, source, lines)
    imported = {
        file_name(text) for text in words.texts if re.fullmatch(r"[\w@-]*[./][\w./-]+", text)
    }
    included = re.findall(r"#\s*include\s*<(.+)>", parsed.between(0, len(source)))
    return {*words.members, *re.findall(r"\w+", shown), *imported, *map(file_name, included)}


def _mentions(dialect: Dialect, parsed: Parsed, item: Item) -> set[str]:
    """The names in what will be left of it."""
    if item.text:
        return set(item.mentions)
    gone = [(edit.start, edit.end) for edit in item.hollow]
    gone += [(member.start, member.end) for member in item.members]
    bodies = (each.body for each in functions(dialect, parsed))
    gone += [
        (n.start_byte, n.end_byte) for n in bodies if n and item.start <= n.start_byte < item.end
    ]
    return set(item.mentions).union(
        name
        for name, nodes in scopes(dialect, parsed).free.items()
        for at in (node.start_byte for node in nodes)
        if item.start <= at < item.end and not any(start <= at < end for start, end in gone)
    )
