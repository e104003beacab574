"""A variant of a tree, kept as the bytes that differ: the store never holds its files."""

import os
import shlex
from bisect import bisect_left
from dataclasses import dataclass

from stress_stack.domain.files import Files


@dataclass(frozen=True)
class Splice:
    path: str
    head: int
    """How many bytes of the file stay before the change."""
    middle: str
    """Bytes, as Latin-1."""
    tail: int


@dataclass(frozen=True)
class Variant:
    splices: tuple[Splice, ...]
    title: str = ""
    """The first line of its log."""

    @classmethod
    def of(cls, tree: Files, files: Files, title: str = "") -> "Variant":
        """`files` are new versions of some in `tree`."""
        return cls(tuple(_splice(path, tree[path], files[path]) for path in sorted(files)), title)

    def files(self, tree: Files) -> dict[str, bytes]:
        return {each.path: _spliced(tree[each.path], each) for each in self.splices}

    def script(self) -> bytes:
        """For `sh`, to write the files from the tree at $old into the one at $new."""
        lines = [f"title={shlex.quote(self.title)}"]
        for each in self.splices:
            path = shlex.quote(each.path)
            middle = "".join(f"\\{ord(byte):03o}" for byte in each.middle)
            old = f'"$old"/{path}'
            parts = f"head -c {each.head} {old} && printf '{middle}' && tail -c {each.tail} {old}"
            lines.append(f'{{ {parts}; }} > "$new"/{path} || exit 126')
        return os.fsencode("\n".join([*lines, ""]))


def _splice(path: str, old: bytes, new: bytes) -> Splice:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    return Splice(path, head, new[head : len(new) - tail].decode("latin-1"), tail)


def _spliced(old: bytes, splice: Splice) -> bytes:
    return old[: splice.head] + splice.middle.encode("latin-1") + old[len(old) - splice.tail :]


def _shared(one: bytes, other: bytes) -> int:
    """The length of their common start."""
    return bisect_left(
        range(min(len(one), len(other))), True, key=lambda n: one[: n + 1] != other[: n + 1]
    )
