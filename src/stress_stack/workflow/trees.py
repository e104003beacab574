"""A checkout as git trees: its files as they stand, and the base that they started from."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from stress_stack.agents.dispatch.checkout import Checkout
from stress_stack.domain.errors import InputError
from stress_stack.spec.loading import SPEC_NAME, LoadedSpec
from stress_stack.spec.nearest import checkout_root
from stress_stack.store.git import GitError, git, git_line

ABSENT = "000000"
FILE = "100644"
LINK = "120000"
SUBMODULE = "160000"
_USUAL_BASES = ("main", "master", "trunk")
_RAW = ("--raw", "-z", "--no-renames", "--ignore-submodules=none")
_WATCHFUL = (
    *("-c", "core.ignoreStat=false", "-c", "core.trustctime=true"),
    *("-c", "core.checkStat=default", "-c", "core.splitIndex=false"),
)
_NOBODY = {"NAME": "stress-stack", "EMAIL": "stress-stack@localhost"}


class NoBaseError(InputError):
    """There is no branch to compare the checkout with."""


@dataclass(frozen=True)
class Base:
    name: str
    """The branch, as its remote knows it."""
    ref: str
    commit: str
    """Its tip, which gives the rules."""
    fork: str
    """Where the change left it."""

    @property
    def label(self) -> str:
        return _short(self.ref)


@dataclass(frozen=True)
class Difference:
    path: str
    old_mode: str
    new_mode: str
    same_content: bool

    @property
    def verb(self) -> str:
        if ABSENT in (self.old_mode, self.new_mode):
            return "added" if self.old_mode == ABSENT else "deleted"
        return "given another mode" if self.same_content else "changed"


def open_checkout(folder: Path) -> Checkout:
    root = checkout_root(folder.resolve())
    if not (root and (git_folder := git_line(root, "rev-parse", "--absolute-git-dir"))):
        raise InputError(f"{folder} is not in a git checkout.", "Run this in one.")
    return Checkout(root, Path(git_folder))


def checkout_for(loaded: LoadedSpec, root: Path | None = None) -> Checkout:
    """The one that holds the spec. `target.repo` comes last, as a change could set it."""
    if root is None and not checkout_root(loaded.folder):
        root = Path.cwd() if loaded.spec.target.repo == "." else Checkout.of(loaded).root
    return open_checkout(root or loaded.folder)


def spec_path(loaded: LoadedSpec) -> str | None:
    """From its checkout's root, and so in any worktree; None if it is in no checkout."""
    file, root = loaded.file or loaded.folder / SPEC_NAME, checkout_root(loaded.folder)
    return file.relative_to(root).as_posix() if root else None


def git_place(root: Path, name: str) -> Path:
    """In git's own folder for this worktree."""
    return root / os.fsdecode(git(root, "rev-parse", "--git-path", name)).rstrip("\n")


def common_folder(root: Path) -> Path:
    """git's own, which all of a repository's worktrees share."""
    found = git(root, "rev-parse", "--path-format=absolute", "--git-common-dir")
    return Path(os.fsdecode(found).rstrip("\n"))


def main_checkout(root: Path) -> Path | None:
    """None if `root` is that itself, or the repository is bare."""
    first = (git_line(root, "worktree", "list", "--porcelain") or "").split("\n\n")[0].split("\n")
    main = Path(first[0].removeprefix("worktree "))
    return main if "bare" not in first and (main / ".git").exists() and main != root else None


def branch_of(root: Path) -> str | None:
    ref = git_line(root, "symbolic-ref", "--quiet", "HEAD")
    return ref and ref.removeprefix("refs/heads/")


def id_of(root: Path, name: str) -> str | None:
    return git_line(root, "rev-parse", "--verify", "--quiet", "--end-of-options", name)


def leads_to(root: Path, ancestor: str, commit: str) -> bool:
    asked = ("merge-base", "--is-ancestor", ancestor, commit)
    return ancestor == commit or git_line(root, *asked) is not None


def find_base(root: Path, name: str | None = None) -> Base:
    """No spec has a say in this: a change could name itself."""
    refs = _candidates(root, name)
    for ref in refs:
        if commit := id_of(root, f"{ref}^{{commit}}"):
            break
    else:
        raise _no_base(root, name, refs[0])
    short = _short(ref)
    # While the base is being merged in, what it brings is no part of the change.
    heads = ("HEAD", "MERGE_HEAD") if git_place(root, "MERGE_HEAD").exists() else ("HEAD",)
    if not (fork := git_line(root, "merge-base", commit, *heads)):
        raise NoBaseError(
            f"HEAD shares no commit with {short}.",
            "If the clone is shallow, run `git fetch --unshallow`. Else name another --base.",
        )
    is_remote = ref.startswith("refs/remotes/")
    return Base(short.partition("/")[2] if is_remote else short, ref, commit, fork)


def _no_base(root: Path, name: str | None, likeliest: str) -> NoBaseError:
    if name:
        cause = f'The repository has no branch or commit "{name}".'
        return NoBaseError(cause, "Fetch it, or name another with --base.")
    if not id_of(root, "HEAD"):
        return NoBaseError("This branch has no commit yet.", "Commit your files first.")
    if not git_line(root, "config", "--get", "remote.origin.url"):
        cause = f"The base branch is not known: there is none of {', '.join(_USUAL_BASES)}."
        return NoBaseError(cause, "Name it with --base.")
    return NoBaseError(
        f"The base branch is not known: there is no {_short(likeliest)}.",
        "Run `git fetch origin` and `git remote set-head origin --auto`, or pass --base.",
    )


