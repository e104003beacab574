"""Where runs are kept: inside git's own folder, which no commit plants in and no clean empties."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError, StoreError
from stress_stack.spec.nearest import checkout_root
from stress_stack.spec.problems import quote, suggest
from stress_stack.store.atomic import write_atomically
from stress_stack.store.values import readable, typed
from stress_stack.store.worktrees import common_git_folder
from stress_stack.workflow.work.state import FORMAT_VERSION, Run


@dataclass(frozen=True)
class Ledger:
    """One for a repository and all its worktrees."""

    folder: Path

    @classmethod
    def of(cls, checkout: Path) -> "Ledger":
        if not (root := checkout_root(checkout.resolve())):
            raise InputError(f"{checkout} is not a git checkout.", "Run this in one.")
        return cls(common_git_folder(root) / "stress-stack" / "work")

    def ids(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob("*/run.json"))

    def load(self, name: str) -> Run:
        return read_stored(Run, self.folder / name / "run.json")

    def save(self, run: Run) -> None:
        write_atomically(self.folder / run.id / "run.json", readable(run))

    def runs(self) -> list[Run]:
        """Oldest first. One that can't be read is left out, and says why when it is named."""
        found = []
        for name in self.ids():
            with suppress(StoreError):
                found.append(self.load(name))
        return sorted(found, key=lambda run: run.created)

    def pick(self, name: str | None) -> str:
        """With no name: the only open run, or else the latest."""
        if not (known := self.ids()):
            raise InputError("This repository has no runs.", "Begin one: stress-stack work start")
        if name is not None:
            if name not in known:
                raise InputError(f"There is no run {quote(name)}.", suggest(name, known))
            return name
        runs = sorted(map(self.load, known), key=lambda run: run.created)
        unfinished = [run.id for run in runs if run.is_open]
        if unfinished[1:]:
            raise InputError("Several runs are open.", f"Name one of: {', '.join(unfinished)}.")
        return unfinished[0] if unfinished else runs[-1].id

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        """The kernel lets go of the lock, so a kill leaves no stale one."""
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        with (self.folder / name / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                cause = f"Another process is at work on {name}."
                raise InputError(cause, "Wait for it to stop.") from None
            yield


def read_stored[T](kind: type[T], path: Path) -> T:
    try:
        data = json.loads(path.read_bytes())
        if data["format_version"] > FORMAT_VERSION:
            raise StoreError(f"{path} is from a newer stress-stack.", "Upgrade stress-stack.")
        return typed(kind, data)
    except (OSError, ValueError, KeyError, TypeError):
        cure = f"Remove {path.parent}, and start anew with --branch. The branch is unharmed."
        raise StoreError(f"{path} is missing or damaged.", cure) from None
