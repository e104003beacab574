"""The inputs that a hunt keeps between runs, because each reaches code that the others don't."""

import hashlib
from collections.abc import Collection
from pathlib import Path

from stress_stack.store.atomic import write_atomically
from stress_stack.store.trees import Mode, read_file, walk
from stress_stack.store.untrusted_paths import refuse_escape

CORPUS = "corpus"
LONGEST_INPUT = 2**20


def read_corpus(folder: Path) -> list[bytes]:
    """The user's own files too."""
    refuse_escape(folder)
    names = walk(folder) if folder.is_dir() else ()
    short = (name for name in names if (folder / name).lstat().st_size <= LONGEST_INPUT)
    files = (read_file(folder / name) for name in sorted(short))
    return [file[1] for file in files if file and file[0] is not Mode.LINK]


def update_corpus(folder: Path, given: Collection[bytes], useful: Collection[bytes]) -> None:
    """Of those that the engine was `given`, only a hunt's own unchanged files are removed."""
    for data in set(useful).difference(given):
        if not (path := folder / _name(data)).exists():
            write_atomically(path, data)
    for data in set(given).difference(useful):
        if (file := read_file(path := folder / _name(data))) and file[1] == data:
            path.unlink()


def _name(data: bytes) -> str:
    """The digest alone is libFuzzer's name, which the files of a user's own corpus may have."""
    return f"hunt-{hashlib.sha1(data, usedforsecurity=False).hexdigest()}"
