"""Immutable folders. An edit stores only the files and the parent folders that it changes."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from stress_stack.domain.errors import CorruptObjectError, InputError
from stress_stack.domain.files import Digest, Files
from stress_stack.store.objects import Objects


class Mode(StrEnum):
    FILE = "100644"
    EXECUTABLE = "100755"
    LINK = "120000"
    FOLDER = "40000"


@dataclass(frozen=True)
class Entry:
    mode: Mode
    digest: Digest


type Edit = bytes | Entry | Tree | None
"""New content that keeps the file's mode, a stored entry, a whole folder, or a deletion."""
type Written = dict[tuple[str, Entry], Path]
"""Where a file is on disk already, by its path in a tree and its content."""


class Tree(Mapping[str, bytes]):
    """As a mapping, a tree offers its regular files; `entries` has its links too."""

    def __init__(self, objects: Objects, digest: Digest) -> None:
        self.objects = objects
        self.digest = digest

    @classmethod
    def of(cls, objects: Objects, content: Mapping[str, Edit]) -> "Tree":
        return cls(objects, objects.put(b"", "tree")).edit(content)

    @classmethod
    def read_from(cls, objects: Objects, root: Path, paths: Iterable[str] | None = None) -> "Tree":
        """Store a folder, or just `paths` in it. Links are kept as links, and never followed."""
        content: dict[str, Edit] = {}
        for path in walk(root) if paths is None else paths:
            if found := read_file(root / path):
                content[path] = Entry(found[0], objects.put(found[1]))
        return cls.of(objects, content)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return dict(_flatten(self.objects, self.digest, ""))

    def __getitem__(self, path: str) -> bytes:
        if path not in self:
            raise KeyError(path)
        return self.objects.get(self.entries[path].digest)

    def __contains__(self, path: object) -> bool:
        return path in self.entries and self.entries[str(path)].mode is not Mode.LINK

    def __iter__(self) -> Iterator[str]:
        return (path for path, entry in self.entries.items() if entry.mode is not Mode.LINK)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def edit(self, edits: Mapping[str, Edit]) -> "Tree":
        return Tree(self.objects, _edit(self.objects, self.digest, edits))

    def folder(self, path: str) -> "Tree":
        """The folder at `path`; empty if there is none."""
        digest = self.digest
        for name in path.split("/"):
            entry = children_of(self.objects, digest).get(name)
            if entry is None or entry.mode is not Mode.FOLDER:
                return Tree.of(self.objects, {})
            digest = entry.digest
        return Tree(self.objects, digest)

    def folders(self) -> dict[str, "Tree"]:
        """Those at the top."""
        children = children_of(self.objects, self.digest).items()
        return {name: Tree(self.objects, e.digest) for name, e in children if e.mode is Mode.FOLDER}

    def differences(self, other: "Tree") -> list[str]:
        """The paths whose content or mode differs, or that only one of the two has."""
        paths = self.entries.keys() | other.entries.keys()
        return sorted(path for path in paths if self.entries.get(path) != other.entries.get(path))

    def write_to(self, root: Path, written: Written | None = None) -> None:
        """Write the tree, byte for byte, into a new or empty folder.

        A file that is in `written` becomes a hard link, and any other is added to it.
        """
        root.mkdir(parents=True, exist_ok=True)
        for path, entry in _flatten(self.objects, self.digest, "", folders=True):
            target = root / path
            if entry.mode is Mode.FOLDER:
                target.mkdir()
            elif entry.mode is Mode.LINK:
                target.symlink_to(os.fsdecode(self.objects.get(entry.digest)))
            elif not (written and _link(written.get((path, entry)), target)):
                rights = 0o777 if entry.mode is Mode.EXECUTABLE else 0o666
                descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, rights)
                with os.fdopen(descriptor, "wb") as file:
                    file.write(self.objects.get(entry.digest))
                if written is not None:
                    written[path, entry] = target


def by_content[T](read: Callable[[bytes], T]) -> Callable[[Files, str], T]:
    """Remember what `read` makes of each blob: the same ones come back in commit after commit."""
    known: dict[Digest, T] = {}

    def cached(files: Files, path: str) -> T:
        if not isinstance(files, Tree):
            return read(files[path])
        digest = files.entries[path].digest
        if digest not in known:
            known[digest] = read(files[path])
        return known[digest]

    return cached


