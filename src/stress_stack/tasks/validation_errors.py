"""An error in one candidate's validation: whose trouble it is, and what the user is told of it."""

import errno
import os
import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from stress_stack.domain.errors import (
    CancelledError,
    DownloadError,
    SandboxError,
    StoreError,
    StressStackError,
)
from stress_stack.domain.prose import counted, listed, printable
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.environment.run_tests import TestEnvironment, log_tail
from stress_stack.sandbox.process import Process
from stress_stack.store.os_errors import is_full_disk
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import Candidate, CandidateStatus, Disposition

_UNFETCHED = "its own dependencies could not be downloaded"
_FAILED = "an error stopped its validation"
_BUG = "a bug in stress-stack stopped its validation"
_LONGEST_CAUSE = 500
_MOST_FRAMES = 3
_MOST_NOTES = 5


@dataclass(frozen=True)
class CheckSandbox(Step[bool]):
    """Raises unless a process can still be run in the base tree's environment."""

    kind = "check-sandbox"
    portable = True

    environment: TestEnvironment

    def run(self, context: Context) -> bool:
        recipe, limits = self.environment.recipe, self.environment.limits
        empty = Tree.of(context.objects, {}).digest
        result = context.run(Process("check the sandbox", ("true",), recipe, empty, limits=limits))
        if not result.ok:
            said = log_tail(context.objects, result.log) or result.ending.value
            raise SandboxError(f"The sandbox can no longer run anything: {said}")
        return True

    def is_final(self, result: bool) -> bool:
        return False


def set_aside(
    context: Context, environment: TestEnvironment, candidate: Candidate, error: Exception
) -> Disposition:
    """What becomes of a candidate whose validation raised. It raises if the run can't go on."""
    if isinstance(error, CancelledError | StoreError) or _blames_the_disk(error):
        raise error
    # The same error may come of one odd tree or of a dead sandbox, and only a trial tells which.
    context.get(CheckSandbox(environment))
    if isinstance(error, StressStackError):
        reason, cause = _UNFETCHED if isinstance(error, DownloadError) else _FAILED, str(error)
    else:
        reason, cause = _FAILED if isinstance(error, OSError) else _BUG, _with_place(error)
    return candidate.disposition(CandidateStatus.ERRORED, reason, _shortened(cause))


def require_a_verdict(errored: Sequence[Disposition], verdicts: int) -> None:
    """What befalls every candidate is not the trouble of any one of them."""
    if len(errored) > 1 and not verdicts:
        reason, _ = Counter(each.reason for each in errored).most_common(1)[0]
        first = next(each for each in errored if each.reason == reason)
        raise StressStackError(
            f"None of the {len(errored):,} candidates could be validated. "
            f"As for {first.id}, {reason}: {first.detail}",
            "Mend that and run it again; no work is lost.",
        )


def error_notes(errored: Sequence[Disposition]) -> tuple[str, ...]:
    """One note for each distinct cause, the commonest first."""
    if not errored:
        return ()
    names: dict[tuple[str, str], list[str]] = {}
    for each in errored:
        names.setdefault((each.reason, each.detail), []).append(each.id)
    causes = sorted(names.items(), key=lambda item: -len(item[1]))[:_MOST_NOTES]
    return (
        *(f"{listed(ids)}: {reason}: {detail}" for (reason, detail), ids in causes),
        f"Errors left {counted(len(errored), 'candidate')} with no verdict; `stress-stack explain "
        "errored` has each. The next run tries again, and may then ship other tasks.",
    )


def _blames_the_disk(error: BaseException | None) -> bool:
    if isinstance(error, DownloadError) and os.strerror(errno.ENOSPC) in str(error):
        return True
    while error and not (isinstance(error, OSError) and is_full_disk(error)):
        error = error.__cause__ or error.__context__
    return error is not None


def _with_place(error: Exception) -> str:
    """With the innermost calls of our own, which a report of the bug needs. It holds no path."""
    package = __name__.partition(".")[0]
    places = [
        f"{module}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if (module := frame.f_globals.get("__name__", "")).startswith(f"{package}.")
    ]
    return f"{type(error).__name__}: {error} (in {' < '.join(places[::-1][:_MOST_FRAMES])})"


def _shortened(cause: str) -> str:
    """An error's start says what failed, and the end of an installer's log says why."""
    text, half = printable(" ".join(cause.split())), _LONGEST_CAUSE // 2
    return text if len(text) <= _LONGEST_CAUSE else f"{text[:half]} ... {text[-half:]}"
