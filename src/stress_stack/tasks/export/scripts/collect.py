"""Writes the difference between the task's input and /testbed, whatever became of its .git.

Usage, as root: python3 -I -S collect.py INPUT_REPOSITORY PATCH [FOLDER/ENTRY]...
A new file that .gitignore names counts only if the solver has added it to git.
A new folder with an entry that fits one of the globs is a tool's output, and never counts.
The patch starts with a line for each file or folder that was left out, which git passes over.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

TREE = Path("/testbed")


def main(repository: str, patch: Path, made: Sequence[str] = ()) -> None:
    def git(index: Path, *arguments: str, stdin: bytes = b"", check: bool = True) -> bytes:
        # No HOME: it is the solver's, and so is the configuration in it.
        variables = {"PATH": os.environ["PATH"], "GIT_INDEX_FILE": str(index)}
        command = ["git", f"--git-dir={repository}", f"--work-tree={TREE}", *arguments]
        return subprocess.run(
            command, cwd=TREE, env=variables, input=stdin, stdout=subprocess.PIPE, check=check
        ).stdout

    with tempfile.TemporaryDirectory() as scratch:
        index, theirs = Path(scratch, "index"), TREE / ".git/index"
        wanted = given = git(index, "ls-tree", "-rz", "--name-only", "HEAD")
        wanted += git(index, "ls-files", "-z", "--others", "--exclude-standard")
        if theirs.is_file():
            wanted += git(theirs, "ls-files", "-z", check=False)
        present = _files()
        paths = _without_made(present, given.split(b"\0"), made) & set(wanted.split(b"\0"))
        listing = b"".join(path + b"\0" for path in sorted(paths))
        git(index, "update-index", "--add", "--remove", "-z", "--stdin", stdin=listing)
        whole = ("--patch", "--binary", "--full-index", "--no-renames")
        difference = git(index, "diff-index", "--cached", *whole, "HEAD")
    patch.parent.mkdir(exist_ok=True)
    names = (name.replace(b"\n", b" ") for name in _outermost(present - paths, paths))
    patch.write_bytes(b"".join(b"Left out: %s\n" % name for name in names) + difference)


def _outermost(paths: set[bytes], kept: set[bytes]) -> list[bytes]:
    """`paths`, with a folder in place of its files where it holds none of `kept`."""
    taken = {b"/".join(p.split(b"/")[:depth]) for p in kept for depth in range(p.count(b"/") + 1)}
    found = set()
    for path in paths:
        while (folder := path.rpartition(b"/")[0]) and folder not in taken:
            path = folder
        found.add(path)
    return sorted(found)


def _without_made(paths: set[bytes], given: list[bytes], made: Sequence[str]) -> set[bytes]:
    folders = set()
    for path in paths.difference(given):
        names = os.fsdecode(path).split("/")
        for depth in range(1, len(names)):
            if any(fnmatchcase("/".join(names[depth - 1 : depth + 1]), glob) for glob in made):
                folders.add(os.fsencode("/".join(names[:depth]) + "/"))
                break
    new = tuple(folder for folder in folders if not any(p.startswith(folder) for p in given))
    return {path for path in paths if not path.startswith(new)}


def _files() -> set[bytes]:
    kinds = ("(", "-type", "f", "-o", "-type", "l", ")")
    command = ["find", str(TREE), "-iname", ".git", "-prune", "-o", *kinds, "-printf", r"%P\0"]
    return set(subprocess.check_output(command).split(b"\0")) - {b""}


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
