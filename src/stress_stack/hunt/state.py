"""All that a hunt remembers, and how it is read back."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from stress_stack.domain.errors import InputError
from stress_stack.hunt.failure import Case, Failure
from stress_stack.store.values import typed
from stress_stack.tasks.mining.hunted import HUNTS as HUNTS
from stress_stack.tasks.mining.hunted import STATE as STATE

FORMAT_VERSION = 1


class Status(StrEnum):
    OPEN = "open"
    FLAKY = "flaky"
    FIXED = "fixed"  # and verified
    CLOSED = "closed"  # it went away with no change to the code


@dataclass(frozen=True)
class Note:
    time: str
    text: str


@dataclass(frozen=True)
class Origin:
    round: int
    seed: int
    profile: str
    generator: str
    """A digest of the grammar, or of the generator's command and files."""
    variant: str = ""


@dataclass(frozen=True)
class Hit:
    """A failure that is yet to be triaged."""

    origin: Origin
    failure: Failure
    files: Mapping[str, str]
    """Bytes as Latin-1, which JSON can hold."""
    is_folder: bool
    valid: bool
    alike: int = 0
    """How many larger inputs of its round failed alike, and were not kept."""

    @classmethod
    def of(cls, origin: Origin, failure: Failure, case: Case) -> "Hit":
        files = {name: data.decode("latin-1") for name, data in case.files.items()}
        return cls(origin, failure, files, case.is_folder, case.valid)

    @property
    def case(self) -> Case:
        files = {name: text.encode("latin-1") for name, text in self.files.items()}
        return Case(files, self.is_folder, self.valid)


@dataclass(frozen=True)
class Cause:
    """What is known of a failure once its input is reduced."""

    marks: tuple[str, ...] = ()
    trace: str = ""
    hint: str = ""


@dataclass(frozen=True)
class Fix:
    before: str
    commit: str
    branch: str | None = None
    """None once the hunted commit has the fix."""


@dataclass(frozen=True)
class Bug:
    fingerprint: str
    category: str
    status: Status
    failure: Failure
    origin: Origin
    commit: str
    """The last one at which it was seen to fail."""
    repro: str
    """The reduced input, a file or a folder, from the hunt's folder."""
    original: str
    size: int
    original_size: int
    valid: bool = True
    blames_generator: bool = False
    causes: tuple[Cause, ...] = ()
    aliases: tuple[str, ...] = ()
    """Other signatures whose inputs reduced to this bug's."""
    duplicates: int = 0
    fix: Fix | None = None
    tried_in_run: int = 0
    """The last run in which a role was asked to fix it."""
    notes: tuple[Note, ...] = ()

    def has(self, signature: str) -> bool:
        return signature == self.failure.signature or signature in self.aliases

    @property
    def is_live(self) -> bool:
        """Whether the hunted commit still has it."""
        return self.status is Status.OPEN or bool(self.fix and self.fix.branch)

    @property
    def ticket(self) -> str:
        return f"bugs/{self.fingerprint}/ticket.md"


@dataclass(frozen=True)
class Round:
    number: int
    run: int
    started: str
    seconds: float
    inputs: int
    failures: int
    variants: tuple[str, ...] = ()
    new_bugs: int = 0
    then: str = ""
    """What was changed after it, because it was clean."""


@dataclass(frozen=True)
class State:
    name: str
    run: int = 0
    """Counts the runs. An interrupted one keeps its number until it is finished."""
    is_running: bool = False
    commit: str = ""
    """The one that was last hunted."""
    rounds: tuple[Round, ...] = ()
    is_round_open: bool = False
    """The last round has run, and what it found is still being dealt with."""
    drawn: int = 0
    """How many seeds have been used."""
    clean: int = 0
    """Rounds with no new bug, since the last bug or evolution."""
    doublings: int = 0
    queue: tuple[Hit, ...] = ()
    bugs: tuple[Bug, ...] = ()
    audits: Mapping[str, int] = field(default_factory=dict)
    """For each sort of failure: how many in a row turned out to be flaky, or a known bug."""
    profiles: tuple[Mapping[str, Any], ...] = ()
    """The evolved ones."""
    covered: tuple[str, ...] = ()
    edits: Mapping[str, str] = field(default_factory=dict)
    """A role's versions of the generator's files, as Latin-1."""
    edited_from: str = ""
    """The digest of the user's own versions. Once those change, they are the ones that count."""
    journal: tuple[Note, ...] = ()
    format_version: int = FORMAT_VERSION


def read_state(folder: Path) -> State:
    path = folder / STATE
    if not path.exists():
        return State(folder.name)
    try:
        data = json.loads(path.read_bytes())
        if data["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {data['format_version']}, and this stress-stack reads "
                f"format {FORMAT_VERSION}.",
                "Upgrade stress-stack.",
            )
        return typed(State, data)
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is damaged.", "Restore it, or remove it to start anew. The tickets stay."
        ) from None
