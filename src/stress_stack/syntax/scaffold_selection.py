"""Which of a change's new declarations and parameters its tests need, directly or not."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tree_sitter import Node

from stress_stack.domain.files import Files
from stress_stack.domain.text import decode
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.scaffold_items import CopyRule, ScaffoldItem, ScaffoldRules, file_name
from stress_stack.syntax.scopes import is_declared, scopes
from stress_stack.syntax.tree import Parsed, ancestors, parts
from stress_stack.syntax.vocabulary import vocabulary

_DOCTEST = re.compile(rb"^[ \t]*//[/!][ \t]*```.*?```", re.MULTILINE | re.DOTALL)
_OPTIONAL = re.compile(r"\.\.\.|=|\?\s*:")


@dataclass
class FileVersions:
    """One source file, before and after the change."""

    path: str
    old: Parsed
    new: Parsed
    old_root: ScaffoldItem
    new_root: ScaffoldItem
    is_new: bool
    counterparts: dict[ScaffoldItem, ScaffoldItem] = field(default_factory=dict)
    """The old item for each new one that has one."""
    chosen: set[ScaffoldItem] = field(default_factory=set)
    named: set[str] = field(default_factory=set)
    """What the chosen items mention."""
    asked: set[str] = field(default_factory=set)
    """The names used by those tests that can see its private items."""

    @classmethod
    def of(
        cls, dialect: Dialect, rules: ScaffoldRules, path: str, before: Files, after: Files
    ) -> "FileVersions":
        old, new = (dialect.parse(files.get(path, b"")) for files in (before, after))
        roots = [
            ScaffoldItem(
                "",
                parsed.root,
                0,
                len(parsed.source),
                members=tuple(rules.read(path, parsed)),
            )
            for parsed in (old, new)
        ]
        versions = cls(path, old, new, roots[0], roots[1], path not in before)
        versions._pair(*roots)
        return versions

    def _pair(self, old: ScaffoldItem, new: ScaffoldItem) -> None:
        self.counterparts[new] = old
        known = dict(_numbered(old))
        for key, member in _numbered(new):
            if key in known:
                self._pair(known[key], member)


class ItemSelection:
    """Fills in `chosen` for each file. `tests` has each test file's text before and after."""

    def __init__(
        self,
        dialect: Dialect,
        rules: ScaffoldRules,
        files: Sequence[FileVersions],
        tests: Mapping[str, tuple[bytes, bytes]],
    ) -> None:
        self._dialect = dialect
        self._rules = rules
        self._files = files
        self.asked: set[str] = set()
        for test, (was, now) in tests.items():
            names = _asked_by(dialect, was, now, any(test == file.path for file in files))
            self.asked |= names
            for file in files:
                file.asked |= names if rules.reaches(test, now, file.path) else set()
        self._named: set[str] = set()
        old = [item for file in files for item in file.old_root.descendants()]
        self._taken = {each for item in old for each in (item.identity, *item.implies)} - {""}
        old_types = {name for item in old if item.is_type for name in item.names}
        new = (item for file in files for item in file.new_root.descendants())
        self._new_types = {name for item in new if item.is_type for name in item.names} - old_types
        self._declared: set[str] = set()

    def keep(self, file: FileVersions, old: ScaffoldItem, new: ScaffoldItem) -> None:
        """Pair two items although their keys differ. Whatever `new` mentions is then needed."""
        file.counterparts[new] = old
        self._mention(file, new)

    def complete(self) -> None:
        while sum(map(self._grow, self._files)):
            pass

    def is_wanted(self, item: ScaffoldItem) -> bool:
        return not item.names.isdisjoint(self.asked | self._named)

    def _mention(self, file: FileVersions, item: ScaffoldItem) -> None:
        mentioned = _mentions(self._dialect, file.new, item)
        file.named |= mentioned
        self._named |= mentioned

    def _grow(self, file: FileVersions) -> bool:
        count = len(file.chosen)
        self._visit(file, file.new_root, is_fresh=file.is_new)
        is_named = file_name(file.path) in self._named | self.asked
        is_due = file.chosen or is_named or self._rules.creates_all
        if file.is_new and is_due and file.new_root not in file.chosen:
            file.chosen.add(file.new_root)
            self._named.add(file_name(file.path))
        return len(file.chosen) > count

    def _visit(self, file: FileVersions, holder: ScaffoldItem, is_fresh: bool) -> None:
        for item in holder.members:
            if item in file.counterparts:
                self._visit(file, item, is_fresh=False)
                continue
            lacks_owner = item.owner in self._new_types - self._declared
            if item.identity in self._taken or lacks_owner:
                continue
            if item in file.chosen or item.copy_rule is CopyRule.GROUP:
                self._visit(file, item, is_fresh=True)
            is_loose = holder.copy_rule is CopyRule.GROUP or holder is file.new_root
            is_along = (
                is_fresh
                and holder in file.chosen
                and (item.copy_rule is CopyRule.ALONG or not is_loose)
            )
            if item not in file.chosen and self._is_due(file, item, is_along):
                file.chosen.add(item)
                self._mention(file, item)
                self._declared |= item.names if item.is_type else set()

    def _is_due(self, file: FileVersions, item: ScaffoldItem, is_along: bool) -> bool:
        if item.copy_rule is CopyRule.GROUP:
            return not file.chosen.isdisjoint(item.members)
        if item.copy_rule is CopyRule.ALONG:
            return is_along
        if item.copy_rule is CopyRule.IMPORT:
            return bool(item.names & file.named or (file.chosen and not item.names))
        if item.follows and item.owner and (is_along or item.owner in self._declared):
            return True
        asked = self.asked if item.public else file.asked
        is_named = item.copy_rule is CopyRule.NAMED and not item.names.isdisjoint(self._named)
        return is_named or not item.names.isdisjoint(asked)


