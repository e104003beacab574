"""Writing results into the folders that users read, such as the output folder.

Only bytes that we wrote are ever deleted. What a user added or changed is moved aside first.
"""

import hashlib
import json
import os
import secrets
import stat
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import listed
from stress_stack.store.atomic import remove, write_atomically
from stress_stack.store.objects import digest_of
from stress_stack.store.store import ignore_in_git
from stress_stack.store.trees import Tree, Written, is_storable, read_file, walk
from stress_stack.store.untrusted_paths import committed_as, refuse_escape
from stress_stack.store.values import encode, readable, typed

RECEIPTS = ".stress-stack"
_KEPT = "kept"
_DRAFT = "draft-"
# Running a delivered project's tests leaves these, and changes nothing that matters.
_CACHES = frozenset({"__pycache__", ".pytest_cache", ".DS_Store"})
_PLACEHOLDERS = frozenset({".DS_Store", ".gitkeep"})


type Fingerprint = str
"""A file's blob id and its path, with a space between."""


@dataclass(frozen=True)
class _Receipt:
    key: str
    stamps: dict[str, str]
    """For each entry that was written, a digest of its files' names, sizes and times."""
    format_version: int = 1


@dataclass(frozen=True)
class _Contents:
    """Every file that an owner wrote. It is long, so it is kept out of the receipt."""

    files: tuple[Fingerprint, ...]
    format_version: int = 1


def check_claim(folder: Path, cure: str = "") -> None:
    """Refuse a folder that holds anything, unless we made it on this machine."""
    cure = (
        cure or "Move it away, or name another folder with `output` in the spec or with --output."
    )
    if planted := committed_as(folder / RECEIPTS):
        raise InputError(
            f"{planted} is committed, so its record of what stress-stack wrote can't be believed.",
            f"If you committed it yourself, undo that with `git rm -r --cached`. Else: {cure}",
        )
    is_ours = (folder / RECEIPTS).is_dir() and not (folder / RECEIPTS).is_symlink()
    if is_ours or not os.path.lexists(folder):
        return
    if not folder.is_dir() or any(entry.name not in _PLACEHOLDERS for entry in folder.iterdir()):
        raise InputError(f"{folder} exists, and stress-stack did not write it.", cure)


def claim(folder: Path) -> None:
    check_claim(folder)
    (folder / RECEIPTS).mkdir(parents=True, exist_ok=True)
    ignore_in_git(folder)


def drift(folder: Path, owner: str, key: str) -> str | None:
    """How `folder` differs from the delivery with this key; None if it doesn't."""
    receipt = _read_receipt(folder, owner)
    if receipt is None or receipt.key != key:
        return f"{folder.name}/ does not hold this result"
    for name, stamp in receipt.stamps.items():
        if _stamp(folder / name) != stamp:
            state = "was changed" if os.path.lexists(folder / name) else "is missing"
            return f"{folder.name}/{name} {state}"
    return None


def deliver(
    folder: Path,
    owner: str,
    key: str,
    content: Tree,
    linked: bool = False,
    tell: Callable[[str], None] = lambda _: None,
) -> None:
    """Put the top-level entries of `content` in place of those that `owner` wrote before.

    What somebody added or changed in those is moved aside, and `tell` gets a note of that.
    `linked`: equal files at one path in several second-level folders are hard links to one.
    """
    claim(folder)
    previous = _read_receipt(folder, owner) or _Receipt("", {})
    names = {path.partition("/")[0] for path in content.entries}
    for name in sorted(names - previous.stamps.keys()):
        if os.path.lexists(folder / name):
            raise InputError(
                f"{folder / name} exists, and stress-stack did not write it.", "Move it away."
            )
    files = {fingerprint(path, entry.digest) for path, entry in content.entries.items()}
    ours = files | _written_before(folder, owner, previous)
    for leftover in (folder / RECEIPTS).glob(f"{_DRAFT}{owner}-*"):
        _discard(leftover, folder, ours, tell)
    draft = folder / RECEIPTS / f"{_DRAFT}{owner}-{secrets.token_hex(4)}"
    try:
        new, old = draft / "new", draft / "old"
        if linked:
            _write_linked(content, new, {}, 2)
        else:
            content.write_to(new)
        old.mkdir()
        touched = sorted(names | previous.stamps.keys())
        # Claimed first, so that a run which dies in the next loop can be repeated.
        _write_contents(folder, owner, ours)
        _write_receipt(folder, owner, _Receipt("", dict.fromkeys(touched, "")))
        for name in touched:
            # Moved, since deleting takes long enough for a kill to leave half of it.
            if os.path.lexists(folder / name):
                (folder / name).rename(old / name)
            if name in names:
                (new / name).rename(folder / name)
    finally:
        _discard(draft, folder, ours, tell)
    _write_contents(folder, owner, files)
    _write_receipt(folder, owner, _Receipt(key, {n: _stamp(folder / n) for n in sorted(names)}))


def keep(folder: Path, paths: list[str], source: Path | None = None) -> str:
    """Move the user's files out of our way, from `folder` or else `source`. Gives a note of it."""
    refuse_escape(folder / RECEIPTS / _KEPT)
    place = move_aside(source or folder, paths, folder / RECEIPTS / _KEPT)
    return f"What was added or changed in {folder.name}/ is moved to {place}: {listed(paths, 5)}."


