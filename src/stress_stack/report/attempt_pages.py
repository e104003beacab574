"""The pages of a report's attempts: the first are inside it, and the rest beside their files."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment
from markupsafe import Markup

from stress_stack.evaluation.attempt_records import ATTEMPTS, GRADE_LOG, AttemptRecord, own_path
from stress_stack.report.attempt_view import Grid, attempt_page, output_of
from stress_stack.store.atomic import write_atomically

MOST_ATTEMPT_PAGES = 200
MOST_ATTEMPT_PAGE_BYTES = 5 * 2**20
"""The limit on the size of all the attempts that are inside the report."""
_INSIDE_BYTES = 32 * 2**10
_BESIDE_BYTES = 128 * 2**10
_PAGE = "attempt.html"
_STYLE = f"{ATTEMPTS}/attempt.css"


@dataclass
class AttemptPages:
    templates: Environment
    outputs: Mapping[str, Path]
    say: Callable[[str], None]
    back: str
    """The address of the grid."""
    inside: dict[str, Markup] = field(default_factory=dict)
    """By the attempt's name."""
    beside: dict[str, str] = field(default_factory=dict)
    """Likewise the others' addresses."""

    def fill(self, grid: Grid, whole: bool) -> None:
        """Failed attempts come first, as those are the ones that people open."""
        size, template = 0, self.templates.get_template("attempt.html")
        for attempt in sorted(grid.attempts, key=lambda attempt: bool(attempt.resolved)):
            is_full = len(self.inside) >= MOST_ATTEMPT_PAGES or size > MOST_ATTEMPT_PAGE_BYTES
            if is_full and not whole:
                return
            self.say(f"attempt {len(self.inside) + 1}")
            page = attempt_page(output_of(attempt, self.outputs), attempt, _INSIDE_BYTES)
            self.inside[attempt.name] = Markup(template.render(attempt=page, back=self.back))
            size += len(self.inside[attempt.name])

    def write_rest(self, grid: Grid, home: Path, style: str, cleaned: Callable[[str], str]) -> None:
        """For a report in `home`. A page is written once, and again only if it is graded anew."""
        rest = [attempt for attempt in grid.attempts if attempt.name not in self.inside]
        outputs = {output_of(attempt, self.outputs) for attempt in rest}
        ways = {output: os.path.relpath(output, home) for output in outputs}
        for output in outputs:
            write_atomically(own_path(output, _STYLE), style.encode())
        for number, attempt in enumerate(rest, 1):
            output, name = output_of(attempt, self.outputs), f"{attempt.folder}/{_PAGE}"
            if _written(output / name) <= _written(output / attempt.folder / GRADE_LOG):
                self.say(f"attempt {number} of {len(rest)}")
                page = cleaned(self._alone(output, attempt))
                write_atomically(own_path(output, name), page.encode(errors="replace"))
            self.beside[attempt.name] = quote(f"{ways[output]}/{name}", errors="surrogateescape")

    def address(self, attempt: AttemptRecord) -> str | None:
        if attempt.name in self.inside:
            return f"#attempt/{quote(attempt.name, errors='replace')}"
        return self.beside.get(attempt.name)

    def _alone(self, output: Path, attempt: AttemptRecord) -> str:
        up = "../" * (attempt.folder.count("/") + 1)
        own = replace(attempt, task=attempt.task.rpartition("/")[2])
        return self.templates.get_template("attempt_alone.html").render(
            attempt=attempt_page(output, own, _BESIDE_BYTES),
            back=f"{up}report.html#eval",
            style=up + _STYLE,
        )


def _written(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
