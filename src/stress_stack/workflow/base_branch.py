"""Finding the base branch, which a change is compared with and takes its rules from."""

import os
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.store.git import git_line
from stress_stack.store.worktrees import git_path, rev_parse

_USUAL_BASES = ("main", "master", "trunk")


class NoBaseError(InputError):
    """There is no branch to compare the checkout with."""


@dataclass(frozen=True)
class BaseBranch:
    name: str
    """The branch's name without any remote."""
    ref: str
    commit: str
    """The branch's tip, from which the rules are read."""
    fork: str
    """The merge base: the commit at which the change branched off."""

    @property
    def label(self) -> str:
        return _short(self.ref)


def find_base(root: Path, name: str | None = None) -> BaseBranch:
    """No spec can choose the base, because a change could then name itself as its own base."""
    refs = _candidates(root, name)
    for ref in refs:
        if commit := rev_parse(root, f"{ref}^{{commit}}"):
            break
    else:
        raise _no_base(root, name, refs[0])
    short = _short(ref)
    # While the base is being merged in, what it brings is no part of the change.
    heads = ("HEAD", "MERGE_HEAD") if git_path(root, "MERGE_HEAD").exists() else ("HEAD",)
    if not (fork := git_line(root, "merge-base", commit, *heads)):
        raise NoBaseError(
            f"HEAD shares no commit with {short}.",
            "If the clone is shallow, run `git fetch --unshallow`. Else name another --base.",
        )
    is_remote = ref.startswith("refs/remotes/")
    return BaseBranch(short.partition("/")[2] if is_remote else short, ref, commit, fork)


def remote_base(root: Path, remote: str, name: str | None) -> BaseBranch:
    """Prefers the remote's copy of the base branch, since a pull request is made against that."""
    base = find_base(root, name)
    is_known = rev_parse(root, f"refs/remotes/{remote}/{base.name}")
    is_local = not base.ref.startswith("refs/remotes/")
    return find_base(root, f"{remote}/{base.name}") if is_known and is_local else base


def _no_base(root: Path, name: str | None, likeliest: str) -> NoBaseError:
    if name:
        cause = f'The repository has no branch or commit "{name}".'
        return NoBaseError(cause, "Fetch it, or name another with --base.")
    if not rev_parse(root, "HEAD"):
        return NoBaseError("This branch has no commit yet.", "Commit your files first.")
    if not git_line(root, "config", "--get", "remote.origin.url"):
        cause = f"The base branch is not known: there is none of {', '.join(_USUAL_BASES)}."
        return NoBaseError(cause, "Name it with --base.")
    return NoBaseError(
        f"The base branch is not known: there is no {_short(likeliest)}.",
        "Run `git fetch origin` and `git remote set-head origin --auto`, or pass --base.",
    )


def _short(ref: str) -> str:
    return ref.removeprefix("refs/heads/").removeprefix("refs/remotes/")


def _candidates(root: Path, name: str | None) -> list[str]:
    """The refs to try, spelled in full because a tag would win over a branch of the same name."""
    if name:
        return [f"refs/remotes/{name}", f"refs/heads/{name}", f"refs/remotes/origin/{name}", name]
    if target := os.environ.get("GITHUB_BASE_REF"):
        return [f"refs/remotes/origin/{target}", f"refs/heads/{target}"]
    places = ("refs/remotes/origin", "refs/heads")
    usual = [f"{place}/{branch}" for place in places for branch in _USUAL_BASES]
    default = git_line(root, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
    return [default, *usual] if default else usual
