"""Runs workers and takes their results. For a solver's code it imports no project or pytest."""

# Importing pathlib would be a large part of the supervisor's start.
# ruff: noqa: PTH103, PTH116, PTH123
from __future__ import annotations

import fcntl
import os
import sys
from _socket import socketpair
from select import select
from time import sleep

from stress_stack.runners.frame import carry_out, services_started
from stress_stack.runners.processes import CLOCK_FACTOR, Child, Stopwatch, cpu_seconds
from stress_stack.runners.start import CACHE, MODULES, NEW_CACHE

from .channel import ForgedEventError, Receiver
from .settings import python_variables
from .tally import Tally

TYPE_CHECKING = False
if TYPE_CHECKING:
    from stress_stack.runners.processes import Entry

    from .plan import Plan

_WORKERS = 25
_TICK = 0.05
# Starting pytest is not the project's doing, and may be slow with no compiled bytecode.
_LEAST_START = 10
# Pytest holds what a test prints, in memory, until that test ends.
_MOST_PRINTED_MIB = 64
# Clear of the low numbers that tests close and reuse.
_DESCRIPTOR = 200


def main(arguments: list[str], request: str = "", forked: Entry | None = None) -> int:
    """`forked` is the worker's entry, where this process has already imported all that it needs."""
    return carry_out(
        arguments,
        request,
        Tally,
        lambda tally, scratch: _run(tally, scratch, forked),
        guarded=forked is None,
    )


def _run(tally: Tally, scratch: str, forked: Entry | None) -> None:
    request, tree = tally.request, tally.workspace.tree
    if (request.hash_seed, request.time_zone, request.days_ahead) != (0, "UTC", 0):
        forked = None  # these are fixed when a process starts
    folder = tally.workspace.folder
    environment = python_variables(request, folder, scratch)
    if not services_started(tally, environment, scratch):
        return
    tripwires = True
    for _ in range(_WORKERS):
        own = f"{scratch}/{os.urandom(2).hex()}{len(tally.results)}"
        plan: Plan = {
            "tree": tree,
            "scratch": own,
            "python_path": request.variables.get("PYTHONPATH", ""),
            "options": request.options,
            "paths": request.paths,
            "named": request.named,
            "tests": request.tests,
            "targets": request.targets,
            "cover": request.cover,
            "sources": request.sources,
            "days_ahead": request.days_ahead,
            "watchful": request.watchful or request.allowed_alterations is not None,
            "finished": list(tally.results),
            "fatal": tally.fatal,
            "tripwires": [os.urandom(3).hex() for _ in range(2 if tripwires else 0)],
        }
        tally.new_worker()
        if not _run_worker(plan, folder, environment, request.test_timeout, tally, forked):
            return
        tripwires = tripwires and not tally.sprung
    tally.on_load_error("", f"gave up after the test process had ended {_WORKERS} times")


def _run_worker(
    plan: Plan,
    folder: str,
    environment: dict[str, str],
    test_timeout: int | None,
    tally: Tally,
    forked: Entry | None,
) -> bool:
    """Whether there is work left for another."""
    # Python imports the first sitecustomize on its path: this one, and not the tree's.
    os.makedirs(plan["scratch"])
    open(f"{plan['scratch']}/sitecustomize.py", "x").close()
    environment = {
        **environment,
        "PYTHONPATH": plan["scratch"],
        "KIT_CACHE": CACHE,
        "KIT_NEW_CACHE": NEW_CACHE,
    }
    ours, theirs = socketpair()
    descriptor = fcntl.fcntl(theirs.fileno(), fcntl.F_DUPFD, _DESCRIPTOR)
    argv = [sys.executable, f"{MODULES}/start.py", "worker", str(descriptor)]
    worker = Child(argv, folder, environment, forked=forked)
    os.close(descriptor)
    theirs.close()
    receiver = Receiver(ours.fileno(), os.urandom(32))
    try:
        receiver.brief(plan)
        outcome, reason = _listen(worker, ours.fileno(), receiver, test_timeout, tally)
    except ConnectionError:
        outcome, reason = "crashed", "the test process did not start"
    except ForgedEventError:
        tally.tampering.add("something other than the test runner sent results")
        return False
    finally:
        worker.end()
        tally.take_opened()
        ours.close()
    return not tally.settled and tally.worker_ended(outcome, reason)


def _listen(
    worker: Child, descriptor: int, receiver: Receiver, test_timeout: int | None, tally: Tally
) -> tuple[str, str]:
    """Take events until the worker ends or must be ended; the outcome of what it was running."""
    step, stopwatch, is_open = tally.step, Stopwatch(), True
    while True:
        status = worker.status()
        heard = is_open and bool(select([descriptor], [], [], _TICK if status is None else 0)[0])
        if heard:
            is_open = receiver.fill()
        elif not is_open:
            sleep(0.002)
        _deliver(receiver, tally)
        tally.take_opened()
        used = stopwatch.used(lambda: cpu_seconds(tally.pid))
        if step and (tally.step != step or tally.done):
            tally.longest_wait = max(tally.longest_wait, used)
        if tally.done or tally.settled:
            return "crashed", "pytest stopped early"
        if status is not None and not heard:
            how = f"by signal {status - 128}" if status > 128 else f"with status {status}"
            return "crashed", f"the test process ended {how}"
        if tally.step != step:
            step, stopwatch = tally.step, Stopwatch()
        elif not heard and _printed(tally.pid) > _MOST_PRINTED_MIB << 20:
            return "crashed", f"it printed more than {_MOST_PRINTED_MIB} MiB"
        elif test_timeout is not None:
            limit = test_timeout if step else max(test_timeout, _LEAST_START)
            if used > limit:
                return "timed_out", f"it took over {limit} s of CPU, or {limit * CLOCK_FACTOR} s"


def _printed(pid: int) -> int:
    try:
        return max(os.stat(f"/proc/{pid}/fd/{stream}").st_size for stream in (1, 2))
    except OSError:
        return 0


def _deliver(receiver: Receiver, tally: Tally) -> None:
    while not tally.settled:
        event = receiver.take()
        if event is None:
            return
        getattr(tally, f"on_{event[0]}")(*event[1:])
