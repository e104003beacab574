"""A test that is one command, judged as CTest would, except that it must not end early."""

from __future__ import annotations

import re
from collections.abc import Sequence

from stress_stack.runners.session import Ran, Session

from .contents import Contents, line_at
from .events import Event, ending, run_probed, show
from .linking import MAIN
from .listing import Entry
from .meter import Meter

_EXITS = re.compile(r"\b(?:_?exit|_Exit|quick_exit)\s*\(\s*(?!EXIT_FAILURE\s*\)|-?[1-9]\d*\s*\))")
_COMPLAINT = re.compile(r"(?i)assert|fail|error")


def run_whole(
    session: Session, contents: Contents, meter: Meter, entry: Entry, files: Sequence[str]
) -> None:
    """`files` are the test's own, from the tree's root, with the main one first."""
    returned: list[int] = []

    def hear(event: Event) -> None:
        if event.kind == "returned":
            returned.append(event.number)

    session.reads()
    meter.collect(None)
    ran = run_probed(session, entry, entry.argv, {}, hear)
    reads = session.reads()
    if not session.wants(entry.name):
        return  # it only sets up a fixture
    meter.collect(entry.name)
    outcome, message = _judged(entry, ran)
    # A handler that runs at exit could replace the status that `main` gave.
    if outcome == "passed" and entry.program and returned != [ran.status]:
        own = (contents.code(f"{session.tree}/{path}") for path in files)
        if returned or not (entry.is_judged_whole or any(map(_EXITS.search, own))):
            outcome, message = "crashed", "The program exited before the test had ended."
    path, line = _place(contents, entry, files)
    failure_line = 0
    if outcome != "passed":
        show(entry.name, outcome, ran.output)
        # A framework may first say where the case is, and only then where it failed.
        place = rf"{re.escape(path)}[:(](?!{line}\b[:)]*$)(\d+).*(?:\n.+){{0,4}}"
        found = re.search(place, ran.output, re.MULTILINE)
        lines = [text for text in ran.output.splitlines() if _COMPLAINT.search(text)]
        failure_line = int(found[1]) if found else line
        message = found[0] if found else "\n".join([*lines[:3], message])
    session.record(entry.name, outcome, path, line, message, failure_line, reads)


def _judged(entry: Entry, ran: Ran) -> tuple[str, str]:
    def printed(name: str) -> bool:
        return any(_matches(pattern, ran.output) for pattern in entry.properties.get(name, ()))

    if ran.timed_out or ran.status > 128:
        return ending(ran)
    if ran.status == entry.properties.get("SKIP_RETURN_CODE") or printed("SKIP_REGULAR_EXPRESSION"):
        return "skipped", ""
    if printed("FAIL_REGULAR_EXPRESSION"):
        problem = "It printed what it must not."
    elif entry.properties.get("PASS_REGULAR_EXPRESSION"):
        problem = "" if printed("PASS_REGULAR_EXPRESSION") else "It did not print what it must."
    else:
        problem = ending(ran)[1] if ran.status else ""
    if entry.properties.get("WILL_FAIL"):
        problem = "" if problem else "It succeeded, and must fail."
    return ("failed" if problem else "passed"), problem


def _matches(pattern: str, output: str) -> bool:
    try:
        return bool(re.search(pattern, output, re.DOTALL))
    except re.error:
        return pattern in output


def _place(contents: Contents, entry: Entry, files: Sequence[str]) -> tuple[str, int]:
    """Where the case that the command names is written, as for Catch2; else where `main` is."""
    name = re.escape(entry.case.replace("Scenario: ", "").strip())
    for pattern in [*([re.compile(rf'\w+\s*\([^()"]*"{name}"')] if name else ()), MAIN]:
        for path in files:
            text = contents.text(f"{contents.tree}/{path}")
            if found := pattern.search(text):
                return path, line_at(text, found.start())
    return files[0], 0
