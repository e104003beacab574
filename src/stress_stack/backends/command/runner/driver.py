"""The entry of the test runner for a command: runs it, and reads the files that it wrote."""

from __future__ import annotations

import os
import re
from collections import Counter
from glob import escape, glob
from pathlib import Path

from stress_stack.runners.processes import Command, Exit, end_descendants
from stress_stack.runners.session import Session
from stress_stack.runners.supervisor import run_timed
from stress_stack.runners.workspace import identity, remove

from .places import TestPlaces
from .result_files import Case, read_cases

_PROJECT = Path("/opt/project")
_ADDED = Path("/opt/env/added")
_LAST_LINES = 5
_ERROR = re.compile(r"(?i)(?:error|exception|cannot|can't|could not|not found|no such)\b")
# A name may show an object, whose address differs from run to run.
_ADDRESS = re.compile(r"\b0x[0-9a-f]{9,}\b")
_FRAME = re.compile(r"\s*(?:#\d* |at |from ).*:\d+")


def drive(session: Session) -> None:
    session.results.protection = "basic"
    patterns = (_PROJECT / "results").read_text().splitlines()
    _remove_installed(_ADDED, Path(session.tree))
    places, before = TestPlaces(session), _result_files(session, patterns)
    variables = {"TEST_TREE": session.tree, **session.shifted_clock()}
    ended = run_timed(session, Command([f"{_PROJECT}/bin/run-tests"], variables=variables))
    # Nothing may still be writing the files when they are read.
    end_descendants()
    if ended.timed_out:
        session.load_error("", "the test command ran out of time", timed_out=True)
        return
    cases: list[Case] = []
    for path, written in sorted(_result_files(session, patterns).items()):
        try:
            cases += read_cases(Path(path).read_bytes()) if written != before.get(path) else []
        except ValueError as error:
            session.load_error(os.path.relpath(path, session.tree), str(error))
    if not cases and not session.results.load_errors:
        # With a path, this counts as code that was not built, and not as a test that failed.
        session.load_error(patterns[0].lstrip("/"), _without_results(ended, patterns))
    namesakes: Counter[str] = Counter()
    for case in cases:
        name = "::".join(filter(None, (case.group, case.name))).replace(f"{session.tree}/", "")
        name = _ADDRESS.sub("0x", name)
        path, line = places.of(case, namesakes[name])
        namesakes[name] += 1
        test = name if namesakes[name] == 1 else f"{name} #{namesakes[name]}"
        failed_at = places.failure_line(path, case.details)
        session.record(test, case.outcome, path, line, case.message, failed_at)


def _result_files(session: Session, patterns: list[str]) -> dict[str, tuple[int, int]]:
    """Each with what tells whether it was written since. One that was planted is then not read."""
    found = (
        path
        for pattern in patterns
        for path in glob(os.path.join(escape(session.folder), pattern), recursive=True)  # noqa: PTH118, PTH207
    )
    return {path: identity(Path(path).stat()) for path in found if Path(path).is_file()}


def _remove_installed(added: Path, place: Path) -> None:
    """A solver's copy of an installed folder must not stand in for the environment's."""
    for entry in added.iterdir() if added.is_dir() else ():
        own = place / entry.name
        if (entry / "CACHEDIR.TAG").exists() or (own.is_symlink() and entry.is_dir()):
            remove(str(own))
        elif entry.is_dir():
            _remove_installed(entry, own)


def _without_results(ended: Exit, patterns: list[str]) -> str:
    lines = [line for line in ended.output.splitlines() if line.strip() and not _FRAME.match(line)]
    errors = [line for line in lines if _ERROR.search(line)]
    how = f"the test command exited with status {ended.status}"
    told = dict.fromkeys([*errors[:4], *lines[-_LAST_LINES:]])
    return "\n".join([f"{how}, and wrote no results to {', '.join(patterns)}", *told])
