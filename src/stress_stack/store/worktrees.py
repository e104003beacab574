"""git operations on a working tree: snapshots, linked worktrees and disposable copies.

Nothing here touches the user's index. Every `root` is the top folder of a working tree.
"""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.store.atomic import remove, write_atomically
from stress_stack.store.git import GitError, git, git_line
from stress_stack.store.store import WORKSPACE

# git's modes for the entries of a tree.
ABSENT = "000000"
FILE = "100644"
LINK = "120000"
SUBMODULE = "160000"

_RAW_DIFF = ("--raw", "-z", "--no-renames", "--ignore-submodules=none")
# A user's config can tell git to overlook edits for speed. A snapshot must see them all.
_NOTICE_EVERY_EDIT = (
    *("-c", "core.ignoreStat=false", "-c", "core.trustctime=true"),
    *("-c", "core.checkStat=default", "-c", "core.splitIndex=false"),
)
_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "stress-stack"), ("EMAIL", "stress-stack@localhost"))
}


# The repository behind a working tree


def git_path(root: Path, name: str) -> Path:
    """Where git keeps `name`: in this worktree's own git folder, or in the common one."""
    return root / os.fsdecode(git(root, "rev-parse", "--git-path", name)).rstrip("\n")


def common_git_folder(root: Path) -> Path:
    """The git folder that all of a repository's worktrees share."""
    found = git(root, "rev-parse", "--path-format=absolute", "--git-common-dir")
    return Path(os.fsdecode(found).rstrip("\n"))


def main_checkout(root: Path) -> Path | None:
    """The main working tree. None if `root` is that itself, or if the repository is bare."""
    first = (git_line(root, "worktree", "list", "--porcelain") or "").split("\n\n")[0].split("\n")
    main = Path(first[0].removeprefix("worktree "))
    return main if "bare" not in first and (main / ".git").exists() and main != root else None


def branch_of(root: Path) -> str | None:
    """The branch that is checked out, or None if HEAD is detached."""
    ref = git_line(root, "symbolic-ref", "--quiet", "HEAD")
    return ref and ref.removeprefix("refs/heads/")


def rev_parse(root: Path, name: str) -> str | None:
    """The id of the object that `name` names, if there is one."""
    return git_line(root, "rev-parse", "--verify", "--quiet", "--end-of-options", name)


def is_ancestor(root: Path, ancestor: str, commit: str) -> bool:
    asked = ("merge-base", "--is-ancestor", ancestor, commit)
    return ancestor == commit or git_line(root, *asked) is not None


def ignored_in(
    folder: Path, paths: Iterable[str], variables: Mapping[str, str] | None = None
) -> set[str]:
    """The `paths` that git would ignore. They need not exist, but none may lie beyond a link."""
    asked = b"".join(os.fsencode(f"./{path}\0") for path in paths)
    command = ("check-ignore", "--no-index", "--stdin", "-z")
    try:
        answer = git(folder, *command, stdin=asked, variables=variables)
    except GitError:  # check-ignore fails when it matches nothing.
        return set()
    return {path.removeprefix("./") for path in os.fsdecode(answer).split("\0")[:-1]}


# Snapshots


@dataclass(frozen=True)
class Difference:
    """How one path differs between two trees."""

    path: str
    old_mode: str
    new_mode: str
    same_content: bool

    @property
    def verb(self) -> str:
        if ABSENT in (self.old_mode, self.new_mode):
            return "added" if self.old_mode == ABSENT else "deleted"
        return "given another mode" if self.same_content else "changed"


def snapshot(root: Path) -> str:
    """The id of the tree that committing everything would give. It is stored in the repository."""
    with tempfile.TemporaryDirectory(prefix="stress-stack-index-") as folder:
        index = _ScratchIndex(root, {"GIT_INDEX_FILE": str(Path(folder, "index"))})
        _copy_index(root, Path(folder))
        try:
            index.add_all()
            return index.git("write-tree").decode().strip()
        except GitError as error:
            raise InputError(f"git can't read all of {root}: {error.cause}") from None


def tree_of(root: Path, commit: str) -> str:
    return git(root, "rev-parse", f"{commit}^{{tree}}").decode().strip()


def files_at(root: Path, commit: str) -> list[str]:
    return os.fsdecode(git(root, "ls-tree", "-rz", "--name-only", commit)).split("\0")[:-1]


def read_at(root: Path, tree: str, path: str) -> bytes | None:
    """A file's content. A link is followed as long as it stays inside the tree."""
    request = os.fsencode(f"{tree}:{path}\n")
    answer = git(root, "cat-file", "--batch", "--follow-symlinks", stdin=request)
    header, _, content = answer.partition(b"\n")
    return content[:-1] if header.split()[-2:-1] == [b"blob"] and content else None


