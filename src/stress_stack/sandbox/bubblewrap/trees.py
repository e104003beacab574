"""Trees on disk. A folder is reused by rewriting only the files in which two trees differ."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

from stress_stack.domain.files import Digest
from stress_stack.sandbox.mtimes import Mtimes
from stress_stack.sandbox.scratch import Scratch, discard
from stress_stack.store.atomic import remove
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Entry, Mode, children_of


class Checkouts:
    """Holds, for each place in the sandbox, as many folders as runs have needed at one time."""

    def __init__(self, objects: Objects, scratch: Scratch) -> None:
        self._objects = objects
        self._scratch = scratch
        self._stamps = Mtimes()
        self._lock = Lock()
        self._idle: defaultdict[str, list[tuple[Path, Digest]]] = defaultdict(list)

    @contextmanager
    def borrow(self, place: str, tree: Digest) -> Iterator[Path]:
        """A folder that holds `tree`, and that the borrower must not change."""
        with self._lock:
            idle = self._idle[place]
            idle.sort(key=lambda checkout: checkout[1] == tree)
            folder, held = idle.pop() if idle else (None, None)
        if folder is None or not folder.is_dir():
            folder, held = self._scratch.new_folder(), None
        try:
            self._update(folder, "", held, tree)
        except BaseException:
            discard(folder)
            raise
        try:
            yield folder
        finally:
            with self._lock:
                self._idle[place].append((folder, tree))

    @contextmanager
    def copy(self, tree: Digest) -> Iterator[Path]:
        """A folder of the borrower's own."""
        with self._scratch.folder() as folder:
            self._update(folder, "", None, tree)
            yield folder

    def _update(self, root: Path, prefix: str, old: Digest | None, new: Digest) -> None:
        if old == new:
            return
        before, after = self._children(old), self._children(new)
        for name in before.keys() - after.keys():
            remove(root / prefix / name)
        for name, entry in after.items():
            was = before.get(name)
            if was == entry:
                continue
            if was and was.mode is entry.mode is Mode.FOLDER:
                self._update(root, f"{prefix}{name}/", was.digest, entry.digest)
                continue
            if was:
                remove(root / prefix / name)
            self._create(root, prefix + name, entry)

    def _create(self, root: Path, path: str, entry: Entry) -> None:
        target = root / path
        if entry.mode is Mode.FOLDER:
            target.mkdir()
            target.chmod(0o755)
            self._update(root, f"{path}/", None, entry.digest)
            return
        content = self._objects.get(entry.digest)
        if entry.mode is Mode.LINK:
            target.symlink_to(os.fsdecode(content))
            return
        with target.open("xb") as file:
            file.write(content)
        target.chmod(0o755 if entry.mode is Mode.EXECUTABLE else 0o644)
        stamp = self._stamps.of(path, len(content), entry.digest)
        os.utime(target, (stamp, stamp))

    def _children(self, tree: Digest | None) -> dict[str, Entry]:
        return children_of(self._objects, tree) if tree else {}
