"""The files on both sides of a patch or a git range. The repository is only read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError, PatchError
from stress_stack.domain.files import Digest
from stress_stack.domain.prose import quote
from stress_stack.store.git import WITHOUT_CONFIG, GitError, git, git_line
from stress_stack.store.objects import Objects
from stress_stack.store.patches import apply_patch
from stress_stack.store.repository import Repository
from stress_stack.store.trees import Tree

_REGULAR = b"100"


@dataclass(frozen=True)
class FileChange:
    """A side is None if there is no such file. Only code is read; any other file is empty."""

    path: str
    before: bytes | None
    after: bytes | None


@dataclass(frozen=True)
class DiffReader:
    repository: Repository
    suffixes: tuple[str, ...]

    def of_range(self, text: str) -> list[FileChange]:
        """As for `git diff`: A..B, A...B, or one commit against the working tree."""
        root = self.repository.root
        old, dots, new = text.partition("..." if "..." in text else "..")
        start = self._commit(old, text)
        if not dots:
            if self.repository.is_bare:
                raise InputError("A bare repository has no working tree.", "Give a range, A..B.")
            plain = ("--patch", "--binary", "--no-ext-diff", "--no-textconv", "--ignore-submodules")
            return self.of_patch(git(root, "diff-index", *plain, start, "--"), start)
        end = self._commit(new, text)
        if dots == "...":
            start = git_line(root, "merge-base", start, end) or start
        return self._between(root, start, end)

    def of_patch(self, patch: bytes, commit: str) -> list[FileChange]:
        """The changes of a patch that applies to `commit`, or that `commit` already holds."""
        if not patch.strip():
            return []
        if not git_line(self.repository.root, "rev-parse", "--verify", f"{commit}^{{tree}}"):
            raise InputError(f"The repository lacks {commit[:12]}.", "Run `stress-stack index`.")
        with self._scratch() as scratch:
            tree = _without_submodules(scratch, commit)
            try:
                after = apply_patch(Tree(Objects(scratch), Digest(tree)), patch)
            except PatchError as error:
                if before := _undone(scratch, tree, patch):
                    return self._between(scratch, before, tree)
                raise PatchError(
                    f"On {commit[:12]}, {error.cause}.",
                    "Give a diff from or to that commit, or a git range.",
                ) from None
            return self._between(scratch, tree, after.digest)

    def _commit(self, name: str, text: str) -> str:
        verify = ("rev-parse", "--verify", "--quiet", "--end-of-options")
        if commit := git_line(self.repository.root, *verify, f"{name or 'HEAD'}^{{commit}}"):
            return commit
        raise InputError(
            f"{quote(text)} is neither a patch file nor a git range.",
            "Give a file, - for standard input, or a range such as main..HEAD.",
        )

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """A repository that reads the user's objects, and keeps what is written to itself."""
        ask = ("rev-parse", "--show-object-format", "--path-format=absolute", "--git-path")
        hashing, _, objects = git(self.repository.root, *ask, "objects").partition(b"\n")
        with tempfile.TemporaryDirectory() as folder:
            start = ("init", "--quiet", "--bare", "--template=")
            git(Path(folder), *start, f"--object-format={hashing.decode()}")
            Path(folder, "objects", "info", "alternates").write_bytes(objects)
            yield Path(folder)

    def _between(self, root: Path, before: str, after: str) -> list[FileChange]:
        def side(path: str, mode: bytes, blob: bytes) -> bytes | None:
            if not int(mode, 8):
                return None
            is_code = mode.startswith(_REGULAR) and path.endswith(self.suffixes)
            return git(root, "cat-file", "blob", blob.decode()) if is_code else b""

        fields = git(root, "diff-tree", "-r", "-z", "--no-renames", before, after).split(b"\0")
        changes = []
        for entry, name in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old, new, _ = entry.lstrip(b":").split()
            path = os.fsdecode(name)
            changes.append(FileChange(path, side(path, old_mode, old), side(path, new_mode, new)))
        return changes


def _without_submodules(scratch: Path, commit: str) -> str:
    """The commit's tree without its submodules, since `apply_patch` takes no tree that has any."""
    entries = git(scratch, "ls-tree", "-r", "-z", commit).split(b"\0")
    kept = b"".join(entry + b"\0" for entry in entries if entry.split()[1:2] == [b"blob"])
    git(scratch, "update-index", "-z", "--index-info", stdin=kept, variables=WITHOUT_CONFIG)
    return git(scratch, "write-tree", "--missing-ok").decode().strip()


def _undone(scratch: Path, tree: str, patch: bytes) -> str | None:
    try:
        git(scratch, "read-tree", tree, variables=WITHOUT_CONFIG)
        git(scratch, "apply", "--cached", "--reverse", stdin=patch, variables=WITHOUT_CONFIG)
        return git_line(scratch, "write-tree")
    except GitError:
        return None
