"""The merge gate's verdict: what it holds, where it is stored, and when it is out of date."""

import textwrap
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from stress_stack.domain.prose import counted, listed
from stress_stack.store.records import DamagedRecordError, read_record, write_record
from stress_stack.store.store import WORKSPACE, claim_workspace
from stress_stack.store.worktrees import snapshot
from stress_stack.workflow.base_branch import BaseBranch, NoBaseError, find_base
from stress_stack.workflow.shell import CommandRun


class FailureKind(StrEnum):
    PROTECTED = "protected"
    SPEC = "spec"
    VERIFY = "verify"
    TREE = "tree"
    NEW_TESTS = "new_tests"
    EVIDENCE = "evidence"


@dataclass(frozen=True)
class MergeFailure:
    kind: FailureKind
    subject: str
    """A path, a key or a command."""
    detail: str


@dataclass(frozen=True)
class NewTests:
    """What the change's tests do on the base."""

    failing: tuple[str, ...] = ()
    """The tests that pass with the change, and fail on behaviour without it."""
    passing: tuple[str, ...] = ()
    """The new tests that also pass without the change."""
    reason: str = ""
    """Why none fails, if none does."""
    applies: bool = True

    @property
    def summary(self) -> str:
        if not self.failing:
            return f"{'not shown' if self.applies else 'not applicable'}: {self.reason}"
        idle = f". New, but passing there too: {listed(self.passing)}" if self.passing else ""
        return f"failing on the base and passing now: {listed(self.failing, 10)}{idle}"


@dataclass(frozen=True)
class MergeVerdict:
    tree: str
    """git's id for the files that were judged."""
    base: BaseBranch
    pr: bool
    """Whether evidence was demanded."""
    changed: tuple[str, ...]
    failures: tuple[MergeFailure, ...]
    commands: tuple[CommandRun, ...]
    new_tests: NewTests | None
    notes: tuple[str, ...]
    date: str

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def summary(self) -> str:
        lines = [f"ok      verify: {ran.command}" for ran in self.commands if not ran.problem]
        if self.new_tests and all(each.kind is not FailureKind.NEW_TESTS for each in self.failures):
            lines.append(f"{'ok' if self.new_tests.failing else 'note':8}{self.new_tests.summary}")
        for failure in self.failures:
            first, _, rest = failure.detail.partition("\n")
            lines.append(f"FAILED  {failure.kind}: {failure.subject}: {first}")
            lines += [textwrap.indent(rest, " " * 8)] if rest else []
        lines += [f"note    {note}" for note in self.notes]
        outcome = (
            "passed" if self.passed else f"failed, with {counted(len(self.failures), 'fault')}"
        )
        files = counted(len(self.changed), "changed file")
        lines.append(
            f"The gate {outcome}: {files} against {self.base.label}, tree {self.tree[:12]}."
        )
        return "\n".join(lines)


def gate_folder(root: Path) -> Path:
    workspace = root / WORKSPACE
    claim_workspace(workspace)
    return workspace / "gate"


def save_verdict(root: Path, verdict: MergeVerdict | None) -> None:
    path = gate_folder(root) / "verdict.json"
    if verdict:
        write_record(path, verdict)
    else:
        path.unlink(missing_ok=True)


def current_verdict(root: Path, base: str | None = None) -> MergeVerdict | None:
    """The last verdict, unless the files or the base have changed since.

    `base` defaults to the verdict's own.
    """
    try:
        verdict = read_record(gate_folder(root) / "verdict.json", MergeVerdict)
    except DamagedRecordError:  # A verdict is only a cache: running the gate makes it again.
        return None
    if verdict is None:
        return None
    try:
        now = find_base(root, base or verdict.base.ref)
    except NoBaseError:
        return None
    is_same = (now.commit, now.fork) == (verdict.base.commit, verdict.base.fork)
    return verdict if is_same and snapshot(root) == verdict.tree else None
