"""Run a command on an input, and compare its output with another command's."""

from __future__ import annotations

import os
import re
import signal
import subprocess
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_KEPT = 2**15
_ENGINES_OWN = re.compile(
    r"(?m)^(INFO: (Running with|Seed:|Loaded)|WARNING: Failed to find f|(\S+: )?Running[ :]).*\n"
)
_REFUSED = "86"
"""The status with which a fuzzer's harness says that the function refused its input."""
_FATAL = ("SEGV", "ABRT", "BUS", "FPE", "ILL", "TRAP", "SYS", "KILL", "TERM", "XCPU", "XFSZ")
# A shell reports its child's signal as a status.
_BY_STATUS = {128 + signal.Signals[f"SIG{name}"]: f"SIG{name}" for name in _FATAL}


def ask(settings: dict[str, Any], request: dict[str, Any], paths: dict[str, str]) -> dict[str, Any]:
    reply: dict[str, Any] = {}
    for side, key in (("target", "run"), ("other", "compare")):
        if line := settings[key]:
            filled = line.replace("{file}", paths["file"]).replace("{dir}", paths["dir"])
            source = paths["file"] if filled == line and request["files"] else os.devnull
            reply[side] = run(filled, source, Path(paths["scratch"], side), request["limit"])
            if settings["engine"]:
                reply[side]["errors"] = _ENGINES_OWN.sub("", reply[side]["errors"])
                if reply[side].get("name") == _REFUSED:
                    reply[side].update(ending="raised", name="an error", refusal=True)
            if reply[side]["ending"] not in ("ok", "status"):
                return reply
    if "other" in reply:
        ours, theirs = (Path(paths["scratch"], f"{side}.out").read_bytes() for side in reply)
        reply["difference"] = _difference(ours, theirs)
    return reply


def run(line: str, source: str, captured: Path, limit: float) -> dict[str, Any]:
    out, err = captured.with_suffix(".out"), captured.with_suffix(".err")
    with Path(source).open("rb") as stdin, out.open("wb") as stdout, err.open("wb") as stderr:
        child = subprocess.Popen(
            ["sh", "-c", line], stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
        )
    overdue = []

    def stop(*_: object) -> None:
        overdue.append(True)
        end_group(child.pid)

    # `wait` with a timeout polls, which would double the time of a quick command.
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, limit)
    status = child.wait()
    signal.setitimer(signal.ITIMER_REAL, 0)
    end_group(child.pid)
    ending = {"ending": "hang"} if overdue and status == -signal.SIGKILL else ending_of(status)
    return {**ending, "output": head_and_tail(out), "errors": head_and_tail(err)}


def ending_of(status: int) -> dict[str, Any]:
    if status in _BY_STATUS:
        return {"ending": "signal", "name": _BY_STATUS[status]}
    if status < 0:
        names = {number.value: number.name for number in signal.Signals}
        return {"ending": "signal", "name": names.get(-status, f"signal {-status}")}
    return {"ending": "status" if status else "ok", "name": str(status)}


def end_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def head_and_tail(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(_KEPT)
        skipped = path.stat().st_size - 2 * _KEPT
        if skipped > 0:
            file.seek(skipped, os.SEEK_CUR)
            head += b"\n[...]\n"
        return (head + file.read(_KEPT)).decode(errors="replace")


def _difference(ours: bytes, theirs: bytes) -> tuple[str, str] | None:
    pairs = zip_longest(ours.splitlines(True), theirs.splitlines(True), fillvalue=b"")
    for number, (one, other) in enumerate(pairs, 1):
        if one != other:
            column = next(n for n, (a, b) in enumerate(zip_longest(one, other)) if a != b)
            at = max(0, column - 40)
            shown = [line[at : at + 120].decode(errors="replace") for line in (one, other)]
            return "output", f"line {number} of its output has {shown[0]!r}, not {shown[1]!r}"
    return None
