"""The views of agents' work: routing, dispatches, workflow runs and lessons."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from flask import Flask, Response, abort, redirect, request
from werkzeug import Response as AnyResponse

from stress_stack.agents.dispatch.agent_environments import check_environments
from stress_stack.agents.dispatch.plan import plan_dispatch
from stress_stack.agents.dispatch.results import AttemptVerdict, DispatchRun, DispatchStatus
from stress_stack.agents.dispatch.routing import DispatchOrder, role_names
from stress_stack.agents.lessons import LessonStatus
from stress_stack.agents.role_routes import Route
from stress_stack.dashboard.pages import dashboard_state, link, page, paginate
from stress_stack.domain.errors import InputError
from stress_stack.report.charts import Timeline, TimeSpan, Track
from stress_stack.report.excerpts import excerpt
from stress_stack.store.records import require_record
from stress_stack.workflow.work.runs import WorkRun

_DISPATCHES = 50
_WORK_RUNS = 10
_FILE_BYTES = 128 * 2**10
_PAUSE_SECONDS = 1800
"""After so long with nothing running, a new timeline begins."""
_MOST_EVENTS = 60
_TONES = {
    **dict.fromkeys(("reported", "passed", "approved"), "good"),
    **dict.fromkeys(("running", "handed over"), "ran"),
    **dict.fromkeys(("failed", "error", "rejected"), "bad"),
    **dict.fromkeys(("out of time", "refused", "interrupted", "waiting"), "warn"),
}


@dataclass(frozen=True)
class DispatchGroup:
    """Dispatches that ran close together, and share a timeline."""

    started: str
    timeline: Timeline


def register(app: Flask) -> None:
    app.get("/agents")(agents)
    app.get("/dispatches")(dispatches)
    app.get("/dispatches/<id>")(dispatch)
    app.get("/work")(work)
    app.get("/lessons")(lessons)
    app.post("/lessons/<id>")(decide)


def agents() -> Response:
    loaded = dashboard_state().spec_state.loaded
    sightings = list(check_environments(loaded))
    inside = next((sighting.name for sighting in sightings if sighting.inside), None)
    return page(
        "agents",
        "agents",
        title="Routing",
        sightings=sightings,
        inside=inside,
        starter=inside if loaded.spec.routing.launch == "auto" else None,
        decisions=[
            plan_dispatch(loaded, DispatchOrder(r, direct=True)).decision
            for r in role_names(loaded.spec)
        ],
    )


def dispatches() -> Response:
    shown = paginate(_dispatch_folders(dashboard_state().spec_state.dispatches), _DISPATCHES)
    return page("dispatches", "dispatches", list_page=shown, groups=_dispatch_groups(shown.items))


def dispatch(id: str) -> Response:
    runs = dashboard_state().spec_state.dispatches
    folder = runs / id
    if folder not in _dispatch_folders(runs):
        abort(404, f"There is no run {id}.")
    brief, report = (
        excerpt(runs, folder / name, _FILE_BYTES) for name in ("brief.md", "report.md")
    )
    run = _read_dispatch(folder)
    return page("dispatch", "dispatches", title=id, run=run, brief=brief, report=report)


def work() -> Response:
    work_runs = dashboard_state().spec_state.work_runs
    shown = paginate(work_runs.runs()[::-1] if work_runs else [], _WORK_RUNS)
    runs = [(run, _work_timeline(run)) for run in shown.items]
    return page("work", "work", title="Workflow", list_page=shown, runs=runs)


def lessons() -> Response:
    entries = dashboard_state().spec_state.notebook.entries()
    groups = {
        status: [entry for entry in entries if entry.status is status] for status in LessonStatus
    }
    return page("lessons", "lessons", groups=groups)


def decide(id: str) -> AnyResponse:
    notebook = dashboard_state().spec_state.notebook
    decisions = {"accept": notebook.accept, "reject": notebook.reject}
    decision = decisions.get(request.form.get("decision", "")) or abort(400)
    # An accepted lesson goes into briefs, so it must be the very text that was read.
    if notebook.find(id).text != request.form.get("text"):
        abort(409, "The lesson was reworded after this page showed it. Read it again.")
    decision(id)
    return redirect(link("lessons"), 303)


def _dispatch_folders(runs: Path) -> list[Path]:
    """The newest first: a name starts with its time."""
    return sorted(runs.glob("[0-9]*-*-*-*"), key=lambda folder: folder.name, reverse=True)


def _read_dispatch(folder: Path) -> DispatchRun | None:
    """None while it runs, or if it was killed."""
    return (
        require_record(folder / "run.json", DispatchRun)
        if (folder / "run.json").is_file()
        else None
    )


def _dispatch_groups(folders: Sequence[Path]) -> list[DispatchGroup]:
    """The newest first."""
    tracks = []
    for folder in folders:
        with suppress(ValueError):  # a folder that is not a run's
            tracks.append(_track(folder))
    groups: list[list[Track]] = []
    busy_until = 0.0
    for track in sorted(tracks, key=lambda track: track.span.started):
        if not groups or track.span.started > busy_until + _PAUSE_SECONDS:
            groups.append([])
        groups[-1].append(track)
        busy_until = max(busy_until, track.span.started + track.span.seconds)
    return [_dispatch_group(group) for group in reversed(groups)]


def _work_timeline(run: WorkRun) -> Timeline:
    """The steps end to end. A wait for a person can take days, and would dwarf them."""
    tracks, clock = [], 0.0
    for event in run.events[-_MOST_EVENTS:]:
        label = f"{event.step} {event.phase}" if run.phases[1:] else event.step
        detail = "\n".join(filter(None, (event.summary, _by(event.route, event.cost))))
        tone = _TONES.get(event.outcome, "idle")
        tracks.append(Track(TimeSpan(label, event.outcome, tone, clock, event.seconds, detail)))
        clock += event.seconds
    return Timeline.of(tracks)


def _track(folder: Path) -> Track:
    """Its times are seconds since 1970, until `_dispatch_group` shifts them."""
    day, time, role = folder.name.rpartition("-")[0].split("-", 2)
    started = datetime.strptime(day + time, "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
    try:
        run, why = _read_dispatch(folder), "It is still running, or was killed."
    except InputError as error:
        run, why = None, error.cause
    if run is None:
        return Track(TimeSpan(role, "unfinished", "idle", started, 0, why), id=folder.name)
    started = datetime.fromisoformat(run.started).timestamp() if run.started else started
    parts, ends = [], dict[Route | None, float]()
    for attempt in run.attempts:
        # A panel's seats start together, and an escalation when the attempt before it has failed.
        start = ends.get(attempt.escalated_from, started)
        ends[attempt.route] = start + attempt.seconds
        tone = "good" if attempt.verdict is AttemptVerdict.REPORTED else "bad"
        said = attempt.failure or _by(None, attempt.cost)
        parts.append(
            TimeSpan(attempt.route.label, attempt.verdict, tone, start, attempt.seconds, said)
        )
    outcome = run.status.name.lower().replace("_", " ")
    detail = "" if run.status is DispatchStatus.REPORTED else run.message
    span = TimeSpan(run.role, outcome, _TONES.get(outcome, "idle"), started, run.seconds, detail)
    return Track(span, run.reason, tuple(parts), folder.name)


def _dispatch_group(tracks: Sequence[Track]) -> DispatchGroup:
    zero = tracks[0].span.started

    def shifted(span: TimeSpan) -> TimeSpan:
        return replace(span, started=span.started - zero)

    moved = (replace(t, span=shifted(t.span), parts=tuple(map(shifted, t.parts))) for t in tracks)
    return DispatchGroup(datetime.fromtimestamp(zero, UTC).isoformat(), Timeline.of(moved))


def _by(route: str | None, cost: float | None) -> str:
    return ", ".join(filter(None, (route, None if cost is None else f"${cost:.3f}")))
