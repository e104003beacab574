"""The collector: writes the diff between the task's input and /testbed, even with no .git.

Usage, as root: python3 -I -S FOLDER_OF_THIS_FILE INPUT_REPOSITORY PATCH [FOLDER/ENTRY]...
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
from pathlib import Path

from stress_stack.runners import verdict

TREE = Path("/testbed")


def main(repository: str, patch: Path, made: Sequence[str] = ()) -> None:
    def git(index: Path, *arguments: str, stdin: bytes = b"", check: bool = True) -> bytes:
        # HOME is left out, because the git configuration in it is the solver's.
        variables = {"PATH": os.environ["PATH"], "GIT_INDEX_FILE": str(index)}
        command = ["git", f"--git-dir={repository}", f"--work-tree={TREE}", *arguments]
        return subprocess.run(
            command, cwd=TREE, env=variables, input=stdin, stdout=subprocess.PIPE, check=check
        ).stdout

    with tempfile.TemporaryDirectory() as scratch:
        index, theirs = Path(scratch, "index"), TREE / ".git/index"
        given = _paths(git(index, "ls-tree", "-rz", "--name-only", "HEAD"))
        wanted = given | _paths(git(index, "ls-files", "-z", "--others", "--exclude-standard"))
        if theirs.is_file():
            wanted |= _paths(git(theirs, "ls-files", "-z", check=False))
        present = _present()
        skipped = tuple(f"{folder}/" for folder in verdict.made_folders(present, given, made))
        kept = {path for path in present & wanted if not path.startswith(skipped)}
        listing = b"".join(os.fsencode(path) + b"\0" for path in sorted(kept))
        git(index, "update-index", "--add", "--remove", "-z", "--stdin", stdin=listing)
        whole = ("--patch", "--binary", "--full-index", "--no-renames")
        difference = git(index, "diff-index", "--cached", *whole, "HEAD")
    patch.parent.mkdir(exist_ok=True)
    patch.write_bytes(verdict.left_out_lines(_outermost(present - kept, kept)) + difference)


def _outermost(paths: set[str], kept: set[str]) -> list[str]:
    """`paths`, with a folder in place of its files where it holds none of `kept`."""
    taken, found = verdict.folders_of(kept), set()
    for path in paths:
        while (folder := path.rpartition("/")[0]) and folder not in taken:
            path = folder
        found.add(path)
    return sorted(found)


def _present() -> set[str]:
    kinds = ("(", "-type", "f", "-o", "-type", "l", ")")
    command = ["find", str(TREE), "-iname", ".git", "-prune", "-o", *kinds, "-printf", r"%P\0"]
    return _paths(subprocess.check_output(command))


def _paths(listing: bytes) -> set[str]:
    return set(os.fsdecode(listing).split("\0")) - {""}


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
