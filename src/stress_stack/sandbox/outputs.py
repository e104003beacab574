"""Read back what a process left in OUTPUTS, within a bound and without following links."""

import os
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path

from stress_stack.sandbox.install_credentials import redact
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Entry, Mode, Tree, read_file

_ENTRY_BYTES = 1024
"""What each entry counts for at the least, so that a flood of empty files meets the bound too."""
_DEEPEST = 100
_SHORTEST_SECRET = 12
"""A shorter one could occur by chance, and redacting it would damage a lock file."""


class OverflowingError(Exception):
    """The outputs exceed their bound. The back ends turn this into an Ending."""


class Outputs:
    def __init__(self, objects: Objects, bound: int, secrets: tuple[bytes, ...] = ()) -> None:
        self._objects = objects
        self._room = bound
        self._secrets = tuple(secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)
        self._entries: dict[str, Entry] = {}

    def from_folder(self, root: Path) -> Tree:
        """Only once the process is dead, so that nothing changes between the look and the read."""
        root.chmod(stat.S_IRWXU)
        for path, status in _listing(root):
            self._admit(path, status.st_size if stat.S_ISREG(status.st_mode) else 0)
            if stat.S_ISDIR(status.st_mode):
                (root / path).chmod(stat.S_IRWXU)
            elif stat.S_ISREG(status.st_mode):
                (root / path).chmod(status.st_mode & stat.S_IRWXU | stat.S_IRUSR)
            if found := read_file(root / path):
                self._keep(path, *found)
        return self._tree()

    def from_archive(self, archive: tarfile.TarFile) -> Tree:
        """Every name in `archive` begins with that of the folder."""
        for member in archive:
            path = member.name.partition("/")[2]
            if not path:
                continue
            self._admit(path, member.size)
            if member.issym():
                self._keep(path, Mode.LINK, os.fsencode(member.linkname))
            elif member.islnk():
                self._entries[path] = self._entries[member.linkname.partition("/")[2]]
            elif member.isreg() and (file := archive.extractfile(member)):
                mode = Mode.EXECUTABLE if member.mode & stat.S_IXUSR else Mode.FILE
                self._keep(path, mode, file.read())
        return self._tree()

    def _admit(self, path: str, size: int) -> None:
        self._room -= max(size, _ENTRY_BYTES)
        if self._room <= 0 or path.count("/") > _DEEPEST or len(path) > 2048:
            raise OverflowingError

    def _keep(self, path: str, mode: Mode, content: bytes) -> None:
        self._entries[path] = Entry(mode, self._objects.put(redact(content, self._secrets)))

    def _tree(self) -> Tree:
        storable = {p: e for p, e in self._entries.items() if ".git" not in p.lower().split("/")}
        return Tree.of(self._objects, storable)


def outgrows(root: Path, bound: int) -> bool:
    """An estimate, for a folder that a process is still writing to."""
    try:
        for _, status in _listing(root):
            bound -= max(status.st_size if stat.S_ISREG(status.st_mode) else 0, _ENTRY_BYTES)
            if bound <= 0:
                return True
    except OSError:
        return False
    return False


def _listing(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """A folder comes before what is in it."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(root / prefix) as children:
            for child in children:
                status = child.stat(follow_symlinks=False)
                yield prefix + child.name, status
                if stat.S_ISDIR(status.st_mode):
                    pending.append(f"{prefix}{child.name}/")
