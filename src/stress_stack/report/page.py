"""Renders the report: every view in one page, which needs no other file."""

import base64
import hashlib
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup, escape

from stress_stack.domain.prose import counted
from stress_stack.evaluation.attempt_records import AttemptRecord
from stress_stack.evaluation.summary import Evaluation
from stress_stack.report.attempt_pages import AttemptPages
from stress_stack.report.attempt_view import Grid
from stress_stack.report.paths import ResultPaths
from stress_stack.report.results import ResultReader
from stress_stack.report.task_view import listed_row, neighbours, page_of, row_of
from stress_stack.report.template_engine import environment
from stress_stack.tasks.task import IndexEntry

MOST_TASK_PAGES = 200
MOST_TASK_PAGE_BYTES = 5 * 2**20
"""The limit on the size of all the tasks that are shown in full."""
MOST_ROWS = 5000
_FILE_BYTES = 32 * 2**10
_EVERYWHERE = frozenset({"/", "/usr", "/usr/local"})
# The output may have been made by someone else, or have come from another machine.
_ANY_HOME = r"/(?:home|Users)/[\w.-]+(?=/\.)|/root(?=/\.)"


@dataclass(frozen=True)
class Rendering:
    stamp: str
    whole: bool
    """Whether to lift the limits on how many tasks and attempts are shown."""
    home: Path | None
    """The page's folder, if it stays with the output folders and so may link to their files."""
    say: Callable[[str], None]


def report_page(results: ResultReader, how: Rendering) -> bytes:
    whole, say = how.whole, how.say
    shipped = results.shipped
    templates = environment(_link)
    entries = shipped.tasks[: None if whole else MOST_ROWS] if shipped else ()

    def task_page(position: int, among: Sequence[IndexEntry]) -> Markup:
        before, after = neighbours(among, position)
        task = page_of(results, among[position], _FILE_BYTES)
        page = templates.get_template("task.html")
        return Markup(page.render(task=task, before=before, after=after, back="#tasks"))

    shown, size = entries if whole else entries[:MOST_TASK_PAGES], 0
    task_pages: list[Markup] = []
    for position in range(len(shown)):
        say(f"task {position + 1} of {len(shown)}")
        task_pages.append(task_page(position, shown))
        size += len(task_pages[-1].encode(errors="replace"))
        if size > MOST_TASK_PAGE_BYTES and not whole:
            # This is now the last task, so it is rendered again with no link to a next one.
            task_pages[-1] = task_page(position, shown[: position + 1])
            break
    facts, cleaned = results.saved, _path_hider(results.paths)
    outputs = {"": results.paths.output}
    body = templates.get_template("report.html").render(
        name=results.name,
        shipped=shipped,
        run=facts.run,
        modules=facts.modules,
        rejected=facts.rejected,
        hunts=facts.hunts,
        **_eval_values(results.evaluation, results.attempts, outputs, how, cleaned),
        task_pages_for={entry.id for entry in entries[: len(task_pages)]},
        rows=[row_of(results, entry) for entry in entries[: len(task_pages)]]
        + [listed_row(results, entry) for entry in entries[len(task_pages) :]],
        task_pages=list(zip(entries, task_pages, strict=False)),
    )
    return _offline(results.name, how.stamp, cleaned(body))


def comparison_page(
    paths: ResultPaths, evaluation: Evaluation, outputs: Mapping[str, Path], how: Rendering
) -> bytes:
    """The report on several output folders, which has only their `eval`."""
    # A task that several folders hold is named after the first. An attempt's files stay in its own.
    names = {(s.task.rpartition("/")[2], s.digest): s.task for s in evaluation.by_task}
    attempts: list[AttemptRecord] = []
    for label, output in outputs.items():
        held = {(attempt.contender, attempt.task) for attempt in attempts}
        for attempt in ResultReader(ResultPaths(output)).attempts:
            task = names.get((attempt.task, attempt.task_digest))
            if task and (attempt.contender, task) not in held:
                attempts.append(replace(attempt, task=task, repository=label))
    name, cleaned = counted(len(outputs), "output folder"), _path_hider(paths)
    values = _eval_values(evaluation, attempts, outputs, how, cleaned)
    template = environment(_link).get_template("comparison.html")
    return _offline(
        name, how.stamp, cleaned(template.render(name=name, task_pages_for=(), **values))
    )


def _eval_values(
    evaluation: Evaluation | None,
    attempts: Sequence[AttemptRecord],
    outputs: Mapping[str, Path],
    how: Rendering,
    cleaned: Callable[[str], str],
) -> dict[str, object]:
    """What eval.html needs, and the attempts' pages."""
    grid = Grid.of(evaluation, attempts) if evaluation else Grid([], [])
    pages = AttemptPages(
        environment(_link), outputs, how.say, "#eval" if "" in outputs else "#overview"
    )
    pages.fill(grid, how.whole)
    if how.home:
        pages.write_rest(grid, how.home, _asset("style.css"), cleaned)
    return {
        "evaluation": evaluation,
        "grid": grid,
        "attempt_pages": pages.inside,
        "attempt_address": pages.address,
        "attempts_outside": len(grid.attempts) - len(pages.inside),
    }


def _offline(name: str, stamp: str, body: str) -> bytes:
    style, script = _asset("style.css"), _asset("page.js") + _asset("report.js")
    page = (
        environment(_link)
        .get_template("offline.html")
        .render(
            name=name,
            stamp=stamp,
            body=Markup(body),
            style=style,
            script=script,
            hashes={"style": _hash(style), "script": _hash(script)},
        )
    )
    return page.encode(errors="replace")


def _path_hider(paths: ResultPaths) -> Callable[[str], str]:
    """Hides this machine's paths. It works on a finished page, so that no view can forget it."""
    own = {str(escape(folder)): folder for folder in _own_folders(paths)}
    either = "|".join([*map(re.escape, sorted(own, key=len, reverse=True)), _ANY_HOME])

    def shortened(found: re.Match[str]) -> str:
        folder, rest = own.get(found[1], ""), found[2] or ""
        # A folder such as /root or /app is also a word: an address, or a path in the sandbox.
        if folder.count("/") == 1:
            is_inside_another = re.match(r"[\w<]", found.string[found.start() - 1])
            if is_inside_another or not (rest and os.path.lexists(folder + rest)):
                return found[0]
        return f"…{rest}"

    return partial(re.compile(rf"({either})(?![\w-])(/[\w.-]+)?").sub, shortened)


def _link(view: str, **values: str) -> str:
    return f"#{view}/{quote(values['id'], errors='replace')}" if "id" in values else f"#{view}"


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("static", name).read_text(encoding="utf-8"))


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _own_folders(paths: ResultPaths) -> set[str]:
    """A toolchain is mounted where it lives, so its place on PATH shows in tracebacks."""
    tools = [os.path.dirname(entry.rstrip("/")) for entry in os.get_exec_path()]  # noqa: PTH120
    named = [os.environ.get(name, "") for name in ("STRESS_STACK_STORE", "XDG_CACHE_HOME", "HOME")]
    around = [paths.output.parent, paths.home, Path.cwd()]
    folders = [*tools, *named, *around, sys.prefix, sys.base_prefix]
    absolute = [str(folder) for folder in folders if str(folder).startswith("/")]
    spellings = (os.path.normpath, os.path.realpath)
    return {spell(folder) for folder in absolute for spell in spellings} - _EVERYWHERE