def is_litter(path: str) -> bool:
    return not _CACHES.isdisjoint(path.split("/"))


def _discard(
    draft: Path, folder: Path, ours: set[Fingerprint], tell: Callable[[str], None]
) -> None:
    """Its `old` has what was replaced. If saving from that fails, the next delivery tries again."""
    old = draft / "old"
    is_real = old.is_dir() and not (draft.is_symlink() or old.is_symlink())
    if is_real and (paths := _foreign(old, ours)):
        tell(keep(folder, paths, old))
    remove(draft)


def _written_before(folder: Path, owner: str, receipt: _Receipt) -> set[Fingerprint]:
    try:
        stored = zlib.decompress((folder / RECEIPTS / f"{owner}.files").read_bytes())
        return set(map(str, json.loads(stored)["files"]))
    except (FileNotFoundError, zlib.error, ValueError, KeyError, TypeError):
        pass
    # The first release kept no contents. Its stamp can only vouch for an entry as a whole.
    intact = [name for name, stamp in receipt.stamps.items() if _stamp(folder / name) == stamp]
    paths = (f"{name}/{path}".rstrip("/") for name in intact for path in _stamped(folder / name))
    return set(filter(None, (fingerprint_on_disk(folder, path) for path in paths)))


def _write_contents(folder: Path, owner: str, files: set[Fingerprint]) -> None:
    stored = encode(_Contents(tuple(sorted(files))))
    write_atomically(folder / RECEIPTS / f"{owner}.files", zlib.compress(stored, 1))


def _write_linked(content: Tree, root: Path, written: Written, depth: int) -> None:
    if depth == 0:
        content.write_to(root, written)
        return
    folders = content.folders()
    content.edit(dict.fromkeys(folders)).write_to(root)
    for name, folder in folders.items():
        _write_linked(folder, root / name, written, depth - 1)


def _stamp(entry: Path) -> str:
    if not os.path.lexists(entry):
        return ""
    digest = hashlib.sha256()
    for path in _stamped(entry):
        found = os.lstat(f"{entry}/{path}" if path else entry)
        digest.update(repr((path, found.st_mode, found.st_size, found.st_mtime_ns)).encode())
    return digest.hexdigest()


def _stamped(entry: Path) -> list[str]:
    """The paths in a folder; "" stands for a file or a link itself."""
    if entry.is_symlink() or not entry.is_dir():
        return [""]
    return sorted(path for path in walk(entry) if not is_litter(path))


def _read_receipt(folder: Path, owner: str) -> _Receipt | None:
    """None also for one that names anything but the folder's own entries: we wrote none such."""
    try:
        receipt = typed(_Receipt, json.loads((folder / RECEIPTS / f"{owner}.json").read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    is_sound = all(
        is_storable(name) and "\0" not in name and name.lower() != RECEIPTS
        for name in receipt.stamps
    )
    return receipt if is_sound else None


def _write_receipt(folder: Path, owner: str, receipt: _Receipt) -> None:
    write_atomically(folder / RECEIPTS / f"{owner}.json", readable(receipt))


def fingerprint(path: str, digest: str) -> Fingerprint:
    return f"{digest} {path}"


def fingerprint_on_disk(root: Path, path: str) -> Fingerprint | None:
    """None for what can't be read, or is neither a file nor a link."""
    try:
        found = read_file(root / path)
    except PermissionError:
        return None
    return fingerprint(path, digest_of(found[1])) if found else None


def _foreign(root: Path, ours: Collection[Fingerprint]) -> list[str]:
    """What `root` holds besides `ours`. A folder that we never wrote counts as one thing."""
    paths = {each.partition(" ")[2] for each in ours}
    folders = {path.rpartition("/")[0] for path in paths}
    folders |= {str(parent) for folder in folders for parent in Path(folder).parents}

    def search(prefix: str) -> Iterator[str]:
        for entry in sorted((root / prefix).iterdir()):
            path, is_folder = prefix + entry.name, stat.S_ISDIR(entry.lstat().st_mode)
            if is_folder and path in folders:
                if not os.access(entry, os.R_OK | os.W_OK | os.X_OK):
                    entry.chmod(stat.S_IRWXU)
                yield from search(f"{path}/")
            elif path in paths and fingerprint_on_disk(root, path) in ours:
                continue
            elif not _is_remade(entry, is_folder):
                yield path

    return list(search(""))


def move_aside(root: Path, paths: Collection[str], shelf: Path) -> Path:
    """Into a new folder of `shelf`, which is named for this moment."""
    shelf.mkdir(parents=True, exist_ok=True)
    place = Path(mkdtemp(prefix=datetime.now(UTC).strftime("%Y-%m-%d-%H%M%S-"), dir=shelf))
    for path in paths:
        (place / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).rename(place / path)
    return place


def _is_remade(entry: Path, is_folder: bool) -> bool:
    """Finder and a run of the tests leave these, and make them again."""
    if not is_folder:
        return entry.name == ".DS_Store"
    if entry.name == "__pycache__":
        return all(file.suffix == ".pyc" for file in entry.iterdir())
    made = {"v", "README.md", "CACHEDIR.TAG", ".gitignore"}
    return entry.name == ".pytest_cache" and all(file.name in made for file in entry.iterdir())
