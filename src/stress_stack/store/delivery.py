"""Writing trees into folders that users read. Only what we wrote is ever replaced."""

import hashlib
import json
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.store.atomic import remove, write_atomically
from stress_stack.store.store import ignore_in_git
from stress_stack.store.trees import Tree, Written, walk
from stress_stack.store.values import readable, typed

RECEIPTS = ".stress-stack"
_DRAFT = "draft-"
# Running a delivered project's tests leaves these, and changes nothing that matters.
_LITTER = frozenset({"__pycache__", ".pytest_cache", ".DS_Store"})


@dataclass(frozen=True)
class _Receipt:
    key: str
    stamps: dict[str, str]
    """For each entry that was written, a digest of its files' names, sizes and times."""
    format_version: int = 1


def check_claim(folder: Path) -> None:
    """Refuse a folder that holds anything, unless we made it."""
    if (folder / RECEIPTS).is_dir() or not os.path.lexists(folder):
        return
    if not folder.is_dir() or any(folder.iterdir()):
        raise InputError(
            f"{folder} exists, and stress-stack did not write it.",
            "Move it away, or name another folder with `output` in the spec or with --output.",
        )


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


def deliver(folder: Path, owner: str, key: str, content: Tree, linked: bool = False) -> None:
    """Put the top-level entries of `content` in place of those that `owner` wrote before.

    `linked`: equal files at one path in several second-level folders are hard links to one.
    """
    claim(folder)
    previous = _read_receipt(folder, owner)
    ours = set(previous.stamps) if previous else set()
    for leftover in (folder / RECEIPTS).glob(f"{_DRAFT}{owner}-*"):
        remove(leftover)
    draft = folder / RECEIPTS / f"{_DRAFT}{owner}-{secrets.token_hex(4)}"
    try:
        new, old = draft / "new", draft / "old"
        if linked:
            _write_linked(content, new, {}, 2)
        else:
            content.write_to(new)
        old.mkdir()
        names = {entry.name for entry in new.iterdir()}
        for name in sorted(names - ours):
            if os.path.lexists(folder / name):
                raise InputError(
                    f"{folder / name} exists, and stress-stack did not write it.", "Move it away."
                )
        # Claimed first, so that a run which dies in the next loop can be repeated.
        _write_receipt(folder, owner, _Receipt("", dict.fromkeys(names | ours, "")))
        for name in sorted(names | ours):
            # Moved, since deleting takes long enough for a kill to leave half of it.
            if os.path.lexists(folder / name):
                (folder / name).rename(old / name)
            if name in names:
                (new / name).rename(folder / name)
    finally:
        remove(draft)
    _write_receipt(folder, owner, _Receipt(key, {n: _stamp(folder / n) for n in sorted(names)}))


def is_litter(path: str) -> bool:
    return not _LITTER.isdisjoint(path.split("/"))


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
    for path in sorted(walk(entry)) if entry.is_dir() else [""]:
        if not is_litter(path):
            found = os.lstat(f"{entry}/{path}" if path else entry)
            digest.update(repr((path, found.st_mode, found.st_size, found.st_mtime_ns)).encode())
    return digest.hexdigest()


def _read_receipt(folder: Path, owner: str) -> _Receipt | None:
    try:
        return typed(_Receipt, json.loads((folder / RECEIPTS / f"{owner}.json").read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def _write_receipt(folder: Path, owner: str, receipt: _Receipt) -> None:
    write_atomically(folder / RECEIPTS / f"{owner}.json", readable(receipt))
