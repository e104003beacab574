"""What the gate found, and whether that still holds."""

import textwrap
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from stress_stack.agents.dispatch.checkout import Checkout
from stress_stack.domain.prose import counted, listed
from stress_stack.store.store import claim_workspace
from stress_stack.store.worktrees import snapshot
from stress_stack.workflow.records import load_record, save_record
from stress_stack.workflow.trees import Base, NoBaseError, find_base


class Kind(StrEnum):
    PROTECTED = "protected"
    SPEC = "spec"
    VERIFY = "verify"
    TREE = "tree"
    NEW_TESTS = "new_tests"
    EVIDENCE = "evidence"


@dataclass(frozen=True)
class Failure:
    kind: Kind
    subject: str
    """A path, a key or a command."""
    detail: str


@dataclass(frozen=True)
class Ran:
    """A shell command's run."""

    command: str
    problem: str
    """Empty if it succeeded."""
    seconds: float
    tail: str
    log: str = ""
    """The file with all that it printed."""


@dataclass(frozen=True)
class NewTests:
    """What the change's tests do on the base."""

    failing: tuple[str, ...] = ()
    """They pass with the change, and fail on behaviour without it."""
    passing: tuple[str, ...] = ()
    """They are new, and pass without the change too."""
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
class Verdict:
    tree: str
    """git's id for the files that were judged."""
    base: Base
    pr: bool
    """Whether evidence was demanded."""
    changed: tuple[str, ...]
    failures: tuple[Failure, ...]
    commands: tuple[Ran, ...]
    new_tests: NewTests | None
    notes: tuple[str, ...]
    date: str

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def summary(self) -> str:
        lines = [f"ok      verify: {ran.command}" for ran in self.commands if not ran.problem]
        if self.new_tests and all(each.kind is not Kind.NEW_TESTS for each in self.failures):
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
    workspace = Checkout(root, None).workspace
    claim_workspace(workspace)
    return workspace / "gate"


def save_verdict(root: Path, verdict: Verdict | None) -> None:
    path = gate_folder(root) / "verdict.json"
    if verdict:
        save_record(path, verdict)
    else:
        path.unlink(missing_ok=True)


def current_verdict(root: Path, base: str | None = None) -> Verdict | None:
    """The last one, unless the files or the base have changed. `base` defaults to its own."""
    verdict = load_record(gate_folder(root) / "verdict.json", Verdict)
    if verdict is None:
        return None
    try:
        now = find_base(root, base or verdict.base.ref)
    except NoBaseError:
        return None
    is_same = (now.commit, now.fork) == (verdict.base.commit, verdict.base.fork)
    return verdict if is_same and snapshot(root) == verdict.tree else None