def walk(root: Path) -> Iterator[str]:
    """Every path under `root` that is not a folder, apart from git's own."""
    top = len(root.parts)
    for parent, folders, names in root.walk():
        folders[:] = [folder for folder in folders if is_storable(folder)]
        prefix = "".join(f"{part}/" for part in parent.parts[top:])
        yield from (prefix + name for name in names if is_storable(name))


def read_file(path: Path) -> tuple[Mode, bytes] | None:
    """A file or a link as a tree would hold it; None for anything else."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return Mode.LINK, os.readlink(os.fsencode(path))  # noqa: PTH115 (Path would tidy it)
    if stat.S_ISREG(mode):
        return Mode.EXECUTABLE if mode & stat.S_IXUSR else Mode.FILE, path.read_bytes()
    return None


def parse_tree(raw: bytes, id_size: int = 20) -> Iterator[tuple[str, str, str]]:
    """The mode, name and id of each entry in a git tree object."""
    at = 0
    while at < len(raw):
        end = raw.index(b"\0", at)
        mode, _, name = raw[at:end].partition(b" ")
        at = end + 1 + id_size
        yield mode.decode(), os.fsdecode(name), raw[end + 1 : at].hex()


def store_folder(objects: Objects, children: Mapping[str, Entry]) -> Digest:
    def git_order(name: str) -> bytes:
        return os.fsencode(name) + (b"/" if children[name].mode is Mode.FOLDER else b"")

    raw = bytearray()
    for name in sorted(children, key=git_order):
        if not is_storable(name):
            raise InputError(f"A tree can't hold a file or folder named {name!r}.")
        entry = children[name]
        raw += b"%s %s\0%s" % (entry.mode.encode(), os.fsencode(name), bytes.fromhex(entry.digest))
    return objects.put(bytes(raw), "tree")


def discard_damaged(objects: Objects) -> int:
    """Drop each damaged object and each tree above one, so that whatever made them runs again."""
    sound: dict[Digest, bool] = {}

    def check(digest: Digest) -> bool:
        if digest not in sound:
            try:
                kind, raw = objects.read(digest)
                children = parse_tree(raw) if kind == "tree" else ()
                sound[digest] = all(check(Digest(child)) for _, _, child in children)
            except CorruptObjectError:
                sound[digest] = False
        return sound[digest]

    damaged = [digest for digest in objects if not check(digest)]
    for digest in damaged:
        objects.discard(digest)
    return len(damaged)


def _link(source: Path | None, target: Path) -> bool:
    """Some file systems have no hard links, and the others allow only so many."""
    if source:
        with suppress(OSError):
            target.hardlink_to(source)
            return True
    return False


def is_storable(name: str) -> bool:
    return "/" not in name and name.lower() not in ("", ".", "..", ".git")


def children_of(objects: Objects, digest: Digest) -> dict[str, Entry]:
    listing = parse_tree(objects.get(digest))
    return {name: Entry(Mode(mode), Digest(child)) for mode, name, child in listing}


def _flatten(
    objects: Objects, digest: Digest, prefix: str, folders: bool = False
) -> Iterator[tuple[str, Entry]]:
    for name, entry in children_of(objects, digest).items():
        if folders or entry.mode is not Mode.FOLDER:
            yield prefix + name, entry
        if entry.mode is Mode.FOLDER:
            yield from _flatten(objects, entry.digest, f"{prefix}{name}/", folders)


def _edit(objects: Objects, digest: Digest, edits: Mapping[str, Edit]) -> Digest:
    children = children_of(objects, digest)
    empty = Entry(Mode.FOLDER, objects.put(b"", "tree"))
    deeper: dict[str, dict[str, Edit]] = {}
    for path, edit in edits.items():
        name, slash, rest = path.partition("/")
        if slash:
            deeper.setdefault(name, {})[rest] = edit
        elif isinstance(edit, bytes):
            executable = name in children and children[name].mode is Mode.EXECUTABLE
            children[name] = Entry(Mode.EXECUTABLE if executable else Mode.FILE, objects.put(edit))
        elif isinstance(edit, Tree):
            children[name] = Entry(Mode.FOLDER, edit.digest)
        else:
            children[name] = edit or empty
    for name, inner in deeper.items():
        old = children.get(name, empty)
        is_folder = old.mode is Mode.FOLDER
        new = Entry(Mode.FOLDER, _edit(objects, (old if is_folder else empty).digest, inner))
        if is_folder or new != empty:
            children[name] = new
    return store_folder(objects, {name: e for name, e in children.items() if e != empty})
