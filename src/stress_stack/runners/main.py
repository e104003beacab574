"""The steps of a run: read the request, prepare the tree, call the driver, write the report.

A language's `driver.py` has `drive(session)`, which runs the tests. It may also have:

- `prepare(session)`, which is called before the services start, to set `session.variables`;
- `preload(tree)`, which `serve.sh` calls once. It imports what every run needs, and returns a
  quicker and less guarded `drive`, or None.
"""

# Importing pathlib would be a large part of the runner's start-up time.
# ruff: noqa: PTH101, PTH102, PTH103, PTH112, PTH114, PTH123
from __future__ import annotations

import json
import os
import sys

from .landlock import forbid_reading
from .processes import adopt_orphans, end_descendants, shell_status
from .request import RunnerError, read_request
from .results import Results
from .session import Session, VerdictSettled
from .start import PACKAGE, VERIFIER
from .workspace import Workspace, find_tree, remove

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    Drive = Callable[[Session], None]

OUTPUTS = "/out"
# The status after SIGTERM. The code under test can send that signal, and must not be able to turn
# a verdict into an error of the runner by it.
_STOPPED = 143


def run(arguments: list[str], request: str = "", preloaded: Drive | None = None) -> int:
    """What `run.sh` does. Returns its exit status."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return _run(arguments, request or f"{VERIFIER}/request.json", preloaded)
    except (RunnerError, OSError) as error:
        print(f"run.sh: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("run.sh: interrupted", file=sys.stderr)
        return _STOPPED
    except Exception:
        # Left to Python, this would exit with 1, which is a verdict.
        sys.excepthook(*sys.exc_info())
    return 2


def serve(arguments: list[str]) -> int:
    """What `serve.sh` does: one run for each line of input, each in a copy of this process."""
    tree, driver = os.path.realpath(arguments[0]), _driver()
    preloaded = driver.preload(tree) if hasattr(driver, "preload") else None
    for line in sys.stdin:
        request, out = line.split()
        pid = os.fork()
        if pid == 0:
            try:
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(os.open(f"{out}/log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644), 1)
                os.dup2(1, 2)
                status = run([tree, out], request, preloaded)
                sys.stdout.flush()
                os._exit(status)
            finally:
                os._exit(2)
        print(shell_status(os.waitpid(pid, 0)[1]), flush=True)
    return 0


def _run(arguments: list[str], request_file: str, preloaded: Drive | None) -> int:
    if len(arguments) > 2:
        raise RunnerError("usage: sh run.sh [TREE [OUT]]")
    given = dict(enumerate(arguments))
    out = given.get(1) or (OUTPUTS if os.path.isdir(OUTPUTS) else None)
    if out is not None:
        out = os.path.realpath(out)
        remove(f"{out}/report.json")
    request = read_request(request_file)
    workspace = Workspace(find_tree(given.get(0), request), request)
    results = Results(request, workspace)
    if out is not None and os.access(out, os.W_OK):
        remove(f"{out}/running")
        results.marker = os.open(f"{out}/running", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
    if request.hidden and not forbid_reading(VERIFIER, ("files", "request.json")):
        print("The verifier's own copy of the tests stays readable: Landlock can't be used here.")
    adopt_orphans(hide_memory=preloaded is None)
    scratch = _temporary_folder()
    try:
        if os.path.isdir(workspace.folder):
            _drive(Session(results, scratch), preloaded)
        else:
            results.load_error("", f"the tree has no folder {request.folder}")
    finally:
        end_descendants()
        if out is not None:
            _clear(out)
        _discard(scratch)
    results.close()
    if out is None:
        out = _temporary_folder()
        print(f"\nThe report is {out}/report.json")
    with open(f"{out}/report.json", "x", encoding="ascii") as file:
        file.write(json.dumps(results.report()))
    print(f"\n{results.summary()}")
    return 1 if results.unmet() or results.tampering else 0


def _drive(session: Session, preloaded: Drive | None) -> None:
    driver = _driver()
    if hasattr(driver, "prepare"):
        driver.prepare(session)
    if session.request.services:
        from .services import start_services  # Few runs have any, and start-up time counts.

        failure = start_services(
            session.request, session.folder, session.variables, session.scratch
        )
        if failure:
            session.results.load_error("", failure)
            return
    try:
        (preloaded or driver.drive)(session)
    except VerdictSettled:
        return


def _driver() -> Any:
    """The language's own modules are laid out beside the shared ones."""
    return __import__(f"{PACKAGE}.driver", fromlist=["drive"])


def _temporary_folder() -> str:
    parent = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    path = f"{parent}/run-{os.urandom(4).hex()}"
    os.mkdir(path, 0o700)
    return path


def _discard(scratch: str) -> None:
    try:
        remove(scratch)
    except (OSError, RecursionError) as error:
        print(f"Left {scratch} behind: {error}")


def _clear(out: str) -> None:
    """The tests can write to this folder, so remove whatever they left in the report's way."""
    if os.path.islink(out) or not os.path.isdir(out):
        remove(out)
        os.makedirs(out)
    if not os.access(out, os.W_OK | os.X_OK):
        os.chmod(out, 0o755)
    remove(f"{out}/report.json")
    remove(f"{out}/running")
