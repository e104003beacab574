"""A hunt's folder: its state, its saved inputs, and the tickets and journal written from the state.

The state is one file that is replaced whole, so a killed hunt finds it as it was last saved.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from stress_stack.domain.errors import InputError
from stress_stack.hunt import tickets
from stress_stack.hunt.failure import HuntInput
from stress_stack.hunt.state import Bug, DatedNote, read_state, write_state
from stress_stack.spec.hunt_keys import HuntKeys
from stress_stack.store.atomic import remove, write_atomically
from stress_stack.store.locks import hold_or_raise
from stress_stack.store.records import now
from stress_stack.store.trees import walk
from stress_stack.tasks.sources.hunt import HuntedFix, write_fixes

_JOURNAL = "journal.md"
_USERS_HEADING = "## Your notes"


class HuntFolder:
    def __init__(self, path: Path, hunt: HuntKeys) -> None:
        self.path = path
        self.state = replace(read_state(path), name=path.name)
        self._hunt = hunt
        self._written: dict[str, Bug] = {}
        state = self.state
        self._pages = {bug.ticket: self._ticket(bug) for bug in state.bugs}
        """The text that we last wrote to each page. Any other line on the page is the user's."""
        self._pages[_JOURNAL] = tickets.journal(state)

    def change(self, **fields: Any) -> None:
        self.state = replace(self.state, **fields)

    def add_to_journal(self, text: str) -> None:
        self.change(journal=(*self.state.journal, DatedNote(now("seconds"), text)))

    def bug(self, fingerprint: str) -> Bug | None:
        return next((bug for bug in self.state.bugs if bug.fingerprint == fingerprint), None)

    def put_bug(self, bug: Bug, note: str = "") -> Bug:
        if note:
            bug = replace(bug, notes=(*bug.notes, DatedNote(now("seconds"), note)))
        bugs = {each.fingerprint: each for each in (*self.state.bugs, bug)}
        self.change(bugs=tuple(bugs.values()))
        return bug

    def save_input(self, fingerprint: str, name: str, case: HuntInput) -> str:
        """Returns its path from the hunt's folder."""
        place = f"bugs/{fingerprint}/{name}{'' if case.is_folder else self._hunt.suffix or ''}"
        remove(self.path / place)
        if case.is_folder:
            (self.path / place).mkdir(parents=True)
        for path, data in case.files.items():
            write_atomically(self.path / place / (path if case.is_folder else ""), data)
        return place

    def read_input(self, place: str | Path) -> HuntInput:
        """A saved input, or any file or folder. It is marked as not known to be valid."""
        path = self.path / place
        if path.is_dir():
            return HuntInput({name: (path / name).read_bytes() for name in walk(path)}, True, False)
        if not path.is_file():
            raise InputError(f"There is no input at {path}.", "Restore it, if it was a bug's.")
        return HuntInput({f"input{self._hunt.suffix or ''}": path.read_bytes()}, False, False)

    def save(self) -> None:
        """The state is written first, since every run writes the other files anew from it."""
        state = self.state
        write_state(self.path, state)
        for bug in state.bugs:
            if self._written.get(bug.fingerprint) != bug:
                self._write_page(bug.ticket, self._ticket(bug))
                self._written[bug.fingerprint] = bug
        self._write_page(_JOURNAL, tickets.journal(state))
        fixes = [
            HuntedFix(
                f"hunt-{bug.fingerprint}",
                bug.fix.before,
                bug.fix.commit,
                tickets.bug_report(self._hunt, bug, self._repro(bug)),
            )
            for bug in state.bugs
            if bug.fix
        ]
        write_fixes(self.path, fixes)

    def _ticket(self, bug: Bug) -> str:
        return tickets.ticket(self.state.name, bug, self._repro(bug))

    def _repro(self, bug: Bug) -> HuntInput:
        return self.read_input(bug.repro) if (self.path / bug.repro).exists() else HuntInput({})

    def _write_page(self, name: str, text: str) -> None:
        """Keeps the user's notes, and moves any line that they added elsewhere to those."""
        path = self.path / name
        old = path.read_bytes() if path.exists() else b""
        heading = f"\n{_USERS_HEADING}".encode()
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


def lock_folder(path: Path) -> BinaryIO:
    """No other process can run this hunt until the returned file is closed."""
    return hold_or_raise(
        path / "lock", lambda: InputError(f"The hunt {path.name} is running already.")
    )
