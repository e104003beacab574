"""results.jsonl: a line for each attempt. The file only grows, so a kill loses no finished one."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from threading import Lock

from stress_stack.agents.models.budget import Usage
from stress_stack.agents.models.errors import ErrorSource, error_source, indicates_outage
from stress_stack.agents.models.prices import Price
from stress_stack.domain.errors import InputError
from stress_stack.store.locks import hold_or_raise
from stress_stack.store.records import DamagedRecordError, parse_record, read_record, write_record
from stress_stack.store.values import encode

FORMAT_VERSION = 1
RESULTS = "results.jsonl"
ATTEMPTS = "attempts"
ORACLE = "oracle"
NOOP = "noop"
CONTROLS = (ORACLE, NOOP)
IMPORTED = "imported"
"""The `setup` of every imported attempt."""
PATCH = "patch.diff"
TRANSCRIPT = "transcript.jsonl"
HARNESS_LOG = "harness.log"
GRADE_LOG = "grade.log"
MOST_FAILED = 200
_LONGEST_NAME = 150
_SETUPS = f"{ATTEMPTS}/setups.json"
_STATUS = re.compile(r"The model service answered (\d{3})(.*)", re.DOTALL)


class AttemptStatus(StrEnum):
    RESOLVED = "resolved"
    UNRESOLVED = "unresolved"
    TIMED_OUT = "timed_out"  # and what it had done by then does not resolve the task
    HARNESS_FAILED = "harness_failed"  # and its patch does not resolve the task
    ERROR = "error"  # we, the service or the budget failed; the next run tries again


@dataclass(frozen=True)
class AttemptRecord:
    """One line of results.jsonl."""

    format_version: int
    contender: str
    task: str
    attempt: int
    """Its number, from 1."""
    outcome: AttemptStatus
    resolved: bool | None
    """None if no rate counts it: it ended in an error, or its harness was not started."""
    reason: str
    harness: str | None
    model: str | None
    network: str
    setup: str
    task_digest: str
    source: str
    difficulty: str
    module: str
    language: str
    backend: str
    started: str
    seconds: float
    """The harness's time, without grading."""
    cost: float | None
    """In dollars; None if the service or the harness named none."""
    calls: int
    prompt_tokens: int
    completion_tokens: int
    patch: str | None
    """A path from the output folder, as `transcript` is."""
    transcript: str | None
    estimated_cost: float = 0
    """The part of `cost` that is our estimate, for calls that gave no answer."""
    service: str | None = None
    """A digest of the model service's address."""
    limits: tuple[int, ...] | None = None
    """The task's memory, processes and time. None if they were not recorded."""
    score: float | None = None
    """The patch's, from 0 to 1. None if there is no verdict, or if it was not recorded."""
    failed: dict[str, str] = field(default_factory=dict)
    """The required tests that did not pass, up to MOST_FAILED of them, each with its outcome."""
    failures: int = 0
    """How many there are in all."""
    targets: int = 0
    """How many target tests the task has."""
    limit: str | None = None
    """The spec's name for the limit that ended it, if one did."""
    harness_version: str | None = None
    service_name: str | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    assumed_cost: float = 0
    """What the budget counts for its calls of no known cost."""
    solver_digest: str = ""
    """A digest of what the solver was given. While that holds, its patch can be graded anew."""
    origin: str = ""
    """For an imported attempt, digests by any of which it is known if it is imported again."""
    date: str = ""
    """That of the task's commit."""
    since: str = ""
    """The day before which none of the task's answer was committed, if that is known."""
    repository: str = ""
    """It is set only in a comparison of several output folders."""

    @property
    def is_verdict(self) -> bool:
        return self.resolved is not None

    @property
    def folder(self) -> str:
        """Where its files are, from the output folder."""
        recorded = (self.patch or "").rpartition("/")[0]
        # An output folder may have come with a clone, so a line can't lead out of it.
        if recorded.startswith(f"{ATTEMPTS}/") and ".." not in recorded.split("/"):
            return recorded
        return folder_of(self.contender, self.setup, self.task, self.attempt)

    @property
    def name(self) -> str:
        """As `explain` and the report know it."""
        return f"{self.contender}/{self.task}/{self.attempt}"

    @property
    def usage(self) -> Usage:
        return Usage(
            *(self.calls, self.prompt_tokens, self.completion_tokens, self.cost or 0),
            cached_tokens=self.cached_tokens,
            cache_write_tokens=self.cache_write_tokens,
            assumed=self.assumed_cost,
        )

    def priced(self, price: Price | None) -> "AttemptRecord":
        """With a cost by its tokens, if it was made before its model had a price."""
        if price and self.cost is None and self.usage.tokens:
            return replace(self, cost=round(price.cost(self.usage), 9), assumed_cost=0)
        return self

    @property
    def key(self) -> "AttemptKey":
        """A later line with the same key takes this one's place."""
        return self.contender, self.setup, self.task, self.task_digest, self.attempt


