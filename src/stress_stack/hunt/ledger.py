"""A hunt's folder. The state is one file, replaced whole, so a kill leaves it as last saved."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from stress_stack.domain.errors import InputError
from stress_stack.hunt import tickets
from stress_stack.hunt.failure import Case
from stress_stack.hunt.state import STATE, Bug, Note, read_state
from stress_stack.spec.hunt_keys import HuntKeys
from stress_stack.store.atomic import remove, write_atomically
from stress_stack.store.trees import walk
from stress_stack.store.values import encode
from stress_stack.tasks.mining.hunted import HuntedFix, write_fixes

JOURNAL = "journal.md"
_YOURS = "## Your notes"


class Ledger:
    def __init__(self, folder: Path, hunt: HuntKeys) -> None:
        self.folder = folder
        self.state = replace(read_state(folder), name=folder.name)
        self._hunt = hunt
        self._written: dict[str, Bug] = {}
        state = self.state
        self._pages = {bug.ticket: self._ticket(bug) for bug in state.bugs}
        """What each was last written as. Any other line in it is the user's."""
        self._pages[JOURNAL] = tickets.journal(state)

    def change(self, **fields: Any) -> None:
        self.state = replace(self.state, **fields)

    def learn(self, text: str) -> None:
        self.change(journal=(*self.state.journal, Note(now(), text)))

    def bug(self, fingerprint: str) -> Bug | None:
        return next((bug for bug in self.state.bugs if bug.fingerprint == fingerprint), None)

    def put(self, bug: Bug, note: str = "") -> Bug:
        if note:
            bug = replace(bug, notes=(*bug.notes, Note(now(), note)))
        bugs = {each.fingerprint: each for each in (*self.state.bugs, bug)}
        self.change(bugs=tuple(bugs.values()))
        return bug

    def keep(self, fingerprint: str, name: str, case: Case) -> str:
        """Its path, from the hunt's folder."""
        place = f"bugs/{fingerprint}/{name}{'' if case.is_folder else self._hunt.suffix or ''}"
        remove(self.folder / place)
        if case.is_folder:
            (self.folder / place).mkdir(parents=True)
        for path, data in case.files.items():
            write_atomically(self.folder / place / (path if case.is_folder else ""), data)
        return place

    def case(self, place: str | Path) -> Case:
        """A kept input, as not known to be valid."""
        path = self.folder / place
        if path.is_dir():
            return Case({name: (path / name).read_bytes() for name in walk(path)}, True, False)
        if not path.is_file():
            raise InputError(f"There is no input at {path}.", "Restore it, if it was a bug's.")
        return Case({f"input{self._hunt.suffix or ''}": path.read_bytes()}, False, False)

    def save(self) -> None:
        """The state comes first: the other files are written anew from it on every run."""
        state = self.state
        write_atomically(self.folder / STATE, encode(state))
        for bug in state.bugs:
            if self._written.get(bug.fingerprint) != bug:
                self._page(bug.ticket, self._ticket(bug))
                self._written[bug.fingerprint] = bug
        self._page(JOURNAL, tickets.journal(state))
        fixes = [
            HuntedFix(
                f"hunt-{bug.fingerprint}",
                bug.fix.before,
                bug.fix.commit,
                tickets.account(self._hunt, bug, self._repro(bug)),
            )
            for bug in state.bugs
            if bug.fix
        ]
        write_fixes(self.folder, fixes)

    def _ticket(self, bug: Bug) -> str:
        return tickets.ticket(self.state.name, bug, self._repro(bug))

    def _repro(self, bug: Bug) -> Case:
        return self.case(bug.repro) if (self.folder / bug.repro).exists() else Case({})

    def _page(self, name: str, text: str) -> None:
        path = self.folder / name
        old = path.read_bytes() if path.exists() else b""
        heading = f"\n{_YOURS}".encode()
        body, found, theirs = old.rpartition(heading)
        if not found:
            body, theirs = old, b"\n"
        ours = {
            line.strip() for line in f"{self._pages.get(name, '')}\n{text}".encode().splitlines()
        }
        if stray := [line for line in body.splitlines() if line.strip() not in ours]:
            theirs = b"\n".join((theirs.rstrip(), b"", *stray, b""))
        write_atomically(path, text.encode() + heading + theirs)
        self._pages[name] = text


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"The hunt {folder.name} is running already.") from None
        yield


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
