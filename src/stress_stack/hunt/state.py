"""What a hunt remembers between runs, in state.json: its rounds, its bugs and its queue.

The names of these fields are the names in the file, which released versions have written.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from stress_stack.hunt.failure import HuntInput, InputFailure, files_from_json, files_to_json
from stress_stack.store.atomic import write_atomically
from stress_stack.store.records import DamagedRecordError, read_record, versioned
from stress_stack.store.values import encode
from stress_stack.tasks.sources.hunt import STATE


class BugStatus(StrEnum):
    OPEN = "open"
    FLAKY = "flaky"
    FIXED = "fixed"  # A commit fixed it, and that was verified.
    CLOSED = "closed"  # It went away with no change to the code.


@dataclass(frozen=True)
class DatedNote:
    time: str
    text: str


@dataclass(frozen=True)
class InputOrigin:
    round: int
    seed: int
    profile: str
    generator: str
    """A digest of the grammar, or of the generator's command and files."""
    variant: str = ""


@dataclass(frozen=True)
class QueuedFailure:
    """A failure that is yet to be triaged."""

    origin: InputOrigin
    failure: InputFailure
    files: Mapping[str, str]
    """The input, as `files_to_json` gives it."""
    is_folder: bool
    valid: bool
    alike: int = 0
    """How many larger inputs of its round failed alike, and were not kept."""

    @classmethod
    def of(cls, origin: InputOrigin, failure: InputFailure, case: HuntInput) -> "QueuedFailure":
        return cls(origin, failure, files_to_json(case.files), case.is_folder, case.valid)

    @property
    def case(self) -> HuntInput:
        return HuntInput(files_from_json(self.files), self.is_folder, self.valid)


@dataclass(frozen=True)
class CauseEvidence:
    """What is known of a failure once its input is reduced."""

    marks: tuple[str, ...] = ()
    """The signs, keywords and sorts of character that the reduced input still has."""
    trace: str = ""
    """A digest of the lines that it ran or, for a hang, the function that loops."""
    hint: str = ""


@dataclass(frozen=True)
class VerifiedFix:
    before: str
    commit: str
    branch: str | None = None
    """None once the hunted commit has the fix."""


@dataclass(frozen=True)
class Bug:
    fingerprint: str
    category: str
    status: BugStatus
    failure: InputFailure
    origin: InputOrigin
    commit: str
    """The last commit at which it was seen to fail."""
    repro: str
    """The path of the reduced input, a file or a folder, from the hunt's folder."""
    original: str
    size: int
    original_size: int
    valid: bool = True
    blames_generator: bool = False
    causes: tuple[CauseEvidence, ...] = ()
    aliases: tuple[str, ...] = ()
    """Other signatures whose inputs reduced to this bug's."""
    duplicates: int = 0
    fix: VerifiedFix | None = None
    tried_in_run: int = 0
    """The last run in which a role was asked to fix it."""
    notes: tuple[DatedNote, ...] = ()

    def has(self, signature: str) -> bool:
        return signature == self.failure.signature or signature in self.aliases

    @property
    def is_live(self) -> bool:
        """Whether the hunted commit still has it."""
        return self.status is BugStatus.OPEN or bool(self.fix and self.fix.branch)

    @property
    def ticket(self) -> str:
        return f"bugs/{self.fingerprint}/ticket.md"


@dataclass(frozen=True)
class HuntRound:
    number: int
    run: int
    started: str
    seconds: float
    inputs: int
    failures: int
    variants: tuple[str, ...] = ()
    new_bugs: int = 0
    then: str = ""
    """What the hunt changed after this round, if the round made no progress."""
    timeline: tuple[tuple[float, int], ...] = ()
    """Seconds into the engine's turn, each with the code coverage by then."""
    corpus: int = 0
    """How many inputs the engine kept."""

    @property
    def coverage(self) -> int | None:
        return self.timeline[-1][1] if self.timeline else None


@dataclass(frozen=True)
class HuntState:
    name: str
    run: int = 0
    """Counts the runs. An interrupted one keeps its number until it is finished."""
    is_running: bool = False
    commit: str = ""
    """The commit that was last hunted."""
    rounds: tuple[HuntRound, ...] = ()
    is_round_open: bool = False
    """The last round has run, and what it found is still being dealt with."""
    drawn: int = 0
    """How many seeds have been used."""
    clean: int = 0
    """How many rounds have made no progress since the last progress or evolution."""
    evolutions: int = 0
    """How often the engine's settings have changed."""
    doublings: int = 0
    """How often the number of seeds in a round has been doubled."""
    queue: tuple[QueuedFailure, ...] = ()
    bugs: tuple[Bug, ...] = ()
    audits: Mapping[str, int] = field(default_factory=dict)
    """For each group of failures, how many reductions in a row found nothing new."""
    profiles: tuple[Mapping[str, Any], ...] = ()
    """The evolved profiles."""
    covered: tuple[str, ...] = ()
    """The coverage goals of the grammar that inputs have met."""
    edits: Mapping[str, str] = field(default_factory=dict)
    """A role's versions of the generator's files, as `files_to_json` gives them."""
    edited_from: str = ""
    """The digest of the user's own versions. Once those change, `edits` are no longer used."""
    journal: tuple[DatedNote, ...] = ()


def read_state(folder: Path) -> HuntState:
    try:
        return read_record(folder / STATE, HuntState) or HuntState(folder.name)
    except DamagedRecordError as error:
        hint = "Restore it, or remove it to start anew. The tickets stay."
        raise DamagedRecordError(error.cause, hint) from None


def write_state(folder: Path, state: HuntState) -> None:
    # It is large and is saved after each step, so it is not indented as other records are.
    write_atomically(folder / STATE, encode(versioned(state)))


def thinned[T](timeline: Sequence[T], most: int) -> Sequence[T]:
    """At most so many of its points, evenly spaced. The last is always one."""
    return timeline[:: -(len(timeline) // most + 1)][::-1]