def differences(root: Path, old: str, new: str | None) -> list[Difference]:
    """Compares `old` with `new`, or with the index. A rename is a deletion and an addition."""
    command = ("diff-tree", "-r") if new else ("diff-index", "--cached")
    listing = git(root, *command, *_RAW_DIFF, old, *([new] if new else []), "--")
    fields = os.fsdecode(listing).split("\0")
    rows = ((row[1:].split(), path) for row, path in zip(fields[::2], fields[1::2], strict=False))
    return [Difference(path, row[0], row[1], row[2] == row[3]) for row, path in rows]


def commit_tree(root: Path, tree: str, message: str, parent: str | None) -> str:
    """Makes a commit on no branch. It works even if the user has set no git identity."""
    arguments = ("--no-gpg-sign", *(("-p", parent) if parent else ()), "-m", message, tree)
    return git(root, "commit-tree", *arguments, variables=_IDENTITY).decode().strip()


@dataclass(frozen=True)
class ChangeTracker:
    """Takes snapshots of `folder` into a bare repository of its own, at `repository`.

    Unlike `snapshot`, it works in a folder that git does not keep, writes nothing into the user's
    repository, and does not read that repository's config, which the watched program could edit.
    """

    folder: Path
    repository: Path

    def create(self, original: Path | None, ignored: Iterable[str] = ()) -> None:
        """`original` is the git checkout that `folder` is or was copied from, if there is one.

        Files that match the gitignore patterns in `ignored` never count as changes.
        """
        (self.repository / "info").mkdir(parents=True)
        _init_borrowing(self.repository, original, bare=True)
        excluded = b""
        if original:
            _copy_index(original, self.repository)
            with suppress(OSError):
                excluded = git_path(original, "info/exclude").read_bytes()
        patterns = (excluded, *map(os.fsencode, (f"{WORKSPACE}/", *ignored)))
        (self.repository / "info/exclude").write_bytes(b"\n".join(patterns) + b"\n")

    def snapshot(self) -> str:
        """Leaves out files that can't be read. Raises GitError if the folder is gone."""
        # git fails for a file that it can't read, but only after it has added the rest.
        with suppress(GitError):
            self._index.add_all("--ignore-errors")
        if not self.folder.is_dir():
            raise GitError(f"{self.folder} is gone")
        return self._index.git("write-tree", "--missing-ok").decode().strip()

    def changes_since(self, earlier: str) -> tuple[tuple[str, ...], bytes]:
        """The paths that differ from an earlier snapshot, and the patch for them."""
        compare = ("diff-tree", "-r", "--no-renames", earlier, self.snapshot())
        names = os.fsdecode(self._index.git(*compare, "--name-only", "-z")).split("\0")
        return tuple(filter(None, names)), self._index.git(*compare, "--patch", "--binary")

    @property
    def _index(self) -> "_ScratchIndex":
        variables = {"GIT_DIR": str(self.repository), "GIT_WORK_TREE": str(self.folder)}
        return _ScratchIndex(self.folder, variables)


@dataclass(frozen=True)
class _ScratchIndex:
    """An index of our own for the files in `root`. `variables` point git at it."""

    root: Path
    variables: Mapping[str, str]

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git(
            self.root, *_NOTICE_EVERY_EDIT, *arguments, stdin=stdin, variables=self.variables
        )

    def add_all(self, *options: str) -> None:
        # An index can mark files that git should not look at, so those marks are cleared first.
        # A sparse checkout marks the files that it leaves out, and they must not count as deleted.
        entries = [(line[:1], line[2:]) for line in self.git("ls-files", "-v", "-z").split(b"\0")]
        marked = [path for mark, path in entries if mark in (b"h", b"s", b"S")]
        is_sparse = bool(marked) and self._is_sparse()
        hidden = b"".join(
            path + b"\0"
            for path in marked
            if not is_sparse or os.path.lexists(self.root / os.fsdecode(path))
        )
        for flag in ("--no-assume-unchanged", "--no-skip-worktree") if hidden else ():
            self.git("update-index", flag, "-z", "--stdin", stdin=hidden)
        self.git("add", "--all", *options, *(["--sparse"] if is_sparse else []))

    def _is_sparse(self) -> bool:
        asked = ("config", "--bool", "--default=false", "core.sparseCheckout")
        return self.git(*asked).strip() == b"true"


def _copy_index(root: Path, folder: Path) -> None:
    """With the user's index and its timestamps, git reads only the files that have changed."""
    index = git_path(root, "index")
    for source in filter(Path.is_file, (index, *index.parent.glob("sharedindex.*"))):
        shutil.copy2(source, folder / ("index" if source == index else source.name))


# Linked worktrees


def add_worktree(root: Path, folder: Path, revision: str, *options: str) -> None:
    git(root, "worktree", "add", "--quiet", *options, str(folder), revision)


