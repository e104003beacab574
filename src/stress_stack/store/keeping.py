"""Saving a user's files from a folder that is about to be deleted."""

import os
import stat
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp

from stress_stack.store.objects import digest_of
from stress_stack.store.trees import read_file

type Fingerprint = str
"""A file's blob id and its path, with a space between."""


def fingerprint(path: str, digest: str) -> Fingerprint:
    return f"{digest} {path}"


def fingerprint_on_disk(root: Path, path: str) -> Fingerprint | None:
    """None for what can't be read, or is neither a file nor a link."""
    try:
        found = read_file(root / path)
    except PermissionError:
        return None
    return fingerprint(path, digest_of(found[1])) if found else None


def foreign(root: Path, ours: Collection[Fingerprint]) -> list[str]:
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
