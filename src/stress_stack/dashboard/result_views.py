"""The views that the report has too: overview, tasks, coverage, timeline, eval and hunts."""

from collections.abc import Sequence
from functools import partial

from flask import Flask, Response, abort, request

from stress_stack.dashboard.pages import PAGE_ROWS, filter_for, link, page, paginate, results
from stress_stack.report.attempt_view import Grid, attempt_page
from stress_stack.report.results import ResultReader
from stress_stack.report.search import is_found, words_of
from stress_stack.report.task_view import neighbours, page_of, row_of, title_of
from stress_stack.tasks.task import IndexEntry

_FILE_BYTES = 256 * 2**10


def register(app: Flask) -> None:
    app.get("/")(overview)
    app.get("/tasks")(tasks)
    app.get("/tasks/<id>")(task)
    app.get("/coverage")(coverage)
    app.get("/timeline")(timeline)
    app.get("/eval", endpoint="eval")(evaluation)
    app.get("/attempt")(attempt)
    app.get("/hunts")(hunts)


def overview() -> Response:
    own = results()
    known = {"run": own.saved.run or own.run, "modules": own.modules, "rejected": own.rejected}
    return page("overview", "overview", shipped=own.shipped, **known)


def tasks() -> Response:
    own = results()
    shown = paginate(_matching(own), PAGE_ROWS)
    rows = [row_of(own, entry) for entry in shown.items]
    chosen = filter_for("tasks")
    return page("tasks", "tasks", shipped=own.shipped, list_page=shown, rows=rows, chosen=chosen)


def task(id: str) -> Response:
    own = results()
    shipped = own.shipped
    if not shipped or id not in shipped.positions:
        abort(404, f"There is no task {id}.")
    entry = shipped.tasks[shipped.positions[id]]
    among = _matching(own, also=entry)
    position = next(at for at, each in enumerate(among) if each is entry)
    before, after = neighbours(among, position)
    task_page = page_of(own, entry, _FILE_BYTES)
    return page(
        "task",
        "tasks",
        title=task_page.title,
        task=task_page,
        before=before,
        after=after,
        back=link("tasks", page=str(position // PAGE_ROWS + 1) if position >= PAGE_ROWS else ""),
        is_filtered=bool(filter_for("tasks")),
    )


def coverage() -> Response:
    return page("coverage", "coverage", shipped=results().shipped, modules=results().modules)


def timeline() -> Response:
    last, maker = results().run, results().saved.run
    runs = [("The last run", last)] if last else []
    if maker and maker != last:
        runs.append(("The run that made the output", maker))
    return page("timeline", "timeline", runs=runs)


def evaluation() -> Response:
    own = results()
    summary = own.evaluation
    return page(
        "eval",
        "eval",
        evaluation=summary,
        grid=summary and Grid.of(summary, own.attempts),
        task_pages_for=own.shipped.positions if own.shipped else (),
        attempt_address=lambda each: link("attempt", id=each.name),
        attempts_outside=0,
    )


def attempt() -> Response:
    own, name = results(), request.args.get("id", "")
    record = next((record for record in own.attempts if record.name == name), None)
    if record is None:
        abort(404, f"There is no attempt {name}.")
    shown = attempt_page(own.paths.output, record, _FILE_BYTES)
    return page("attempt", "eval", title=name, attempt=shown, back=link("eval"))


def hunts() -> Response:
    return page("hunts", "hunts", hunts=results().hunts)


def _matching(own: ResultReader, also: IndexEntry | None = None) -> Sequence[IndexEntry]:
    """The tasks that the address's filter lets through."""
    entries, fields = own.shipped.tasks if own.shipped else (), filter_for("tasks")
    words = words_of(fields.pop("q", ""))

    def fits(entry: IndexEntry) -> bool:
        is_chosen = all(getattr(entry, name) == value for name, value in fields.items())
        return is_chosen and is_found(entry, partial(title_of, own, entry), words)

    return [each for each in entries if each is also or fits(each)] if words or fields else entries
