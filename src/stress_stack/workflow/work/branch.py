"""A run's branch in git: its checkout or worktree, its diff against the base, and its commits."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted, listed
from stress_stack.domain.text import decode
from stress_stack.store.git import GitError, git, git_line
from stress_stack.store.store import WORKSPACE, claim_workspace
from stress_stack.store.worktrees import (
    add_worktree,
    branch_of,
    commit_tree,
    differences,
    is_ancestor,
    read_at,
    remove_worktree,
    rev_parse,
    snapshot,
    temporary_worktree,
    tree_of,
)
from stress_stack.workflow.base_branch import BaseBranch, find_base
from stress_stack.workflow.caller import Say
from stress_stack.workflow.preflight import preflight
from stress_stack.workflow.work.runs import WorkRun, WorkRunStore


@dataclass(frozen=True)
class BranchChange:
    """All that a checkout holds beyond its base, including uncommitted files."""

    root: Path
    base: BaseBranch
    tree: str

    @classmethod
    def of(cls, root: Path, base: str | None) -> "BranchChange":
        return cls(root, find_base(root, base), snapshot(root))

    @property
    def subject(self) -> str:
        """Identifies the diff. Committing the same files does not change it."""
        return f"{self.base.fork}..{self.tree}"

    @property
    def judged(self) -> str:
        """Identifies the diff together with the base commit whose rules apply to it."""
        return f"{self.subject} by {self.base.commit}"

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return self.since(self.base.fork)

    def since(self, old: str) -> tuple[str, ...]:
        return tuple(each.path for each in differences(self.root, old, self.tree))

    def diff(self) -> str:
        # git runs outside the working tree, so that the change's own .gitattributes can't hide a
        # file as binary.
        folder = Path(git_line(self.root, "rev-parse", "--absolute-git-dir") or "")
        bare = {"GIT_DIR": str(folder), "GIT_INDEX_FILE": str(folder / "no-index")}
        arguments = ("--bare", "diff-tree", "-r", "-p", "-M", self.base.fork, self.tree)
        return decode(git(folder, *arguments, variables=bare))

    def text(self, path: str, tree: str | None = None) -> str:
        """Empty, if there is no such file."""
        content = None if "\n" in path else read_at(self.root, tree or self.tree, path)
        return decode(content or b"")

    def commit(self, anchor: str, kept: Iterable[str], message: str) -> str:
        """Squashes all since `anchor` into one commit, so that no rejected draft is ever pushed.

        No commit in the history of `kept` is rewritten. Calling it again changes nothing.
        """
        root, head = self.root, self._head()
        if not (is_ancestor(root, self.base.fork, anchor) and is_ancestor(root, anchor, head)):
            anchor = head  # It was rebased or merged by hand, and that history is theirs.
        for mark in kept:
            if is_ancestor(root, anchor, mark) and is_ancestor(root, mark, head):
                anchor = rev_parse(root, mark) or anchor
        is_whole = tree_of(root, head) == self.tree
        if not (is_whole and anchor in (head, rev_parse(root, "HEAD^"))):
            git(root, "reset", "--quiet", "--soft", anchor)
            git(root, "add", "--all")
            if self.since(anchor):
                git(root, "commit", "--quiet", "--file=-", stdin=message.encode())
        return self._head()

    def _head(self) -> str:
        return git(self.root, "rev-parse", "HEAD").decode().strip()


def tip_of(root: Path, branch: str) -> str | None:
    return rev_parse(root, f"refs/heads/{branch}")


def existing_tip(root: Path, remote: str, branch: str) -> str | None:
    """Where a run on `branch` would begin, if the branch is here or on the remote."""
    own, theirs = tip_of(root, branch), rev_parse(root, f"refs/remotes/{remote}/{branch}")
    if own and theirs and not is_ancestor(root, theirs, own):
        cause = f"{remote}/{branch} has commits that {branch} lacks, so it could not be pushed."
        raise InputError(cause, "Pull them, or push your rebase, first.")
    return own or theirs


def require_free(store: WorkRunStore, root: Path, base: BaseBranch, branch: str, say: Say) -> None:
    """Checks that a run can take over the user's own checkout without losing anything."""
    if others := [run.id for run in store.runs() if run.is_open and run.folder == str(root)]:
        hint = "Finish or abandon that, or pass --worktree."
        raise InputError(f"The run {others[0]} is open in this checkout.", hint)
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


def prepare_checkout(run: WorkRun, root: Path, say: Say) -> None:
    """Creates the run's branch and any worktree, or switches to them.

    It also completes a start that was killed.
    """
    folder, is_new = Path(run.folder), not (run.tip or run.events)
    if is_new and not tip_of(root, run.branch):
        git(root, "branch", "--no-track", "--", run.branch, run.anchor)
    if _has_worktree(run) and (is_new or not (folder.is_dir() or run.is_open)):
        remove_worktree(root, Path(run.folder))
        add_worktree(root, folder, run.branch)
        say(preflight(folder, base=run.base, copy=True).summary)
    elif not folder.is_dir():
        hint = "Put it back, or abandon the run."
        raise InputError(f"The run's folder, {folder}, is gone.", hint)
    elif is_new:
        _switch(run, folder, say)
    else:
        require_branch(run)


def undo_checkout(run: WorkRun, root: Path, *, with_branch: bool) -> None:
    """Undoes a `prepare_checkout` that failed. It must be called before any work is done."""
    if _has_worktree(run):
        remove_worktree(root, Path(run.folder))
    if with_branch:
        git_line(root, "branch", "--delete", "--force", "--", run.branch)


@contextmanager
def scratch_worktree(root: Path, tree: str) -> Iterator[Path]:
    """A temporary worktree of `tree`, with the ignored files that `.worktreeinclude` lists."""
    commit = commit_tree(root, tree, "The files before the change", rev_parse(root, "HEAD"))
    # It is made inside the checkout, so that a benchmark runs on the same disk.
    claim_workspace(workspace := root / WORKSPACE)
    with temporary_worktree(root, commit, prefix="before-", parent=workspace) as folder:
        preflight(folder, base=commit, copy=True)
        yield folder


def require_branch(run: WorkRun) -> None:
    if branch_of(Path(run.folder)) != run.branch:
        hint = f"Run `git switch {run.branch}` there, then `stress-stack work resume {run.id}`."
        raise InputError(f"{run.folder} is not on the run's branch.", hint)


def _switch(run: WorkRun, folder: Path, say: Say) -> None:
    was = branch_of(folder)
    back = (was,) if was else ("--detach", rev_parse(folder, "HEAD") or "HEAD")
    try:
        git(folder, "switch", "--quiet", "--no-overwrite-ignore", run.branch)
    except GitError as error:
        hint = "Mend that, or pass --worktree."
        raise GitError(f"Can't switch to {run.branch}: {error.cause}", hint) from None
    found = preflight(folder, base=run.base, copy=True)
    if found.dirty and was != run.branch:
        git(folder, "switch", "--quiet", *back)
        raise InputError(
            f"{run.branch} would not ignore {listed(found.dirty)}, so the run would commit that.",
            f"Get the ignore rule into {run.base}, or pass --worktree.",
        )
    say(found.summary)


def _has_worktree(run: WorkRun) -> bool:
    return Path(run.folder).parts[-3:] == (WORKSPACE, "worktrees", run.id)
