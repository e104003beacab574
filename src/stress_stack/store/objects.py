"""Blobs and trees by digest.

Objects are kept in git's loose format, so that git can diff and patch them without a work tree,
and an imported tree keeps the id that it has in its repository.
"""

import hashlib
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from stress_stack.domain.errors import CorruptObjectError
from stress_stack.domain.files import Digest
from stress_stack.store.atomic import write_atomically

type ObjectKind = Literal["blob", "tree"]


def digest_of(content: bytes, kind: ObjectKind = "blob") -> Digest:
    return _digest(_frame(content, kind))


class Objects:
    def __init__(self, git_dir: Path) -> None:
        self.git_dir = git_dir
        self._root = f"{git_dir}/objects"
        if not (git_dir / "HEAD").is_file():
            (git_dir / "objects").mkdir(parents=True, exist_ok=True)
            (git_dir / "refs").mkdir(exist_ok=True)
            write_atomically(git_dir / "HEAD", b"ref: refs/heads/none\n")

    def has(self, digest: str) -> bool:
        return os.access(self._file(digest), os.F_OK)

    def put(self, content: bytes, kind: ObjectKind = "blob") -> Digest:
        framed = _frame(content, kind)
        digest = _digest(framed)
        if not self.has(digest):
            write_atomically(self.path(digest), zlib.compress(framed, 1))
        return digest

    def get(self, digest: Digest) -> bytes:
        return self.read(digest)[1]

    def read(self, digest: Digest) -> tuple[ObjectKind, bytes]:
        try:
            with open(self._file(digest), "rb", buffering=0) as file:  # noqa: PTH123
                framed = zlib.decompress(file.read())
        except (FileNotFoundError, zlib.error):
            framed = b""
        if _digest(framed) != digest:
            raise CorruptObjectError(
                f"Object {digest} in the store is missing or damaged.", "Run the command again."
            )
        return "tree" if framed.startswith(b"tree") else "blob", framed.partition(b"\0")[2]

    def discard(self, digest: Digest) -> None:
        self.path(digest).unlink(missing_ok=True)

    def __iter__(self) -> Iterator[Digest]:
        for path in (self.git_dir / "objects").glob("??/[0-9a-f]*"):
            yield Digest(path.parent.name + path.name)

    def path(self, digest: str) -> Path:
        return Path(self._file(digest))

    def _file(self, digest: str) -> str:
        """Making a Path costs more than reading a small object does."""
        return f"{self._root}/{digest[:2]}/{digest[2:]}"


def _frame(content: bytes, kind: ObjectKind) -> bytes:
    return b"%s %d\0%s" % (kind.encode(), len(content), content)


def _digest(framed: bytes) -> Digest:
    return Digest(hashlib.sha1(framed, usedforsecurity=False).hexdigest())
