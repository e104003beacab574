"""Runs a test that is one command. It is judged as CTest would, but must not exit early.

The cases of a Catch2 or doctest program are run in this way too, each by a command that names it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from copy import copy

from stress_stack.runners.processes import Command, Exit
from stress_stack.runners.session import Session
from stress_stack.runners.supervisor import Supervisor, run_timed

from .ctest import CTestEntry
from .line_coverage import LineCoverage
from .probe import ProbedFramework, ProbeEvent, explain_exit, log_outcome
from .programs import MAIN, CaseNaming
from .source_files import SourceFiles, line_at

_EXITS = re.compile(r"\b(?:_?exit|_Exit|quick_exit)\s*\(\s*(?!EXIT_FAILURE\s*\)|-?[1-9]\d*\s*\))")
_COMPLAINT = re.compile(r"(?i)assert|fail|error")
_NO_NAME = re.compile(r"\[doctest\] .*|={20,}|")


def run_command(
    session: Session,
    sources: SourceFiles,
    coverage: LineCoverage,
    entry: CTestEntry,
    files: Sequence[str],
) -> None:
    """`files` are the test's own, from the tree's root, with the main one first."""
    supervisor = Supervisor(session)
    command = _OneCommand(supervisor, sources, entry, files)
    session.reads()
    coverage.collect(None)
    (result,) = supervisor.run(command)
    result.reads.update(session.reads())
    if not session.wants(entry.name):
        return  # it only sets up a fixture
    coverage.collect(entry.name)
    if result.outcome != "passed":
        log_outcome(entry.name, result.outcome, command.output)
        # A framework may first say where the case is, and only then where it failed.
        place = rf"{re.escape(result.path)}[:(](?!{result.line}\b[:)]*$)(\d+).*(?:\n.+){{0,4}}"
        found = re.search(place, command.output, re.MULTILINE)
        lines = [text for text in command.output.splitlines() if _COMPLAINT.search(text)]
        result.failure_line = int(found[1]) if found else result.line
        result.message = found[0] if found else "\n".join([*lines[:3], result.message])
    session.report([result])


def named_cases(session: Session, entry: CTestEntry, naming: CaseNaming) -> list[CTestEntry]:
    """An entry for each case. It is empty if the program won't list them."""
    argv = [*entry.argv, *naming.listing]
    ended = run_timed(session, Command(argv, entry.folder, entry.variables, quiet=True))
    names = [line for line in ended.output.split("\n") if not _NO_NAME.fullmatch(line)]
    # Catch2 2 exits with the number of cases.
    if ended.timed_out or ended.status not in (0, min(len(names), 255)):
        return []
    cases = []
    for name in dict.fromkeys(re.sub(r'^"(#.*)"$', r"\1", name) for name in names):
        case = copy(entry)
        case.name, case.case = f"{entry.prefix}::{name}", name
        case.argv = [*entry.argv, naming.option + re.sub(naming.special, r"\\\g<0>", name)]
        case.properties = {**entry.properties, "SKIP_REGULAR_EXPRESSION": [naming.nothing_ran]}
        cases.append(case)
    return cases


class _OneCommand(ProbedFramework):
    def __init__(
        self, supervisor: Supervisor, sources: SourceFiles, entry: CTestEntry, files: Sequence[str]
    ) -> None:
        super().__init__(supervisor, entry)
        self.output = ""
        self._sources, self._own_files = sources, files
        self._returned: list[int] = []
        supervisor.planned([entry.name])

    def command(self) -> Command:
        place = _place(self._sources, self.entry, self._own_files)
        self.supervisor.started(self.entry.name, *place)
        return self.probed(self.entry.argv, {})

    def handle(self, event: ProbeEvent) -> None:
        if event.kind == "returned":
            self._returned.append(event.number)

    def process_ended(self, ended: Exit) -> None:
        self.output = ended.output
        if not ended.timed_out:
            outcome, message = _judge(self.entry, ended)
            if outcome == "passed" and self._exited_early(ended):
                outcome, message = "crashed", "The program exited before the test had ended."
            self.supervisor.finished(self.entry.name, outcome, message)

    def _exited_early(self, ended: Exit) -> bool:
        if not self.entry.program:
            return False  # a script has no probe
        if self._returned:
            # A handler that runs at exit could replace the status that `main` gave.
            return self._returned != [ended.status]
        own = (self._sources.code(f"{self.session.tree}/{path}") for path in self._own_files)
        return not (self.entry.is_judged_by_ctest or any(map(_EXITS.search, own)))


def _judge(entry: CTestEntry, ended: Exit) -> tuple[str, str]:
    def printed(name: str) -> bool:
        return any(_matches(pattern, ended.output) for pattern in entry.properties.get(name, ()))

    if ended.signalled:
        return explain_exit(ended)
    if ended.status == entry.properties.get("SKIP_RETURN_CODE") or printed(
        "SKIP_REGULAR_EXPRESSION"
    ):
        return "skipped", ""
    if printed("FAIL_REGULAR_EXPRESSION"):
        problem = "It printed what it must not."
    elif entry.properties.get("PASS_REGULAR_EXPRESSION"):
        problem = "" if printed("PASS_REGULAR_EXPRESSION") else "It did not print what it must."
    else:
        problem = explain_exit(ended)[1] if ended.status else ""
    if entry.properties.get("WILL_FAIL"):
        problem = "" if problem else "It succeeded, and must fail."
    return ("failed" if problem else "passed"), problem


def _matches(pattern: str, output: str) -> bool:
    try:
        return bool(re.search(pattern, output, re.DOTALL))
    except re.error:
        return pattern in output


def _place(sources: SourceFiles, entry: CTestEntry, files: Sequence[str]) -> tuple[str, int]:
    """Where the case that the command names is written, as for Catch2; else where `main` is."""
    name = re.escape(entry.case.replace("Scenario: ", "").strip())
    for pattern in [*([re.compile(rf'\w+\s*\([^()"]*"{name}"')] if name else ()), MAIN]:
        for path in files:
            text = sources.text(f"{sources.tree}/{path}")
            if found := pattern.search(text):
                return path, line_at(text, found.start())
    return files[0], 0