def _numbered(holder: ScaffoldItem) -> Iterator[tuple[tuple[str, int], ScaffoldItem]]:
    seen: Counter[str] = Counter()
    for member in holder.members:
        seen[member.key] += 1
        yield (member.key, seen[member.key]), member


def _asked_by(dialect: Dialect, before: bytes, source: bytes, is_source: bool) -> set[str]:
    """The names on a test file's new lines. In a source file only tests and doctests count."""
    parsed, known = dialect.parse(source), {line.strip() for line in before.split(b"\n")}
    fresh = {n: line for n, line in enumerate(source.split(b"\n"), 1) if line.strip() not in known}
    lines, shown = frozenset(fresh), ""
    if is_source:
        spans = dialect.test_spans(parsed)
        lines &= {n for a, b in spans for n in range(parsed.line(a), parsed.line(b) + 1)}
        examples = b"\n".join(_DOCTEST.findall(source)).split(b"\n")
        shown = decode(b" ".join(n for n in examples if n.strip() not in known))
    words = vocabulary(dialect, source, lines)
    imported = {
        file_name(text) for text in words.texts if re.fullmatch(r"[\w@-]*[./][\w./-]+", text)
    }
    included = re.findall(r"#\s*include\s*<(.+)>", parsed.between(0, len(source)))
    return {*words.members, *re.findall(r"\w+", shown), *imported, *map(file_name, included)}


def _mentions(dialect: Dialect, parsed: Parsed, item: ScaffoldItem) -> set[str]:
    """The names in what is left of an item once the work is taken out of it."""
    if item.text:
        return set(item.mentions)
    gone = [(edit.start, edit.end) for edit in item.emptying]
    gone += [(member.start, member.end) for member in item.members]
    bodies = (each.body for each in dialect.functions(parsed))
    gone += [
        (n.start_byte, n.end_byte) for n in bodies if n and item.start <= n.start_byte < item.end
    ]
    return set(item.mentions).union(
        name
        for name, nodes in scopes(dialect, parsed).free.items()
        for at in (node.start_byte for node in nodes)
        if item.start <= at < item.end and not any(start <= at < end for start, end in gone)
    )


def widened(
    dialect: Dialect, file: FileVersions, asked: set[str], sources: Files
) -> Iterator[tuple[ScaffoldItem, ScaffoldItem]]:
    """The old and new items of each function that can gain parameters without breaking a caller.

    Such a function keeps its old body. `sources` are the project's files before the change.
    """
    for holder, old_holder in list(file.counterparts.items()):
        paired = set(file.counterparts.values())
        gone = [item for item in old_holder.members if item not in paired]
        for item in holder.members:
            if item.parameters is None or item.names.isdisjoint(asked):
                continue
            namesakes = (
                each for each in gone if (each.names, each.owner) == (item.names, item.owner)
            )
            old = file.counterparts.get(item) or next(namesakes, None)
            if old is None or old.parameters is None:
                continue
            was, now = _listed(file.old, old), _listed(file.new, item)
            if len(now) > len(was) and _is_among(was, now):
                is_optional = now[: len(was)] == was and all(map(_OPTIONAL.search, now[len(was) :]))
                if is_optional or not _is_used(dialect, item, sources):
                    yield old, item


def _listed(parsed: Parsed, item: ScaffoldItem) -> list[str]:
    texts = ("".join(parsed.text(each).split()) for each in parts(item.parameters))
    return [text for text in texts if text != "void"]


def _is_among(few: Sequence[str], many: Sequence[str]) -> bool:
    return all(each in many for each in few)


def _is_used(dialect: Dialect, item: ScaffoldItem, sources: Files) -> bool:
    for source in sources.values():
        for name in (name for name in item.names if name.encode() in source):
            parsed = dialect.parse(source)
            tests = list(dialect.test_spans(parsed))
            for node in scopes(dialect, parsed).free.get(name, ()):
                is_test = any(start <= node.start_byte < end for start, end in tests)
                if not is_test and not is_declared(dialect, node) and not _is_head(node):
                    return True
    return False


def _is_head(name: Node) -> bool:
    """Whether the name is only being defined or exported here."""
    for outer in ancestors(name):
        if outer.type in ("function_declarator", "use_declaration", "export_clause"):
            return True
        if outer.type.endswith(("block", "statement", "expression")):
            break
    return False
