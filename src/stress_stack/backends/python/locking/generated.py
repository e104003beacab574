"""What a build adds to the tree, less anything that was made from the project's Python."""

import re
from functools import cached_property
from posixpath import basename, dirname

from stress_stack.backends.python.documents import join
from stress_stack.backends.python.locking.wheel import Wheel
from stress_stack.domain.files import Layout, Role
from stress_stack.store.objects import digest_of
from stress_stack.store.trees import Tree

_TRANSLATORS = (b"__pyx_", b"__mypyc", b"CPyDef_", b"Nuitka")
_TELLING_LENGTH = 20


class Generated:
    def __init__(self, wheel: Wheel, tree: Tree, layout: Layout) -> None:
        self._wheel = wheel
        self._tree = tree
        self._layout = layout
        self._sources = [path for path in tree if layout.is_own_code(path)]

    def files(self) -> dict[str, bytes]:
        """By their paths in the repository."""
        found = {}
        for name in self._wheel.files:
            if name.partition("/")[0].endswith((".dist-info", ".data")):
                continue
            if any(join(root, name) in self._tree.entries for root in self._layout.import_roots):
                continue
            path = join(self._root_of(name), name)
            if self._layout.role(path) is Role.RUNNER:
                continue
            if not self.is_derived(path, self._wheel.files[name]):
                found[path] = self._wheel.files[name]
        return found

    def is_derived(self, path: str, content: bytes) -> bool:
        """Such a file would give the answer away, and be used in place of a solver's edit."""
        stem = join(dirname(path), basename(path).partition(".")[0])
        if "__mypyc" in path or f"{stem}.py" in self._tree:
            return True
        if b"\0" in content:
            return any(mark in content for mark in _TRANSLATORS) and any(
                basename(source).encode() + b"\0" in content
                for source in self._sources
                if basename(source) != "__init__.py"
            )
        if digest_of(content) in self._source_digests:
            return True
        lines = _telling_lines(content)
        shared = len(lines & self._source_lines)
        return shared > 10 or 2 * shared > len(lines)

    def _root_of(self, name: str) -> str:
        top = name.partition("/")[0]
        for root in self._layout.import_roots:
            if any(path.startswith(f"{join(root, top)}/") for path in self._tree):
                return root
        return self._layout.import_roots[0]

    @cached_property
    def _source_digests(self) -> set[str]:
        return {self._tree.entries[path].digest for path in self._sources if self._tree[path]}

    @cached_property
    def _source_lines(self) -> set[bytes]:
        return {line for path in self._sources for line in _telling_lines(self._tree[path])}


def _telling_lines(content: bytes) -> set[bytes]:
    """Cython quotes its source in C comments, so a leading star is ignored."""
    lines = (line.strip(b" \t*") for line in content.splitlines())
    return {
        line
        for line in lines
        if len(line) >= _TELLING_LENGTH and not re.match(rb"#|from |import ", line)
    }
