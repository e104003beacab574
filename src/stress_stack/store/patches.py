"""Differences between stored trees, in git's patch format."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import PatchError
from stress_stack.domain.files import Digest, outermost
from stress_stack.store.git import WITHOUT_CONFIG, GitError, git
from stress_stack.store.objects import Objects
from stress_stack.store.patch_repair import repairs
from stress_stack.store.trees import Tree, walk

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_ISOLATED = {**WITHOUT_CONFIG, "GIT_DIR": ".", "GIT_ATTR_NOSYSTEM": "1"}
_NO_USER_RULES = (
    "-c",
    f"core.attributesFile={os.devnull}",
    "-c",
    f"core.excludesFile={os.devnull}",
)


@dataclass(frozen=True)
class ChangedLines:
    removed: frozenset[int]
    """Numbered as in the old file."""
    added: frozenset[int]
    """Numbered as in the new one."""


def diff(before: Tree, after: Tree) -> bytes:
    whole = ("--patch", "--binary", "--full-index", "--no-renames")
    with _reading(before, after):
        return _git(before.objects, "diff-tree", "-r", *whole, before.digest, after.digest)


def changed_lines(before: Tree, after: Tree, path: str) -> ChangedLines:
    objects = before.objects
    old, new = (t.entries[path].digest if path in t else objects.put(b"") for t in (before, after))
    removed: set[int] = set()
    added: set[int] = set()
    with _reading(before, after):
        hunks = _git(objects, "diff", "--text", "--histogram", "-U0", old, new)
    for hunk in _HUNK.finditer(hunks):
        start, count, new_start, new_count = (int(number or 1) for number in hunk.groups())
        removed.update(range(start, start + count))
        added.update(range(new_start, new_start + new_count))
    return ChangedLines(frozenset(removed), frozenset(added))


def apply_patch(tree: Tree, patch: bytes) -> Tree:
    """Only the store is written to, so no path in a patch can reach a file."""
    complaints = []
    with tempfile.TemporaryDirectory() as scratch, _reading(tree):
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        _git(tree.objects, "read-tree", tree.digest, more=index)
        for reading, options in repairs(patch, lambda: _crlf_paths(tree.objects, index)):
            try:
                command = ("apply", "--cached", "--whitespace=nowarn", *options)
                _git(tree.objects, *command, stdin=reading, more=index)
            except GitError as error:
                complaints.append(error.cause)
                continue
            _refuse_submodules(tree.objects, index)
            digest = _git(tree.objects, "write-tree", more=index).decode().strip()
            return Tree(tree.objects, Digest(digest))
    complaint = complaints[0]
    _read_through(tree)
    if re.search("invalid path|outside", complaint):
        raise PatchError(f"the patch leaves the tree: {complaint}")
    if re.search("No valid patches|corrupt|lacks filename|without header|unrecognized", complaint):
        raise PatchError(f"the patch is malformed: {complaint}")
    if absent := re.fullmatch(r"(.*): does not exist in index", complaint):
        complaint = f"the tree has no {absent[1]}; paths must start at its root, as in `git diff`"
    raise PatchError(f"the patch does not apply: {complaint}")


def read_checkout(start: Tree, root: Path, litter: Iterable[str] = ()) -> Tree:
    """A folder that began as `start`, less the new files that `litter` or a .gitignore names."""
    others = ["ls-files", "-z", "--others", "--exclude-per-directory=.gitignore"]
    others += [f"--exclude={pattern}" for pattern in litter]
    places = {"GIT_DIR": str(start.objects.git_dir.resolve()), "GIT_WORK_TREE": "."}
    listing = git(root, *others, variables={**WITHOUT_CONFIG, **places})
    wanted = {os.fsdecode(path) for path in listing.split(b"\0")} | start.entries.keys()
    return Tree.read_from(start.objects, root, (path for path in walk(root) if path in wanted))


def left_out(checkout: Tree, root: Path) -> list[str]:
    """What `read_checkout` passed over, with a folder in place of its files where that is all."""
    return outermost(
        {path for path in walk(root) if path not in checkout.entries}, checkout.entries
    )


@contextmanager
def _reading(*trees: Tree) -> Iterator[None]:
    try:
        yield
    except GitError:
        for tree in trees:
            _read_through(tree)
        raise


def _read_through(tree: Tree) -> None:
    """git has many words for a damaged object. This raises ours, which has the store mended."""
    if (tree.objects.git_dir / "objects/info/alternates").exists():
        return  # it borrows a user's objects, which only git can read
    for entry in tree.entries.values():
        tree.objects.get(entry.digest)


def _crlf_paths(objects: Objects, index: dict[str, str]) -> set[bytes]:
    entries = _git(objects, "ls-files", "-z", "--eol", more=index).split(b"\0")
    return {entry.partition(b"\t")[2] for entry in entries if entry.startswith(b"i/crlf ")}


def _refuse_submodules(objects: Objects, index: dict[str, str]) -> None:
    for entry in _git(objects, "ls-files", "-z", "--stage", more=index).split(b"\0"):
        if entry.startswith(b"160000 "):
            path = os.fsdecode(entry.partition(b"\t")[2])
            raise PatchError(f"the patch does not apply: it adds a submodule, {path}")


def _git(
    objects: Objects, *arguments: str, stdin: bytes = b"", more: dict[str, str] | None = None
) -> bytes:
    variables = {**_ISOLATED, **(more or {})}
    bare = ("--bare", *_NO_USER_RULES)
    return git(objects.git_dir, *bare, *arguments, stdin=stdin, variables=variables)
