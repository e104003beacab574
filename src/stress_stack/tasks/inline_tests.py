"""Telling tests from code, in a language whose source files hold both."""

from collections.abc import Iterable
from dataclasses import dataclass

from stress_stack.domain.files import INLINE_TESTS, Layout, Role
from stress_stack.store.trees import Tree
from stress_stack.syntax.protocol import InlinePart, InlineTests


@dataclass(frozen=True)
class InlineSplit:
    """Which lines of a tree are tests. With no `inline`, a file's role alone decides."""

    layout: Layout
    inline: InlineTests | None = None

    def parts(self, tree: Tree, path: str) -> tuple[InlinePart, ...]:
        if self.inline is None or path not in tree or self.layout.role(path) is not Role.SOURCE:
            return ()
        return self.inline.parts(tree[path])

    def lines(self, tree: Tree, path: str) -> frozenset[int]:
        """Those of a source file that are tests."""
        return frozenset(line for part in self.parts(tree, path) for line in part.lines)

    def code(self, tree: Tree, path: str) -> bytes:
        """A source file with its tests blank, so that every line keeps its number."""
        source, tests = tree.get(path, b""), self.lines(tree, path)
        numbered = enumerate(source.split(b"\n"), 1)
        return b"\n".join(b"" if n in tests else line for n, line in numbered) if tests else source

    def is_test(self, tree: Tree, path: str, line: int) -> bool:
        """Whether a verifier restores this line."""
        if self.layout.role(path) is Role.TEST:
            return True
        return any(line in part.lines for part in self.parts(tree, path))

    def example(self, tree: Tree, path: str, line: int) -> InlinePart | None:
        """The example in documentation that has this line."""
        parts = (part for part in self.parts(tree, path) if part.example and line in part.lines)
        return next(parts, None)

    def changed_tests(self, before: Tree, after: Tree) -> list[str]:
        """Test files that differ, and source files with a test that is new or differs."""
        return [
            path
            for path in before.differences(after)
            if self.layout.role(path) is Role.TEST
            or self._texts(after, path) - self._texts(before, path)
        ]

    def carried(self, start: Tree, solution: Tree) -> dict[str, bytes]:
        """The files from which the solution's inline tests are restored. They hold no code."""
        if self.inline is None:
            return {}
        paths = (path for path in {*start, *solution} if self.layout.role(path) is Role.SOURCE)
        return {
            f"{INLINE_TESTS}/{path}.json": self.inline.carried(solution.get(path, b""))
            for path in sorted(paths)
        }

    def without_tests(self, tree: Tree, paths: Iterable[str]) -> Tree:
        """These files are deleted, but a source file among them loses only its tests."""
        edits: dict[str, bytes | None] = {}
        for path in paths:
            if self.inline and self.layout.role(path) is Role.SOURCE:
                edits[path] = self.inline.graft(tree[path], b"")
            else:
                edits[path] = None
        return tree.edit(edits)

    def _texts(self, tree: Tree, path: str) -> set[bytes]:
        is_source = path in tree and self.layout.role(path) is Role.SOURCE
        return test_texts(self.inline, tree[path]) if self.inline and is_source else set()


def test_texts(inline: InlineTests, source: bytes) -> set[bytes]:
    """A source file's tests, however they are spaced."""
    lines = source.split(b"\n")
    return {b"".join(b"".join(lines[p.start - 1 : p.end]).split()) for p in inline.parts(source)}
