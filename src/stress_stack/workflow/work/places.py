"""A run's branch, and the checkout or worktree in which it works."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted, listed
from stress_stack.store.git import GitError, git, git_line
from stress_stack.store.store import WORKSPACE, claim_workspace
from stress_stack.store.worktrees import (
    add_worktree,
    branch_of,
    commit_tree,
    is_ancestor,
    remove_worktree,
    rev_parse,
    temporary_worktree,
)
from stress_stack.workflow.preflight import preflight
from stress_stack.workflow.progress import Say
from stress_stack.workflow.trees import Base
from stress_stack.workflow.work.ledger import Ledger
from stress_stack.workflow.work.state import Run


def tip_of(root: Path, branch: str) -> str | None:
    return rev_parse(root, f"refs/heads/{branch}")


def existing_tip(root: Path, remote: str, branch: str) -> str | None:
    """Where a run on `branch` would begin, if the branch is here or on the remote."""
    own, theirs = tip_of(root, branch), rev_parse(root, f"refs/remotes/{remote}/{branch}")
    if own and theirs and not is_ancestor(root, theirs, own):
        cause = f"{remote}/{branch} has commits that {branch} lacks, so it could not be pushed."
        raise InputError(cause, "Pull them, or push your rebase, first.")
    return own or theirs


def require_free(ledger: Ledger, root: Path, base: Base, branch: str, say: Say) -> None:
    """For a run in the user's own checkout."""
    if others := [run.id for run in ledger.runs() if run.is_open and run.folder == str(root)]:
        cure = "Finish or abandon that, or pass --worktree."
        raise InputError(f"The run {others[0]} is open in this checkout.", cure)
    found = preflight(root, base=base.ref)
    if found.unfinished:
        raise InputError(f"A {found.unfinished} is unfinished here.", "End it, or pass --worktree.")
    if found.branch == branch:
        return
    if found.dirty:
        raise InputError(
            f"The checkout has uncommitted changes: {listed(found.dirty)}.",
            "Commit or stash them, or pass --worktree.",
        )
    if not (found.branch or git_line(root, "for-each-ref", "--count=1", "--contains=HEAD")):
        cause = "HEAD has commits that are on no branch, and leaving it would lose them."
        raise InputError(cause, "Run `git switch -c NAME`, or pass --worktree.")
    if found.ahead and found.branch:
        ahead = f"{found.branch} is {counted(found.ahead, 'commit')} ahead of {base.label}"
        say(f"{ahead}. That stays there, and the run works on {branch}.")


def make_place(run: Run, root: Path, say: Say) -> None:
    """The branch, and the worktree if it has one. A start that was killed is finished here."""
    folder, is_new = Path(run.folder), not (run.tip or run.events)
    if is_new and not tip_of(root, run.branch):
        git(root, "branch", "--no-track", "--", run.branch, run.anchor)
    if _has_worktree(run) and (is_new or not (folder.is_dir() or run.is_open)):
        remove_worktree(root, Path(run.folder))
        add_worktree(root, folder, run.branch)
        say(preflight(folder, base=run.base, copy=True).summary)
    elif not folder.is_dir():
        cure = "Put it back, or abandon the run."
        raise InputError(f"The run's folder, {folder}, is gone.", cure)
    elif is_new:
        _switch(run, folder, say)
    else:
        require_branch(run)


def unmake_place(run: Run, root: Path, *, with_branch: bool) -> None:
    """After a `make_place` that failed, and before any work."""
    if _has_worktree(run):
        remove_worktree(root, Path(run.folder))
    if with_branch:
        git_line(root, "branch", "--delete", "--force", "--", run.branch)


@contextmanager
def scratch_worktree(root: Path, tree: str) -> Iterator[Path]:
    """Those files, on no branch, with the ignored ones that `.worktreeinclude` lists."""
    commit = commit_tree(root, tree, "The files before the change", rev_parse(root, "HEAD"))
    # Inside the checkout, so that it is on the same disk.
    claim_workspace(workspace := root / WORKSPACE)
    with temporary_worktree(root, commit, prefix="before-", parent=workspace) as folder:
        preflight(folder, base=commit, copy=True)
        yield folder


def require_branch(run: Run) -> None:
    if branch_of(Path(run.folder)) != run.branch:
        cure = f"Run `git switch {run.branch}` there, then `stress-stack work resume {run.id}`."
        raise InputError(f"{run.folder} is not on the run's branch.", cure)


def _switch(run: Run, folder: Path, say: Say) -> None:
    was = branch_of(folder)
    back = (was,) if was else ("--detach", rev_parse(folder, "HEAD") or "HEAD")
    try:
        git(folder, "switch", "--quiet", "--no-overwrite-ignore", run.branch)
    except GitError as error:
        cure = "Mend that, or pass --worktree."
        raise GitError(f"Can't switch to {run.branch}: {error.cause}", cure) from None
    found = preflight(folder, base=run.base, copy=True)
    if found.dirty and was != run.branch:
        git(folder, "switch", "--quiet", *back)
        raise InputError(
            f"{run.branch} would not ignore {listed(found.dirty)}, so the run would commit that.",
            f"Get the ignore rule into {run.base}, or pass --worktree.",
        )
    say(found.summary)


def _has_worktree(run: Run) -> bool:
    return Path(run.folder).parts[-3:] == (WORKSPACE, "worktrees", run.id)
