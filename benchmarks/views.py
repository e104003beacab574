"""How the dashboard and the report grow from 50 tasks to 5,000.

    python benchmarks/views.py OUTPUT_DIR

The tasks of OUTPUT_DIR, which is only read, are repeated under new ids. Times are this process's
CPU milliseconds: for a page, the median of its requests after the first.
"""

import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from stress_stack.dashboard.server import create_app
from stress_stack.dashboard.state import DashboardState
from stress_stack.report.paths import ResultPaths
from stress_stack.report.report_file import refresh_report, write_report

FEW, MANY, REPEATS = 50, 5000, 9
PAGES = ("/?", "/tasks?", "/tasks?q=zebra&", "/tasks/copy-7?", "/stamp?")


def repeated(source: Path, output: Path, count: int) -> Path:
    index = json.loads((source / "tasks.json").read_text())
    originals = index["tasks"]
    bulky = shutil.ignore_patterns("input", "solution", "verifier", "environment")
    shutil.copytree(source / "tasks", output / "tasks", ignore=bulky)
    index["tasks"] = [{**originals[n % len(originals)], "id": f"copy-{n}"} for n in range(count)]
    for number, entry in enumerate(index["tasks"]):
        (output / "tasks" / entry["id"]).symlink_to(originals[number % len(originals)]["id"])
    (output / "tasks.json").write_text(json.dumps(index))
    return output


def timed(work, repeats=1) -> float:
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(1000 * (time.process_time() - started))
    return statistics.median(times)


def measured(output: Path) -> dict[str, float]:
    client = create_app(DashboardState(None, output), "token").test_client()

    def get(address):
        assert client.get(f"{address}token=token").status_code == 200

    figures = {"the first page after a run": timed(partial(get, "/tasks?"))}
    for address in PAGES:
        get(address)
        figures[address.rstrip("?&")] = timed(partial(get, address), REPEATS)
    figures["writing the report"] = timed(partial(write_report, ResultPaths(output)))
    figures["leaving it"] = timed(partial(refresh_report, output, None, False), REPEATS)
    figures["its KiB"] = ResultPaths(output).report.stat().st_size / 1024
    return figures


def main() -> None:
    source = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        # The first round only compiles the templates.
        _, few, many = (
            measured(repeated(source, Path(scratch, str(n)), n)) for n in (8, FEW, MANY)
        )
    print(f"{'':28}{FEW:>9,}{MANY:>9,}{'ratio':>7}")
    for name in few:
        print(f"{name:28}{few[name]:9.1f}{many[name]:9.1f}{many[name] / few[name]:7.1f}")


if __name__ == "__main__":
    main()
