"""What a change does to the project's own code."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from stress_stack.domain.files import Layout, Role
from stress_stack.domain.symbols import Symbol, SymbolKind
from stress_stack.domain.text import decode
from stress_stack.store.patches import changed_lines
from stress_stack.store.trees import Tree
from stress_stack.syntax.protocol import InlineTests, Syntax
from stress_stack.tasks.candidate import FixSize
from stress_stack.tasks.inline_tests import InlineSplit

_LONG_TEXT = 10


@dataclass(frozen=True)
class FileFix:
    """What a fix does to one file.

    Only lines of code count: no comments, documentation, imports or inline tests.
    """

    path: str
    before: bytes
    after: bytes
    removed: frozenset[int]
    added: frozenset[int]
    old_symbols: tuple[Symbol, ...]
    new_symbols: tuple[Symbol, ...]
    old_code: bytes
    """`before`, with its inline tests blank."""
    new_code: bytes
    text_lines: int = 0
    """How many of its lines are inside long strings. They don't count toward its size."""

    @property
    def size(self) -> int:
        return max(max(len(self.added), len(self.removed)) - self.text_lines - self._restyled, 1)

    @cached_property
    def _restyled(self) -> int:
        """How many lines a formatter could have changed. One that only moves is not among them."""
        sides = ((self.before, self.removed), (self.after, self.added))
        old, new = (Counter(decode(line).strip() for line in lines_at(*side)) for side in sides)
        gone, fresh = (Counter(map(unstyled, each.elements())) for each in (old - new, new - old))
        return (gone & fresh).total()

    @cached_property
    def touched(self) -> Counter[str]:
        """Changed lines by the name of the symbol that holds them; "" for none."""
        sides = ((self.new_symbols, self.added), (self.old_symbols, self.removed))
        owners = (innermost(symbols, line) for symbols, lines in sides for line in sorted(lines))
        return Counter(owner.name if owner else "" for owner in owners)

    @property
    def functions(self) -> list[Symbol]:
        """The changed ones, as the solution has them."""
        changed = (symbol for symbol in self.new_symbols if symbol.name in self.touched)
        return [symbol for symbol in changed if symbol.kind is not SymbolKind.CLASS]

    def added_in(self, function: Symbol) -> frozenset[int]:
        return self.added.intersection(range(function.body_start, function.end + 1))


@dataclass(frozen=True)
class Fix:
    files: tuple[FileFix, ...]

    @classmethod
    def between(
        cls,
        syntax: Syntax,
        before: Tree,
        after: Tree,
        layout: Layout,
        inline: InlineTests | None = None,
    ) -> "Fix":
        files, split = [], InlineSplit(layout, inline)
        for path in changed_paths(before, after, layout, Role.SOURCE):
            old, new = split.code(before, path), split.code(after, path)
            if syntax.is_equivalent(old, new):
                continue
            lines = changed_lines(before, after, path)
            removed = syntax.code_lines(old, lines.removed)
            added = syntax.code_lines(new, lines.added)
            texts = before.get(path, b""), after.get(path, b"")
            outlines = _outline(syntax, split, before, path), _outline(syntax, split, after, path)
            text = max(
                len(long_text_lines(syntax, *side)) for side in ((old, removed), (new, added))
            )
            files.append(FileFix(path, *texts, removed, added, *outlines, old, new, text))
        return cls(tuple(files))

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(file.path for file in self.files)

    @property
    def sources(self) -> dict[str, bytes]:
        """Its files, as the solution has them."""
        return {file.path: file.after for file in self.files}

    @property
    def lines(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def functions(self) -> list[Symbol]:
        return [symbol for file in self.files for symbol in file.functions]

    @property
    def function_names(self) -> set[str]:
        """As a call has them, without their classes."""
        return {function.shown_name.rpartition(".")[2] for function in self.functions}

    def is_named_in(self, code: str) -> bool:
        """Whether the code names one of its functions, or the class of one."""
        names = {part for function in self.functions for part in function.shown_name.split(".")}
        return not names.isdisjoint(re.findall(r"\w+", code))

    @property
    def size(self) -> FixSize:
        return FixSize(self.lines, len(self.files), len(self.symbol_ids))

    @property
    def main(self) -> FileFix:
        """The file that it changes most."""
        return max(self.files, key=lambda file: file.size)

    @property
    def symbol(self) -> str:
        """The name of the one that it changes most in that file; "" if there is none."""
        return next((name for name, _ in self.main.touched.most_common() if name), "")

    @property
    def symbol_ids(self) -> list[str]:
        return [f"{file.path}::{name}" for file in self.files for name in file.touched if name]

    @property
    def footprint(self) -> tuple[str, ...]:
        return footprint(self.symbol_ids or [f"{self.main.path}::"])


def _outline(syntax: Syntax, split: InlineSplit, tree: Tree, path: str) -> tuple[Symbol, ...]:
    tests = split.lines(tree, path)
    return tuple(s for s in syntax.outline(path, tree.get(path, b"")) if s.end not in tests)


def footprint(symbol_ids: Iterable[str]) -> tuple[str, ...]:
    """By file name and not by path, since folders move over a project's history."""
    places = (symbol_id.partition("::") for symbol_id in symbol_ids)
    return tuple(sorted({f"{PurePosixPath(path).name}::{name}" for path, _, name in places}))


def unstyled(code: str) -> str:
    """Without what formatters disagree on: spaces, the kind of quotes, and optional separators."""
    return re.sub(r"[,;]+(?=[)\]}]|$)", "", "".join(code.split()).replace("'", '"'))


def long_text_lines(syntax: Syntax, source: bytes, lines: frozenset[int]) -> frozenset[int]:
    """Those of these lines that are inside a long string, such as a template or a script."""
    found: set[int] = set()
    for value in syntax.values(source) if len(lines) > _LONG_TEXT else ():
        if (length := value.text.count("\n")) >= _LONG_TEXT:
            first = source.count(b"\n", 0, value.span[0]) + 2
            found.update(range(first, first + length))
    return lines & found


def changed_paths(before: Tree, after: Tree, layout: Layout, *roles: Role) -> list[str]:
    return [path for path in before.differences(after) if layout.role(path) in roles]


def innermost(symbols: Iterable[Symbol], line: int) -> Symbol | None:
    around = (symbol for symbol in symbols if symbol.start <= line <= symbol.end)
    return max(around, key=lambda symbol: symbol.start, default=None)


def lines_at(source: bytes, numbers: Iterable[int]) -> list[bytes]:
    lines = source.split(b"\n")
    return [lines[number - 1].rstrip(b"\r") for number in sorted(numbers) if number <= len(lines)]