def remove_worktree(root: Path, folder: Path) -> None:
    """Removes it even if it is locked or has changes. Any other folder is left alone."""
    git_line(root, "worktree", "remove", "--force", "--force", str(folder))


@contextmanager
def temporary_worktree(
    root: Path,
    commit: str,
    *,
    prefix: str,
    branch: str | None = None,
    parent: Path | None = None,
    record: Path | None = None,
) -> Iterator[Path]:
    """A worktree at `commit`, inside a new folder in `parent` whose name starts with `prefix`.

    `branch` is created or reset to `commit`; without one, HEAD is detached. The file `record`
    holds the worktree's path meanwhile, so that the next call removes what a killed process left.
    """
    if record and record.exists():
        left = Path(os.fsdecode(record.read_bytes()))
        if left.parent.name.startswith(prefix):
            _discard_worktree(root, left)
        record.unlink()
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve() / root.name
    try:
        if record:
            write_atomically(record, bytes(folder))
        add_worktree(root, folder, commit, *(("-B", branch) if branch else ("--detach",)))
        yield folder
    finally:
        _discard_worktree(root, folder)
        if record:
            record.unlink(missing_ok=True)


def _discard_worktree(root: Path, folder: Path) -> None:
    # The files go first, because git refuses to remove a worktree whose .git file was damaged.
    remove(folder.parent)
    remove_worktree(root, folder)


# Disposable copies


def copy_checkout(root: Path, target: Path, also: Iterable[str] = (), *, has_git: bool) -> None:
    """Copies the files as they stand. Ignored ones are left out, apart from those in `also`.

    Unlike a linked worktree, the copy has a repository of its own and no remote, so no git command
    that is run in it can change the original.
    """
    target.mkdir(parents=True)
    listed = _unignored_files(root) if has_git else _all_files(root)
    for path in dict.fromkeys((*listed, *also)):
        _copy_entry(root, target, path)
    if has_git:
        _copy_history(root, target)


def _unignored_files(root: Path) -> Iterator[str]:
    listing = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for path in filter(None, os.fsdecode(listing).split("\0")):
        inner = root / path
        if not inner.is_symlink() and inner.is_dir() and (inner / ".git").exists():
            yield from (f"{path.rstrip('/')}/{name}" for name in _unignored_files(inner))
        else:
            yield path


def _all_files(root: Path) -> Iterator[str]:
    for parent, folders, names in root.walk():
        folders[:] = [name for name in folders if name not in (WORKSPACE, ".git")]
        yield from (str((parent / name).relative_to(root)) for name in names)


def _copy_entry(root: Path, target: Path, path: str) -> None:
    source, copy = root / path, target / path
    # The index may still list files under a folder that has since become a link.
    if os.path.realpath(source.parent) != str(source.parent) or not os.path.lexists(source):
        return
    copy.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        link = source.readlink()
        destination = Path(os.path.realpath(source))
        # Kept as it is, an absolute link into the checkout would let an edit reach the original.
        if link.is_absolute() and destination.is_relative_to(root):
            link = target / destination.relative_to(root)
        copy.symlink_to(link)
    elif source.is_file():
        shutil.copy2(source, copy)
    elif source.is_dir():
        copy.mkdir(exist_ok=True)


def _copy_history(root: Path, target: Path) -> None:
    """Gives `target` the refs, HEAD and staged files of `root`."""
    _init_borrowing(target, root, bare=False)
    (target / ".git/info").mkdir(exist_ok=True)
    for name in ("shallow", "info/exclude"):
        if (source := git_path(root, name)).is_file():
            shutil.copy(source, target / ".git" / name)
    kinds = ("refs/heads", "refs/tags", "refs/remotes")
    refs = git(root, "for-each-ref", "--format=update %(refname) %(objectname)", *kinds)
    git(target, "update-ref", "--stdin", stdin=refs)
    if branch := git_line(root, "symbolic-ref", "--quiet", "HEAD"):
        git(target, "symbolic-ref", "HEAD", branch)
    else:
        git(target, "update-ref", "--no-deref", "HEAD", git_line(root, "rev-parse", "HEAD") or "")
    staged = git(root, "ls-files", "-z", "--stage")
    git(target, "update-index", "-z", "--index-info", stdin=staged)


def _init_borrowing(folder: Path, original: Path | None, *, bare: bool) -> None:
    """Makes an empty repository that can read, but never writes, the objects of `original`."""
    hashes = (original and git_line(original, "rev-parse", "--show-object-format")) or "sha1"
    options = (f"--object-format={hashes}", *(["--bare"] if bare else []))
    git(folder, "init", "--quiet", "--template=", *options)
    if original:
        alternates = (folder if bare else folder / ".git") / "objects/info/alternates"
        alternates.parent.mkdir(parents=True, exist_ok=True)
        alternates.write_bytes(os.fsencode(git_path(original, "objects")))
