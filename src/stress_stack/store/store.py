"""Where the store lives, and its parts."""

import os
import shutil
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from stress_stack.domain.errors import InputError, StoreError
from stress_stack.store.atomic import write_atomically
from stress_stack.store.committed import committed_as
from stress_stack.store.disks import LEAST_FREE
from stress_stack.store.locks import hold
from stress_stack.store.objects import Objects
from stress_stack.store.results import Results

WORKSPACE = ".stress_stack"


class Store:
    def __init__(self, default: Path) -> None:
        """At `default`, unless STRESS_STACK_STORE moves it. It is not pruned while it is open."""
        self.root = located(default)
        if not self.root.exists():
            ignore_in_git(self.root)
        self._lease = hold(self.root / "lease", shared=True)
        self.objects = Objects(self.root / "objects.git")
        # Trees and sandboxes keep the objects, and may outlive this.
        weakref.finalize(self.objects, self._lease.close)
        self.results = Results(self.root / "results", self.objects)
        self.sandboxes = self.root / "sandboxes"
        self.mirrors = self.root / "mirrors"

    @classmethod
    def of_user(cls) -> "Store":
        """For work that belongs to no checkout, such as grading."""
        return cls(user_store())

    def close(self) -> None:
        self._lease.close()

    def require_room(self) -> None:
        if shutil.disk_usage(self.root).free < LEAST_FREE:
            raise StoreError(
                f"The disk of {self.root} is full.",
                "Free some space, as with `stress-stack cache prune`, and run it again; "
                "no work is lost.",
            )

    def alone(self, waiting: Callable[[], None]) -> BinaryIO:
        """Wait until nobody else has it open, and keep them out until the file is closed."""
        self.close()
        return hold(self.root / "lease", waiting=waiting)


def located(default: Path) -> Path:
    return Path(os.environ.get("STRESS_STACK_STORE") or default).expanduser().resolve()


def user_store() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stress-stack/store"


def claim_workspace(folder: Path) -> None:
    check_workspace(folder)
    ignore_in_git(folder)


def check_workspace(folder: Path) -> None:
    """One that came with a commit could lead anywhere, or hold verdicts that no run gave."""
    if planted := committed_as(folder):
        raise InputError(
            f"{planted} is committed, so what it holds can't be believed.",
            f"Remove it: git rm -r {planted.name}",
        )


def ignore_in_git(folder: Path) -> None:
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", b"*\n")