type AttemptKey = tuple[str, str, str, str, int]


@dataclass(frozen=True)
class _Setups:
    """Release 0.1.0 took a setup's digest of fewer inputs. This maps those to today's."""

    setups: dict[str, str]


class ResultsFile:
    """The attempts so far. Safe to share between threads."""

    def __init__(self, output: Path) -> None:
        self._output = output
        self._path = output / RESULTS
        self._lock = Lock()
        self.lines = attempts_in(output)

    def adopt(self, setups: Mapping[str, str]) -> None:
        """Tie each digest of release 0.1.0 to today's, so that it never fits a later setup."""
        stored = {line.setup for line in self.lines}
        if new := {earlier: setup for earlier, setup in setups.items() if earlier in stored}:
            known = _Setups(_setups_in(self._output) | new)
            write_record(own_path(self._output, _SETUPS), known, FORMAT_VERSION)
            self.lines = attempts_in(self._output)

    def add(self, attempt: AttemptRecord) -> None:
        with self._lock, self._path.open("ab") as file:
            self.lines.append(attempt)
            file.write(encode(attempt) + b"\n")


@contextmanager
def open_results(output: Path) -> Iterator[ResultsFile]:
    """Lock the file, and drop a last line that a killed run left unfinished."""
    path = own_path(output, RESULTS)
    own_path(output, ATTEMPTS)
    busy = InputError(f"Another `eval` is running on {output}.", "Wait for it.")
    with hold_or_raise(path, lambda: busy) as file:
        results = ResultsFile(output)
        whole, newline, rest = path.read_bytes().rpartition(b"\n")
        if _is_cut_short(rest):
            file.truncate(len(whole + newline))
        elif rest:
            file.write(b"\n")
            file.flush()
        yield results


def own_path(output: Path, name: str) -> Path:
    """A path that is safe to write: an output folder in a clone could have links to anywhere."""
    for part in (Path(name), *Path(name).parents[:-1]):
        if (output / part).is_symlink():
            raise InputError(
                f"{output / part} is a link, and `eval` writes through none.",
                "Remove it, or put what it leads to in its place.",
            )
    return output / name


def attempts_in(output: Path) -> list[AttemptRecord]:
    setups = _setups_in(output)
    lines = read_results(output / RESULTS) if (output / RESULTS).is_file() else []
    return [replace(a, setup=setups[a.setup]) if a.setup in setups else a for a in lines]


def read_results(path: Path) -> list[AttemptRecord]:
    *lines, rest = path.read_bytes().split(b"\n")
    attempts = []
    for number, line in enumerate(lines if _is_cut_short(rest) else [*lines, rest], 1):
        try:
            if line.strip():
                attempt = parse_record(line, f"{path}:{number}", AttemptRecord, FORMAT_VERSION)
                attempts.append(_with_blame(attempt))
        except (DamagedRecordError, RecursionError):
            raise InputError(
                f"{path}:{number}: this is not the record of an attempt.",
                "Delete the line, and that attempt is made again.",
            ) from None
    return attempts


def imported_names(lines: Iterable[AttemptRecord]) -> list[str]:
    """The contenders whose attempts were imported."""
    return list(dict.fromkeys(line.contender for line in lines if line.setup == IMPORTED))


def folder_of(contender: str, setup: str, task: str, attempt: int) -> str:
    """An attempt's folder. A contender's name may be any text, so it is escaped."""
    name = re.sub(r"[^A-Za-z0-9_-]", lambda odd: f"%{ord(odd[0]):x}", contender)
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return f"{ATTEMPTS}/{name}{setup and '-'}{setup}/{task}/{attempt}"


def _with_blame(line: AttemptRecord) -> AttemptRecord:
    """Release 0.1.0 gave no verdict on a failure, whoever caused it. Its reason says who did."""
    if line.outcome is not AttemptStatus.HARNESS_FAILED or line.is_verdict or line.patch is None:
        return line
    if answered := _STATUS.match(line.reason):
        is_outage = error_source(int(answered[1]), answered[2]) is ErrorSource.SERVICE
    elif line.reason.startswith("The model service"):
        is_outage = "an empty reply" not in line.reason
    else:
        is_outage = line.network == "open" and not line.calls and indicates_outage(line.reason)
    return (
        replace(line, outcome=AttemptStatus.ERROR) if is_outage else replace(line, resolved=False)
    )


def _setups_in(output: Path) -> dict[str, str]:
    stored = read_record(output / _SETUPS, _Setups, FORMAT_VERSION)
    return stored.setups if stored else {}


def _is_cut_short(last_line: bytes) -> bool:
    return last_line.startswith(b"{") and not last_line.rstrip().endswith(b"}")
