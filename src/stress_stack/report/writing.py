"""Writing report.html, and knowing when that can be left."""

import hashlib
import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from stress_stack.domain.errors import InputError, StressStackError
from stress_stack.engine.events import Watcher
from stress_stack.report.places import Places, stamp
from stress_stack.store.atomic import write_atomically
from stress_stack.store.committed import refuse_escape
from stress_stack.store.delivery import claim
from stress_stack.store.values import encode

_MARK = re.compile(rb'<meta name="generator" content="stress-stack" data-stamp="(\w+)">')
_SEAL = re.compile(rb"<!-- sha256 (\w+) -->")
_HEAD_BYTES = 512


def refresh_report(output: Path, workspace: Path | None, changed: bool) -> tuple[str, ...]:
    """Bring the report up to date. The tasks stand without it, so a failure is only a note.

    `changed` says that a step ran, which makes this run the one that the report shows.
    """
    places = Places(output, workspace)
    try:
        if changed or _stamp_in(places.report) != _stamp(places):
            write_report(places, new_run=changed)
    except (StressStackError, OSError) as error:
        return (f"{places.report.name} was not written: {' '.join(str(error).splitlines())}",)
    return ()


def write_report(
    places: Places,
    to: Path | None = None,
    *,
    whole: bool = False,
    new_run: bool = False,
    watcher: Watcher | None = None,
) -> Path:
    """`whole` lifts the limits on how many tasks are shown."""
    from stress_stack.report.facts import Facts
    from stress_stack.report.page import report_page
    from stress_stack.report.results import Results

    path = to or places.report
    if not places.has_results:
        raise InputError(
            f"There is nothing to report: {places.output} has no {places.index.name}.",
            "Run `stress-stack apply`, or name the folder that it wrote.",
        )
    refuse_escape(path)
    refuse_escape(places.facts)
    if not places.index.is_file():
        claim(places.output)
    if os.path.lexists(path) and _stamp_in(path) is None:
        raise InputError(f"{path} exists, and is not a report of stress-stack's.", "Move it away.")
    if path.is_file() and _is_edited(path.read_bytes()):
        raise InputError(f"{path} was edited since stress-stack wrote it.", "Move it away.")
    results = Results(places)
    if places.workspace:
        is_new = new_run or not _is_newer(places.facts, places.index)
        facts = Facts(results.run, results.modules, results.rejected) if is_new else results.saved
        write_atomically(places.facts, encode(replace(facts, hunts=results.hunts)))
    watcher = watcher or Watcher()
    try:
        page = report_page(results, _stamp(places), whole, partial(watcher.working, "report"))
    finally:
        watcher.stopped("report")
    write_atomically(path, _sealed(page))
    return path


def _sealed(page: bytes) -> bytes:
    """With a digest of the rest, by which an edit is found wherever the file has been copied."""
    seal = b"<!-- sha256 %s -->" % hashlib.sha256(page).hexdigest().encode()
    return _MARK.sub(lambda mark: mark[0] + seal, page, count=1)


def _is_edited(page: bytes) -> bool:
    """The first release's reports have no seal."""
    if not (seal := _SEAL.search(page, endpos=2 * _HEAD_BYTES)):
        return False
    return hashlib.sha256(page.replace(seal[0], b"", 1)).hexdigest().encode() != seal[1]


def _stamp(places: Places) -> str:
    return stamp([places.index, places.evaluation, places.facts, *places.hunts])


def _stamp_in(report: Path) -> str | None:
    """None if it is not a report. An empty file has nothing to lose."""
    if not report.is_file():
        return None
    with report.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    found = _MARK.search(head)
    return found[1].decode() if found else None if head else ""


def _is_newer(path: Path, other: Path) -> bool:
    both = path.exists() and other.exists()
    return both and path.stat().st_mtime_ns >= other.stat().st_mtime_ns
