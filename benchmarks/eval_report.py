"""How the report grows from 50 tasks to 1,000, each with five contenders' attempts of 30 turns.

    python benchmarks/eval_report.py OUTPUT_DIR

The tasks of OUTPUT_DIR, which is only read, are repeated under new ids, and the attempts are made
up. Times are milliseconds: of CPU for writing, and the rest in the Chromium on PATH.
"""

import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from made_up_attempts import attempted
from playwright.sync_api import Page, sync_playwright
from views import repeated, timed

from stress_stack.report.paths import ResultPaths
from stress_stack.report.report_file import write_report

FEW, MANY, REPEATS = 50, 1000, 5


def in_browser(page: Page, report: Path) -> dict[str, float]:
    def painted(action, selector: str) -> float:
        started = time.monotonic()
        action()
        page.wait_for_selector(selector)
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        return 1000 * (time.monotonic() - started)

    def follow(at: int) -> None:
        page.evaluate("(at) => [...document.querySelectorAll('.grid a.bad')].at(at).click()", at)

    figures: dict[str, list[float]] = {}
    for _ in range(REPEATS):
        for name, at in (("opening the first attempt", 0), ("opening the last", -1)):
            page.goto("about:blank")
            grid = painted(partial(page.goto, f"{report.as_uri()}#eval"), "table.grid")
            shown = painted(partial(follow, at), ".view:target .transcript, .alone .transcript")
            figures.setdefault("opening the grid", []).append(grid)
            figures.setdefault(name, []).append(shown)
    return {name: sorted(times)[len(times) // 2] for name, times in figures.items()}


def measured(page: Page, output: Path) -> dict[str, float]:
    attempted(output, contenders=5, turns=30)
    write = partial(write_report, ResultPaths(output))
    figures = {"writing it first": timed(write), "writing it again": timed(write)}
    report = ResultPaths(output).report
    return figures | in_browser(page, report) | {"its KiB": report.stat().st_size / 1024}


def main() -> None:
    source = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        # The first round only compiles the templates.
        _, few, many = (
            measured(page, repeated(source, Path(scratch, str(n)), n)) for n in (8, FEW, MANY)
        )
    print(f"{'':28}{FEW:>9,}{MANY:>9,}{'ratio':>7}")
    for name in few:
        print(f"{name:28}{few[name]:9.0f}{many[name]:9.0f}{many[name] / few[name]:7.1f}")


if __name__ == "__main__":
    main()
