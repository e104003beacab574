"""Writes report.html when it is out of date, and never over a file that is not ours."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from stress_stack.domain.errors import InputError, StressStackError
from stress_stack.engine.events import Watcher
from stress_stack.report.paths import ResultPaths, stamp
from stress_stack.store.atomic import write_atomically
from stress_stack.store.delivery import claim
from stress_stack.store.records import require_record
from stress_stack.store.untrusted_paths import refuse_escape
from stress_stack.store.values import encode

_GENERATOR_TAG = re.compile(rb'<meta name="generator" content="stress-stack" data-stamp="(\w+)">')
_CHECKSUM = re.compile(rb"<!-- sha256 (\w+) -->")
_HEAD_BYTES = 512


def refresh_report(output: Path, workspace: Path | None, changed: bool) -> tuple[str, ...]:
    """Bring the report up to date. The tasks stand without it, so a failure is only a note.

    `changed` says that a step ran, which makes this run the one that the report shows.
    """
    paths = ResultPaths(output, workspace)
    try:
        if changed or _stamp_in(paths.report) != _stamp(paths):
            write_report(paths, new_run=changed)
    except (StressStackError, OSError) as error:
        return _unwritten(paths, error)
    return ()


def refresh_comparison(home: Path, outputs: Mapping[str, Path]) -> tuple[str, ...]:
    """Likewise for the summary of several output folders that `eval` has just left in `home`."""
    from stress_stack.evaluation.summary import Evaluation
    from stress_stack.report.page import Rendering, comparison_page

    paths = ResultPaths(home)
    try:
        _check_place(paths.report)
        how = Rendering(_stamp(paths), whole=False, home=home, say=lambda _: None)
        page = comparison_page(paths, require_record(paths.evaluation, Evaluation), outputs, how)
        write_atomically(paths.report, _with_checksum(page))
    except (StressStackError, OSError) as error:
        return _unwritten(paths, error)
    return ()


def write_report(
    paths: ResultPaths,
    to: Path | None = None,
    *,
    whole: bool = False,
    new_run: bool = False,
    watcher: Watcher | None = None,
) -> Path:
    """`whole` lifts the limits on how many tasks and attempts are shown."""
    # These load the template engine, which an `apply` that changes nothing should not wait for.
    from stress_stack.report.page import Rendering, report_page
    from stress_stack.report.results import ResultReader, WorkspaceFacts

    path = to or paths.report
    if not paths.has_results:
        raise InputError(
            f"There is nothing to report: {paths.output} has no {paths.index.name}.",
            "Run `stress-stack apply`, or name the folder that it wrote.",
        )
    refuse_escape(paths.facts)
    if not paths.index.is_file():
        claim(paths.output)
    _check_place(path)
    results = ResultReader(paths)
    if paths.workspace:
        is_new = new_run or not _is_newer(paths.facts, paths.index)
        facts = (
            WorkspaceFacts(results.run, results.modules, results.rejected)
            if is_new
            else results.saved
        )
        write_atomically(paths.facts, encode(replace(facts, hunts=results.hunts)))
    watcher = watcher or Watcher()
    try:
        home, say = None if to else paths.output, partial(watcher.working, "report")
        page = report_page(results, Rendering(_stamp(paths), whole, home, say))
    finally:
        watcher.stopped("report")
    write_atomically(path, _with_checksum(page))
    return path


def _check_place(path: Path) -> None:
    refuse_escape(path)
    if os.path.lexists(path) and _stamp_in(path) is None:
        raise InputError(f"{path} exists, and is not a report of stress-stack's.", "Move it away.")
    if path.is_file() and _is_edited(path.read_bytes()):
        raise InputError(f"{path} was edited since stress-stack wrote it.", "Move it away.")


def _unwritten(paths: ResultPaths, error: Exception) -> tuple[str]:
    return (f"{paths.report.name} was not written: {' '.join(str(error).splitlines())}",)


def _with_checksum(page: bytes) -> bytes:
    """Add a digest of the page, by which an edit is found wherever the file has been copied."""
    checksum = b"<!-- sha256 %s -->" % hashlib.sha256(page).hexdigest().encode()
    return _GENERATOR_TAG.sub(lambda mark: mark[0] + checksum, page, count=1)


def _is_edited(page: bytes) -> bool:
    """The first release's reports have no checksum."""
    if not (checksum := _CHECKSUM.search(page, endpos=2 * _HEAD_BYTES)):
        return False
    return hashlib.sha256(page.replace(checksum[0], b"", 1)).hexdigest().encode() != checksum[1]


def _stamp(paths: ResultPaths) -> str:
    return stamp([paths.index, paths.evaluation, paths.facts, *paths.hunts])


def _stamp_in(report: Path) -> str | None:
    """None if the file is not a report. An empty file counts as one: it has nothing to lose."""
    if not report.is_file():
        return None
    with report.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    found = _GENERATOR_TAG.search(head)
    return found[1].decode() if found else None if head else ""


def _is_newer(path: Path, other: Path) -> bool:
    both = path.exists() and other.exists()
    return both and path.stat().st_mtime_ns >= other.stat().st_mtime_ns
