"""The edits with which a tree is compiled: the verifier's inline tests, and tripwires."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from stress_stack.runners.session import Session

from .doctests import PackageDoctest, doctests, included_doctests
from .inline_tests import FileTests, graft, is_test_function
from .parser import (
    RustItem,
    RustModule,
    cfg_holds,
    included_as_data,
    modules,
    parse,
    to_bytes,
    to_text,
)

INLINE_TESTS = ".inline-tests"
_TRIPWIRES = {"a": "assert!(false)", "b": "assert_eq!(0u8, 1u8)", "c": "assert_ne!(0u8, 0u8)"}


class TestLocation(NamedTuple):
    """Where a test is, in the file that is compiled."""

    path: str
    line: int
    lines: range


class SourceEdits:
    def __init__(self, session: Session) -> None:
        self._tree = Path(session.tree)
        self._is_graded = session.request.restores
        self._restored = session.request.restore_folders
        self._texts: dict[str, str | None] = {}
        self._file_tests: dict[str, FileTests] = {}
        self._origins: dict[str, dict[int, int]] = {}
        self._crates: dict[str, list[RustModule]] = {}
        self.edits: dict[str, bytes] = {}
        # A random name would defeat the build cache, and a solver's run never has a cache.
        self.tripwire = "t" + ("ripwire_" if session.cache.enabled else os.urandom(8).hex())

    def crate(self, root: str) -> list[RustModule]:
        if root not in self._crates:
            self._crates[root] = modules(root, self._read)
            for module in self._crates[root]:
                if module.is_file and module.path not in self.edits:
                    self.edits[module.path] = to_bytes(self.with_tripwires(module.source.text))
        return self._crates[root]

    def doctests(self, root: str, enabled: Collection[str]) -> Iterator[PackageDoctest]:
        """The doctests of a library that are compiled with these `cfg` options."""
        seen = set()
        for module in self.crate(root):
            if module.is_file and module.path not in seen:
                stored = self._file_tests.get(module.path)
                own = stored.doctests if stored else doctests(module.source)
                examples = [PackageDoctest(module.path, doctest) for doctest in own]
                if not self._is_graded:  # A solver can edit a page, so no task requires these.
                    examples += included_doctests(module.source, module.path, self._page)
                for example in examples:
                    conditions = [*module.attributes, *example.doctest.conditions]
                    if cfg_holds(conditions, enabled.__contains__):
                        seen.add(module.path)
                        yield example

    def embeds_tests(self, hidden: Collection[str]) -> bool:
        """Whether the solver's code includes, as data, a file that has tests during the build."""
        grafted = (path for path, tests in self._file_tests.items() if tests.pieces)
        secret = {*hidden, *(path for path in grafted if f"{INLINE_TESTS}/{path}.json" in hidden)}
        for path, text in self._texts.items():
            if secret and text and self._is_solvers(path):
                for name in included_as_data(text, path):
                    # A name that follows `env!("CARGO_MANIFEST_DIR")` starts at the package.
                    starts = Path(path).parents if name.startswith("/") else [Path(path).parent]
                    places = (os.path.normpath(f"{start}/{name}") for start in starts)
                    if not secret.isdisjoint([*places, name.replace(f"{self._tree}/", "", 1)]):
                        return True
        return False

    def original_line(self, path: str, line: int) -> int:
        """The number that a compiled line has in the file that its test came from."""
        return self._origins[path].get(line, 0) if path in self._origins else line

    def locate(self, root: str, test: str) -> TestLocation:
        """A test that a macro made is placed at the first mention of its name, if there is one."""
        names = tuple(test.split("::"))
        around = [m for m in self.crate(root) if m.names == names[: len(m.names)] != names]
        around.sort(key=lambda module: -len(module.names))
        for module in around:
            name, source = names[len(module.names)], module.source
            for item in module.item.children:
                if item.kind == "fn" and item.name == name:
                    at = source.text.find(f"fn {name}", item.start, item.end)
                    return TestLocation(
                        module.path, source.line(max(at, item.start)), source.span(item)
                    )
        if not around:
            return TestLocation(root, 0, range(0))
        module, source = around[0], around[0].source
        word = re.compile(rf"\b{re.escape(names[len(module.names)])}\b")
        found = word.search(source.text, module.item.start, module.item.end)
        line = source.line(found.start() if found else module.item.start)
        return TestLocation(module.path, line, source.span(module.item))

    def with_tripwires(self, text: str) -> str:
        """Adds tests that are bound to fail beside the real ones, without moving any line."""
        wires = "".join(
            f" #[test] fn {self.tripwire}{letter}() {{ {check}; }}"
            for letter, check in _TRIPWIRES.items()
        )
        for at in sorted(_first_tests(parse(text).root), reverse=True):
            text = text[:at] + wires + text[at:]
        return text

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Applies the edits for a build, and then undoes them: tests may read the tree."""
        before = {path: _content(self._tree / path) for path in self.edits}
        folders = {(self._tree / path).parent for path in self.edits}
        made = [folder for folder in folders if not folder.exists()]
        for folder in made:
            folder.mkdir()
        for path, content in self.edits.items():
            if content != before[path]:
                (self._tree / path).write_bytes(content)
        try:
            yield
        finally:
            for path, old in before.items():
                if old is None:
                    (self._tree / path).unlink(missing_ok=True)
                elif old != _content(self._tree / path):
                    (self._tree / path).write_bytes(old)
            for folder in made:
                with suppress(OSError):
                    folder.rmdir()

    def _read(self, path: str) -> str | None:
        if path not in self._texts:
            content = self._own_content(path)
            self._texts[path] = None if content is None else self._grafted(path, to_text(content))
        return self._texts[path]

    def _page(self, path: str) -> str:
        return to_text(self._own_content(path) or b"")

    def _own_content(self, path: str) -> bytes | None:
        is_inside = f"{os.path.realpath(self._tree / path)}".startswith(f"{self._tree}/")
        return _content(self._tree / path) if is_inside else None

    def _grafted(self, path: str, text: str) -> str:
        if content := _content(self._tree / INLINE_TESTS / f"{path}.json"):
            self._file_tests[path] = FileTests.load(content)
        elif self._is_solvers(path):
            self._file_tests[path] = FileTests()
        else:
            return text
        text, self._origins[path] = graft(text, self._file_tests[path].pieces)
        return text

    def _is_solvers(self, path: str) -> bool:
        """Tests in a solver's new file are dropped: they may need others that were replaced."""
        places = (f"{place}/" for place in self._restored)
        return INLINE_TESTS in self._restored and not f"{path}/".startswith(tuple(places))


def _first_tests(module: RustItem) -> Iterator[int]:
    tests = [item for item in module.children if is_test_function(item)]
    yield from (test.end for test in tests[:1])
    for item in module.children:
        if item.kind == "mod":
            yield from _first_tests(item)


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None
