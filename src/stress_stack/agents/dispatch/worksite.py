"""Where one attempt works, and what it changed there."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.agents.dispatch.checkout import Checkout
from stress_stack.store.atomic import remove
from stress_stack.store.worktrees import ChangeTracker, copy_checkout


@dataclass(frozen=True)
class Changes:
    paths: tuple[str, ...]
    diff: bytes


@dataclass(frozen=True)
class Worksite:
    """Changes are found with a repository of its own, so the user's index is never touched."""

    folder: str
    """The checkout, or a copy of it."""
    temporary: str
    before: str = ""

    @classmethod
    def open(
        cls,
        checkout: Checkout,
        read_only: bool,
        also: Iterable[str] = (),
        litter: Iterable[str] = (),
    ) -> "Worksite":
        """`also` is copied even if git ignores it. Files that match `litter` are no changes."""
        temporary = Path(tempfile.mkdtemp(prefix="stress-stack-run-")).resolve()
        folder = temporary / "copy" / checkout.root.name if read_only else checkout.root
        site = cls(str(folder), str(temporary))
        try:
            site.scratch.mkdir()
            if read_only:
                copy_checkout(checkout.root, folder, also, has_git=bool(checkout.git_folder))
            site._tracker.create(checkout.root if checkout.git_folder else None, litter)
            return replace(site, before=site._tracker.snapshot())
        except BaseException:
            site.close()
            raise

    @property
    def scratch(self) -> Path:
        return Path(self.temporary, "scratch")

    def changes(self) -> Changes:
        """Files that git ignores don't count. Raises GitError if the site is gone."""
        return Changes(*self._tracker.changes_since(self.before))

    def close(self) -> None:
        remove(Path(self.temporary))

    @property
    def _tracker(self) -> ChangeTracker:
        return ChangeTracker(Path(self.folder), Path(self.temporary, "ledger"))