def remote_base(root: Path, remote: str, name: str | None) -> Base:
    """As the remote has it, if that is known: a pull request goes there."""
    base = find_base(root, name)
    is_known = id_of(root, f"refs/remotes/{remote}/{base.name}")
    is_local = not base.ref.startswith("refs/remotes/")
    return find_base(root, f"{remote}/{base.name}") if is_known and is_local else base


def _short(ref: str) -> str:
    return ref.removeprefix("refs/heads/").removeprefix("refs/remotes/")


def _candidates(root: Path, name: str | None) -> list[str]:
    """In full, since a tag of the same name would win over a branch."""
    if name:
        return [f"refs/remotes/{name}", f"refs/heads/{name}", f"refs/remotes/origin/{name}", name]
    if target := os.environ.get("GITHUB_BASE_REF"):
        return [f"refs/remotes/origin/{target}", f"refs/heads/{target}"]
    places = ("refs/remotes/origin", "refs/heads")
    usual = [f"{place}/{branch}" for place in places for branch in _USUAL_BASES]
    default = git_line(root, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
    return [default, *usual] if default else usual


def snapshot(root: Path) -> str:
    """The tree that committing everything would give. The user's index is not touched."""
    with tempfile.TemporaryDirectory(prefix="stress-stack-index-") as folder:
        index = Path(folder, "index")
        # With the index and its times, git reads only the files that differ from it.
        if (own := git_place(root, "index")).is_file():
            shutil.copy2(own, index)

        def run(*arguments: str, stdin: bytes = b"") -> bytes:
            variables = {"GIT_INDEX_FILE": str(index)}
            return git(root, *_WATCHFUL, *arguments, stdin=stdin, variables=variables)

        # An index can tell git not to look at a file. In a sparse checkout, the file is absent.
        entries = [(line[:1], line[2:]) for line in run("ls-files", "-v", "-z").split(b"\0")]
        flagged = [path for mark, path in entries if mark in (b"h", b"s", b"S")]
        is_sparse = flagged and git_line(root, "config", "--bool", "core.sparseCheckout") == "true"
        hidden = b"".join(
            path + b"\0"
            for path in flagged
            if not is_sparse or os.path.lexists(root / os.fsdecode(path))
        )
        try:
            for flag in ("--no-assume-unchanged", "--no-skip-worktree") if hidden else ():
                run("update-index", flag, "-z", "--stdin", stdin=hidden)
            run("add", "--all", *(["--sparse"] if is_sparse else []))
            return run("write-tree").decode().strip()
        except GitError as error:
            raise InputError(f"git can't read all of {root}: {error.cause}") from None


def tree_of(root: Path, commit: str) -> str:
    return git(root, "rev-parse", f"{commit}^{{tree}}").decode().strip()


def files_at(root: Path, commit: str) -> list[str]:
    return os.fsdecode(git(root, "ls-tree", "-rz", "--name-only", commit)).split("\0")[:-1]


def ignored_in(
    folder: Path, paths: Iterable[str], variables: Mapping[str, str] | None = None
) -> set[str]:
    """Those that git's ignore rules cover. They need not exist, and none may be beyond a link."""
    asked = b"".join(os.fsencode(f"./{path}\0") for path in paths)
    command = ("check-ignore", "--no-index", "--stdin", "-z")
    try:
        answer = git(folder, *command, stdin=asked, variables=variables)
    except GitError:  # which is how it says that none is
        return set()
    return {path.removeprefix("./") for path in os.fsdecode(answer).split("\0")[:-1]}


def commit_tree(root: Path, tree: str, message: str, parent: str | None) -> str:
    """A commit on no branch. It needs no identity of the user's."""
    who = {f"GIT_{role}_{key}": _NOBODY[key] for role in ("AUTHOR", "COMMITTER") for key in _NOBODY}
    parents = ("-p", parent) if parent else ()
    made = git(root, "commit-tree", "--no-gpg-sign", *parents, "-m", message, tree, variables=who)
    return made.decode().strip()


def differences(root: Path, old: str, new: str | None) -> list[Difference]:
    """A rename is a deletion and an addition. If `new` is None, it is the index."""
    command = (
        ("diff-tree", "-r", *_RAW, old, new) if new else ("diff-index", "--cached", *_RAW, old)
    )
    fields = os.fsdecode(git(root, *command, "--")).split("\0")
    rows = ((row[1:].split(), path) for row, path in zip(fields[::2], fields[1::2], strict=False))
    return [Difference(path, row[0], row[1], row[2] == row[3]) for row, path in rows]


def read_at(root: Path, tree: str, path: str) -> bytes | None:
    """A file's content, through any link that stays in the tree."""
    request = os.fsencode(f"{tree}:{path}\n")
    answer = git(root, "cat-file", "--batch", "--follow-symlinks", stdin=request)
    header, _, content = answer.partition(b"\n")
    return content[:-1] if header.split()[-2:-1] == [b"blob"] and content else None
