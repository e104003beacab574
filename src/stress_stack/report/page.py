"""The report: every view in one page, which needs no other file."""

import base64
import hashlib
from collections.abc import Callable, Sequence
from importlib.resources import files
from urllib.parse import quote

from markupsafe import Markup

from stress_stack.report.privacy import without_paths
from stress_stack.report.rendering import environment
from stress_stack.report.results import Results
from stress_stack.report.sheets import Row, neighbours, row_of, sheet_of
from stress_stack.tasks.task import IndexEntry

MOST_SHEETS = 200
MOST_SHEET_BYTES = 5 * 2**20
"""Of all the tasks that are shown in full."""
MOST_ROWS = 5000
_FILE_BYTES = 32 * 2**10


def report_page(results: Results, stamp: str, whole: bool, say: Callable[[str], None]) -> bytes:
    shipped = results.shipped
    templates = environment(_link)
    entries = shipped.tasks[: None if whole else MOST_ROWS] if shipped else ()

    def sheet(position: int, among: Sequence[IndexEntry]) -> Markup:
        before, after = neighbours(among, position)
        task = sheet_of(results.places.output, among[position], _FILE_BYTES)
        page = templates.get_template("task.html")
        return Markup(page.render(task=task, before=before, after=after, back="#tasks"))

    shown, size = entries if whole else entries[:MOST_SHEETS], 0
    sheets: list[Markup] = []
    for position in range(len(shown)):
        say(f"task {position + 1} of {len(shown)}")
        sheets.append(sheet(position, shown))
        size += len(sheets[-1].encode(errors="replace"))
        if size > MOST_SHEET_BYTES and not whole:
            # Once more, with no link to a next one.
            sheets[-1] = sheet(position, shown[: position + 1])
            break
    facts = results.saved
    body = templates.get_template("report.html").render(
        name=results.name,
        shipped=shipped,
        run=facts.run,
        modules=facts.modules,
        rejected=facts.rejected,
        hunts=facts.hunts,
        scoreboard=results.scoreboard,
        rows=[row_of(results, entry) for entry in entries[: len(sheets)]]
        + [Row(entry) for entry in entries[len(sheets) :]],
        sheets=list(zip(entries, sheets, strict=False)),
    )
    style, script = _asset("style.css"), _asset("page.js") + _asset("report.js")
    page = templates.get_template("offline.html").render(
        name=results.name,
        stamp=stamp,
        body=Markup(without_paths(body, results.places)),
        style=style,
        script=script,
        hashes={"style": _hash(style), "script": _hash(script)},
    )
    return page.encode(errors="replace")


def _link(view: str, **values: str) -> str:
    return f"#{view}/{quote(values['id'], errors='replace')}" if "id" in values else f"#{view}"


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("static", name).read_text(encoding="utf-8"))


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
