"""Runs a command, and ends all that it started: `python -I -S reaper.py FD COMMAND...`.

Agents put their shells in sessions of their own, where a signal to the group misses them. On Linux
this process adopts every orphan, so that all stay its descendants. It stops them when the command
exits, or when the pipe FD closes, as it does if our caller is killed.
"""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 2
_GIVE_UP_SECONDS = 20


def main(lifeline: int, argv: list[str]) -> int:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        child = subprocess.Popen(argv, start_new_session=True)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        return 127
    ended: dict[int, int] = {}
    with contextlib.suppress(KeyboardInterrupt):
        while child.pid not in ended and not select.select([lifeline], [], [], 0.02)[0]:
            ended = _collect()
    _end_descendants(child.pid)
    child.returncode = ended.get(child.pid, -signal.SIGTERM)
    return 128 - child.returncode if child.returncode < 0 else child.returncode


def _collect() -> dict[int, int]:
    ended = {}
    with contextlib.suppress(ChildProcessError):
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            ended[found[0]] = os.waitstatus_to_exitcode(found[1])
    return ended


def _end_descendants(group: int) -> None:
    start, asked = time.monotonic(), set[int]()
    while (living := _descendants(group)) and time.monotonic() < start + _GIVE_UP_SECONDS:
        is_late = time.monotonic() > start + _GRACE_SECONDS
        for pid in living if is_late else living - asked:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL if is_late else signal.SIGTERM)
        asked |= living
        time.sleep(0.02)
        _collect()


def _descendants(group: int) -> set[int]:
    """Includes the command's process group, for systems on which orphans are adopted by init."""
    table = _processes()
    found = {os.getpid()} | {pid for pid, _, its_group in table if its_group == group}
    while more := {pid for pid, parent, _ in table if parent in found} - found:
        found |= more
    return found - {os.getpid()}


def _processes() -> list[tuple[int, int, int]]:
    """The id, parent id and group id of every process."""
    rows = []
    if sys.platform == "linux":
        for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
            with contextlib.suppress(OSError):
                fields = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()
                rows.append([name.encode(), *fields[1:3]])
    else:
        command = ["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as ps:
            rows = [line.split() for line in ps.communicate()[0].splitlines()]
        rows = [row for row in rows if int(row[0]) != ps.pid]
    return [(int(row[0]), int(row[1]), int(row[2])) for row in rows if row[2:]]


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
