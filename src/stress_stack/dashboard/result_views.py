"""The views that the report has too, and the code graph."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from flask import Flask, Response, abort, request

from stress_stack.dashboard.code_graph import CodeGraph, Node, read_graph
from stress_stack.dashboard.pages import filter_for, leaf, link, page, results
from stress_stack.dashboard.site import graph_file
from stress_stack.knowledge.index.database import Index
from stress_stack.knowledge.index.projection import INDEX_FILE
from stress_stack.knowledge.index.questions import covering_tests, is_measured, possible_callers
from stress_stack.report.results import Results
from stress_stack.report.search import is_found, words_of
from stress_stack.report.sheets import neighbours, row_of, sheet_of, title_of
from stress_stack.tasks.task import IndexEntry

ROWS = 50
_FILE_BYTES = 256 * 2**10


@dataclass(frozen=True)
class _Indexed:
    """What the index knows of a node, and the graph does not."""

    possible_users: dict[Node, list[int]] | None
    """With the lines. None if the index is too old to have them."""
    tests: list[str] | None
    """None if coverage did not measure it."""


def register(app: Flask) -> None:
    app.get("/")(overview)
    app.get("/tasks")(tasks)
    app.get("/tasks/<id>")(task)
    app.get("/coverage")(coverage)
    app.get("/timeline")(timeline)
    app.get("/eval", endpoint="eval")(evaluation)
    app.get("/hunts")(hunts)
    app.get("/graph")(graph)


def overview() -> Response:
    own = results()
    known = {"run": own.saved.run or own.run, "modules": own.modules, "rejected": own.rejected}
    return page("overview", "overview", shipped=own.shipped, **known)


def tasks() -> Response:
    own = results()
    shown = leaf(_matching(own), ROWS)
    rows = [row_of(own, entry) for entry in shown.items]
    chosen = filter_for("tasks")
    return page("tasks", "tasks", shipped=own.shipped, leaf=shown, rows=rows, chosen=chosen)


def task(id: str) -> Response:
    own = results()
    shipped = own.shipped
    if not shipped or id not in shipped.positions:
        abort(404, f"There is no task {id}.")
    entry = shipped.tasks[shipped.positions[id]]
    among = _matching(own, also=entry)
    position = next(at for at, each in enumerate(among) if each is entry)
    before, after = neighbours(among, position)
    sheet = sheet_of(own.places.output, entry, _FILE_BYTES)
    return page(
        "task",
        "tasks",
        title=sheet.title,
        task=sheet,
        before=before,
        after=after,
        back=link("tasks", page=str(position // ROWS + 1) if position >= ROWS else ""),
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
    return page("eval", "eval", scoreboard=results().scoreboard)


def hunts() -> Response:
    return page("hunts", "hunts", hunts=results().hunts)


def graph() -> Response:
    own, asked = results(), request.args
    code = own.read(graph_file(own.places), read_graph)
    if code is None or "id" not in asked:
        shown = leaf(code.search(asked.get("q", "")) if code else [], ROWS)
        return page("graph", "graph", code=code, leaf=shown, chosen=asked)
    node = code.nodes.get(asked["id"]) or abort(404, f"The graph has no {asked['id']}.")
    entries = own.shipped.tasks if own.shipped else ()
    return page(
        "node",
        "graph",
        title=node.name,
        node=node,
        tasks=[entry.id for entry in entries if node.id in (entry.module, entry.provenance.symbol)],
        indexed=_indexed(code, node),
    )


def _matching(own: Results, also: IndexEntry | None = None) -> Sequence[IndexEntry]:
    """The tasks that the address's filter lets through."""
    entries, fields = own.shipped.tasks if own.shipped else (), filter_for("tasks")
    words = words_of(fields.pop("q", ""))

    def fits(entry: IndexEntry) -> bool:
        is_chosen = all(getattr(entry, name) == value for name, value in fields.items())
        return is_chosen and is_found(entry, partial(title_of, own, entry), words)

    return [each for each in entries if each is also or fits(each)] if words or fields else entries


def _indexed(code: CodeGraph, node: Node) -> _Indexed | None:
    """None without an index."""
    workspace = results().places.workspace
    if workspace is None or not (path := workspace / "knowledge" / INDEX_FILE).is_file():
        return None
    with closing(Index(path)) as index:
        calls = possible_callers(index, node.id, members=False)
        tests = covering_tests(index, node.id) if is_measured(index, node.id) else None
    if calls is None:
        return _Indexed(None, tests)
    lines: dict[Node, list[int]] = {}
    for call in calls:
        if (caller := code.nodes.get(call.caller)) and caller not in node.users:
            lines.setdefault(caller, []).append(call.line)
    return _Indexed(lines, tests)
