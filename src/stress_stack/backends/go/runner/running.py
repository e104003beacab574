"""Running one package's test binary, again and again if a test ends it."""

from __future__ import annotations

import os
import posixpath
import re
from pathlib import Path

from stress_stack.runners.session import Ran, Session

from .ledger import Ledger
from .messages import cause_of_death
from .meter import Meter
from .suite import Package

# With one test at a time, a crash and each line that runs have one test to belong to.
_ALWAYS = ("-test.parallel=1", "-test.paniconexit0")
_MOST_DEATHS_PER_FUNCTION = 4


def run_package(
    session: Session, package: Package, command: list[str], variables: dict[str, str], meter: Meter
) -> str:
    """Why its tests could not start; "" if they could."""
    request, ledger = session.request, Ledger(session, package.folder, meter)
    blamed: list[str] = []
    plan = Path(session.scratch, "plan")
    while True:
        key = os.urandom(16).hex()
        steps = {"run": package.chosen, "omit": ledger.finished, "fail": blamed}
        lines = [f"{verb} {test}" for verb, tests in steps.items() for test in tests]
        plan.write_bytes(os.fsencode("\n".join([key, *lines])))
        ledger.expect(key)
        ran = session.run(
            [command[0], *_ALWAYS, *command[1:]],
            str(Path(session.tree, package.folder)),
            {**variables, "KIT_PLAN": str(plan)},
            patient=False,
            on_event=ledger.take,
        )
        if ledger.is_over and not ledger.current:
            _check_tear_down(session, package, ledger, ran, bool(blamed))
            return ""
        if not ledger.latest:
            return f"before any test ran, {_ending(ran)[1]}"
        _blame(ledger, ran, blamed)
        if request.fail_fast and posixpath.join(package.folder, blamed[-1]) in request.required:
            ledger.settle(blamed[-1].partition("/")[0], *ledger.outcomes[blamed[-1]])


def _blame(ledger: Ledger, ran: Ran, blamed: list[str]) -> None:
    """Between tests, it is most likely a goroutine of the last one that ended the process."""
    test = ledger.current or ledger.latest
    function = test.partition("/")[0]
    outcome, message = _ending(ran)
    line = _line_in(ran.output, function.partition("::")[0], ledger.lines[function])
    ledger.settle(test, outcome, line, message)
    blamed.append(test)
    if sum(each.startswith(f"{function}/") for each in blamed) >= _MOST_DEATHS_PER_FUNCTION:
        ledger.settle(function, outcome, line, message)
    elif test != function:
        # It is run again for its other subtests, and fails then; this is its reason.
        ledger.outcomes.setdefault(function, (outcome, line, message))


def _ending(ran: Ran) -> tuple[str, str]:
    """The outcome of the test that was running, and its message."""
    if ran.timed_out:
        return "timed_out", "it ran for too long"
    cause = cause_of_death(ran.output) if ran.status == 2 else ""
    if cause.startswith("panic: "):
        return "failed", cause
    return "crashed", cause or f"the process ended with status {ran.status}"


def _line_in(output: str, file: str, start: int) -> int:
    """The first line of the test's own file in the last traceback, from its function on."""
    trace = output.rpartition("[running]:")[2]
    numbers = re.findall(rf"^\t.*/{re.escape(file)}:(\d+)", trace, re.MULTILINE)
    return min((int(number) for number in numbers if int(number) >= start), default=0)


def _check_tear_down(
    session: Session, package: Package, ledger: Ledger, ran: Ran, has_restarted: bool
) -> None:
    """A TestMain can fail its package after the tests, as one that looks for leaks does."""
    outcomes = {test: outcome for test, (outcome, _, _) in ledger.outcomes.items()}
    if ran.status == 0 or has_restarted or "failed" in outcomes.values():
        return
    message = f"after the tests, {_ending(ran)[1]}"
    for test, outcome in outcomes.items():
        if outcome == "passed" and "/" not in test:
            ledger.settle(test, "errored", 0, message)
    print(f"{posixpath.join('.', package.folder)}: {message}")
