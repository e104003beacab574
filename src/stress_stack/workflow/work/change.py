"""What a checkout holds beyond its base, and making one commit of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stress_stack.store.git import git, git_line
from stress_stack.store.worktrees import (
    differences,
    is_ancestor,
    read_at,
    rev_parse,
    snapshot,
    tree_of,
)
from stress_stack.workflow.trees import Base, find_base


@dataclass(frozen=True)
class Change:
    root: Path
    base: Base
    tree: str

    @classmethod
    def of(cls, root: Path, base: str | None) -> "Change":
        return cls(root, find_base(root, base), snapshot(root))

    @property
    def subject(self) -> str:
        """Names the diff. Committing the same files leaves it as it is."""
        return f"{self.base.fork}..{self.tree}"

    @property
    def judged(self) -> str:
        """The diff, and the commit whose rules the gate applies to it."""
        return f"{self.subject} by {self.base.commit}"

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return self.since(self.base.fork)

    def since(self, old: str) -> tuple[str, ...]:
        return tuple(each.path for each in differences(self.root, old, self.tree))

    def diff(self) -> str:
        # Outside the work tree, so that a change's own .gitattributes can't hide it as binary.
        folder = Path(git_line(self.root, "rev-parse", "--absolute-git-dir") or "")
        bare = {"GIT_DIR": str(folder), "GIT_INDEX_FILE": str(folder / "no-index")}
        arguments = ("--bare", "diff-tree", "-r", "-p", "-M", self.base.fork, self.tree)
        return git(folder, *arguments, variables=bare).decode(errors="replace")

    def text(self, path: str, tree: str | None = None) -> str:
        """Empty, if there is no such file."""
        content = None if "\n" in path else read_at(self.root, tree or self.tree, path)
        return (content or b"").decode(errors="replace")

    def commit(self, anchor: str, kept: Iterable[str], message: str) -> str:
        """All since `anchor` becomes one commit, so no draft that was sent back is ever pushed.

        Nothing that one of `kept` holds is rewritten. Doing it again changes nothing.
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
