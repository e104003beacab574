"""Finishing a dispatch run, and logging it in `.stress_stack/runs/`.

Each run has a folder there, and a line in the index.
"""

import json
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from stress_stack.agents.checkout import Checkout
from stress_stack.agents.dispatch.results import AttemptVerdict, DispatchRun, DispatchStatus
from stress_stack.agents.dispatch.routing import RoutingDecision
from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import InputError
from stress_stack.store.atomic import write_atomically
from stress_stack.store.locks import hold
from stress_stack.store.records import versioned
from stress_stack.store.store import claim_workspace
from stress_stack.store.values import Json, plain, readable

RUN_INDEX = "index.jsonl"
_TAIL_BYTES = 2**20
_MOST_NAMED = 10


@dataclass(frozen=True)
class RunLog:
    checkout: Checkout
    id: str
    redactor: Redactor

    @classmethod
    def begin(cls, checkout: Checkout, role: str, redactor: Redactor) -> "RunLog":
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{role[:40]}-{secrets.token_hex(3)}"
        return cls(checkout, name, redactor)

    @property
    def folder(self) -> Path:
        return self.checkout.workspace / "runs" / self.id

    def write(self, name: str, content: str | bytes) -> Path:
        # This is repeated for each write, because an agent may have run `git clean` meanwhile.
        claim_workspace(self.checkout.workspace)
        data = content.encode(errors="replace") if isinstance(content, str) else content
        write_atomically(self.folder / name, self.redactor.clean(data))
        return self.folder / name

    def save(self, run: DispatchRun) -> None:
        self.write("run.json", readable(versioned(run_document(run))))

    def close(self, run: DispatchRun) -> None:
        self.save(run)
        if run.report:
            self.write("report.md", run.report)
        line = versioned(run_document(run))
        for bulky in ("report", "starts", "message", "folder"):
            del line[bulky]
        line["attempts"] = [
            plain({"route": a.route, "verdict": a.verdict, "seconds": a.seconds, "cost": a.cost})
            for a in run.attempts
        ]
        path = self.folder.parent / RUN_INDEX
        # A repository could commit a link here, to have its own text added to the user's files.
        if path.is_symlink():
            path.unlink()
        with hold(path) as index:
            index.seek(max(index.seek(0, 2) - 1, 0))
            # A line that a crash cut short must not swallow this one.
            separator = b"" if index.read(1) in (b"", b"\n") else b"\n"
            index.write(separator + self.redactor.clean(json.dumps(line).encode()) + b"\n")


def run_document(run: DispatchRun) -> dict[str, Json]:
    """The run as JSON. Its `route` gave the first report, or else was the last to be tried."""
    fields = plain(run)
    assert isinstance(fields, dict)
    decisive = (*run.reported[:1], *run.attempts[-1:])
    return fields | {
        "outcome": run.status.name.lower(),
        "route": plain(decisive[0].route) if decisive else None,
        "cost": run.cost,
        "report": run.report,
    }


def last_writer(checkout: Checkout) -> str | None:
    """The model family of the latest run that was allowed to edit this checkout, and reported."""
    try:
        with (checkout.workspace / "runs" / RUN_INDEX).open("rb") as index:
            index.seek(max(index.seek(0, 2) - _TAIL_BYTES, 0))
            lines = index.read().splitlines()
    except OSError:
        return None
    for line in reversed(lines):
        try:
            run = json.loads(line)
            # A plain model call edits nothing, but its answer to `implement` is meant to be
            # applied.
            wrote = run["route"]["harness"] or run["role"] == "implement"
            if wrote and run["read_only"] is False and run["outcome"] == "reported":
                return str(run["route"]["family"])
        except (ValueError, KeyError, TypeError):
            continue
    return None


def check_destination(path: Path) -> None:
    """Checks that a report can be written to `path`, before any work is paid for."""
    existing = next(place for place in (path, *path.absolute().parents) if place.exists())
    if path.is_dir():
        raise InputError(f"{path} is a folder.", "Name a file for the report.")
    if not os.access(existing, os.W_OK) or (existing != path and not existing.is_dir()):
        raise InputError(f"The report can't be written to {path}.", "Name another file.")


def finish_run(
    log: RunLog, run: DispatchRun, decision: RoutingDecision, report_to: Path | None
) -> DispatchRun:
    elapsed = datetime.now(UTC) - datetime.fromisoformat(run.started or "")
    run = replace(run, seconds=round(elapsed.total_seconds(), 3), starts=())
    last = {attempt.route: attempt.verdict for attempt in run.attempts}
    for attempt in run.attempts:
        if attempt.escalated_from:
            last.pop(attempt.escalated_from, None)
    if run.reported and not run.message:
        run = replace(run, status=DispatchStatus.REPORTED)
    else:
        is_late = set(last.values()) == {AttemptVerdict.OUT_OF_TIME} and not run.message
        said = [*(attempt.summary for attempt in run.attempts), run.message]
        message = "\n".join(filter(None, said))
        run = replace(
            run,
            status=DispatchStatus.OUT_OF_TIME if is_late else DispatchStatus.FAILED,
            message=message,
        )
    run = replace(run, warnings=(*run.warnings, *_warnings(run, decision)))
    log.close(run)
    if run.report and report_to:
        report_to.parent.mkdir(parents=True, exist_ok=True)
        report_to.write_bytes(run.report.encode(errors="replace"))
    return run


def _warnings(run: DispatchRun, decision: RoutingDecision) -> Iterator[str]:
    yield from decision.family_warning([attempt.route for attempt in run.reported])
    for attempt in run.attempts:
        label, more = attempt.route.label, len(attempt.changed) - _MOST_NAMED
        files = ", ".join(attempt.changed[:_MOST_NAMED]) + (f" and {more} more" * (more > 0))
        has_failed = attempt.verdict is not AttemptVerdict.REPORTED
        if has_failed and run.status is DispatchStatus.REPORTED:
            yield attempt.summary
        if files and run.read_only:
            yield (
                f"The role is read-only, and {label} changed {files}. That was in a throw-away "
                "copy; the run's folder keeps the diff."
            )
        elif files and has_failed:
            yield f"{label} did not finish, and left its edits in {files}."
        if not (run.read_only or attempt.route.harness or has_failed):
            yield f"{label} is a plain model call, which can't edit. Give the role a harness."
        yield from attempt.notes
