"""What surrounds every run: read the request, prepare the tree, clean up, write the report."""

# Importing pathlib would be a large part of the supervisor's start.
# ruff: noqa: PTH101, PTH102, PTH103, PTH112, PTH114, PTH123
from __future__ import annotations

import json
import os
import sys

from .processes import end_descendants, take_charge
from .request import Request, RunnerError, read_request
from .results import Results
from .start import VERIFIER
from .workspace import Workspace, find_tree, remove

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable, TypeVar

    R = TypeVar("R", bound=Results)

OUTPUTS = "/out"
# As if SIGTERM had killed it. The code under test can send that, and must not earn an error by it.
_STOPPED = 143


def carry_out(
    arguments: list[str],
    request: str,
    kind: Callable[[Request, Workspace], R],
    work: Callable[[R, str], None],
    guarded: bool,
) -> int:
    """The exit status. `work` gets the results to fill in, and a scratch folder."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return _supervise(arguments, request or f"{VERIFIER}/request.json", kind, work, guarded)
    except (RunnerError, OSError) as error:
        print(f"run.sh: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("run.sh: interrupted", file=sys.stderr)
        return _STOPPED
    except Exception:
        # Left to Python, this would exit with 1, which is a verdict.
        sys.excepthook(*sys.exc_info())
    return 2


def _supervise(
    arguments: list[str],
    request_file: str,
    kind: Callable[[Request, Workspace], R],
    work: Callable[[R, str], None],
    guarded: bool,
) -> int:
    if len(arguments) > 2:
        raise RunnerError("usage: sh run.sh [TREE [OUT]]")
    given = dict(enumerate(arguments))
    out = given.get(1) or (OUTPUTS if os.path.isdir(OUTPUTS) else None)
    if out is not None:
        out = os.path.realpath(out)
        remove(f"{out}/report.json")
    request = read_request(request_file)
    workspace = Workspace(find_tree(given.get(0), request), request)
    results = kind(request, workspace)
    if out is not None and os.access(out, os.W_OK):
        remove(f"{out}/running")
        results.marker = os.open(f"{out}/running", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
    take_charge(guarded)
    scratch = _temporary_folder()
    try:
        if os.path.isdir(workspace.folder):
            work(results, scratch)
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


def _temporary_folder() -> str:
    parent = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    path = f"{parent}/kit-{os.urandom(4).hex()}"
    os.mkdir(path, 0o700)
    return path


def _discard(scratch: str) -> None:
    try:
        remove(scratch)
    except (OSError, RecursionError) as error:
        print(f"Left {scratch} behind: {error}")


def _clear(out: str) -> None:
    """The tests could write here, and may have left anything in the report's way."""
    if os.path.islink(out) or not os.path.isdir(out):
        remove(out)
        os.makedirs(out)
    if not os.access(out, os.W_OK | os.X_OK):
        os.chmod(out, 0o755)
    remove(f"{out}/report.json")
    remove(f"{out}/running")


def services_started(results: Results, variables: dict[str, str], scratch: str) -> bool:
    if not results.request.services:
        return True
    from .services import start_services

    failure = start_services(results.request, results.workspace.folder, variables, scratch)
    if failure:
        results.load_error("", failure)
    return not failure
