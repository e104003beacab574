"""Call a Python function on an input, and report how the call ended.

The function is imported once. A fork of that process then serves calls until it crashes or hangs.
"""

from __future__ import annotations

import dis
import faulthandler
import hashlib
import linecache
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from types import CodeType, FrameType

from .compare_values import difference
from .hunted_function import HuntedFunction, finished
from .run_command import end_group, ending_of, head_and_tail

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SCRIPTS = __file__.rpartition("/")[0]
_STACK_DUMPS = 8
_DEEP_GRACE = 3
_LONGEST_OUTPUT = 2**15
_MOST_FRAMES = 200


class FunctionWorker:
    def __init__(self, settings: dict[str, Any], scratch: Path) -> None:
        self.function = HuntedFunction(settings)
        self._takes = settings["takes"]
        self._captured = scratch / "captured"
        self._pid = 0

    def ask(self, request: dict[str, Any], paths: dict[str, str]) -> dict[str, Any]:
        if request["fresh"]:
            self._stop()
        if not self._pid:
            self._start()
        self._pipe.send((paths, request["is_folder"], request["trace"]))
        reply: dict[str, Any] = {}
        for side in ("target", "other"):
            outcome = reply[side] = self._outcome(request["limit"])
            outcome["errors"] = head_and_tail(self._captured)
            os.truncate(self._captured, 0)
            if not outcome.pop("more", False):
                break
        return {**reply, "difference": outcome.pop("difference", None)}

    def _outcome(self, limit: float) -> dict[str, Any]:
        if self._pipe.poll(limit):
            return self._received()
        for _ in range(_STACK_DUMPS):
            os.kill(self._pid, signal.SIGUSR1)
            time.sleep(0.005)
        # A stack too deep to be dumped whole may be about to overflow, which tells more.
        if "\n  ...\n" in head_and_tail(self._captured) and self._pipe.poll(_DEEP_GRACE * limit):
            outcome = self._received()
            if outcome.get("name") == "RecursionError" and not outcome["refusal"]:
                os.truncate(self._captured, 0)
                return outcome
        self._stop()
        return {"ending": "hang"}

    def _received(self) -> dict[str, Any]:
        try:
            return dict(self._pipe.recv())
        except (EOFError, OSError):
            status = os.waitpid(self._pid, 0)[1]
            end_group(self._pid)
            self._pid = 0
        if os.WIFSIGNALED(status):
            return ending_of(-os.WTERMSIG(status))
        return {"ending": "status", "name": str(os.WEXITSTATUS(status))}

    def _start(self) -> None:
        self._pipe, theirs = Pipe()
        captured = os.open(self._captured, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        sys.stdout.flush()
        self._pid = os.fork()
        if self._pid:
            theirs.close()
            os.close(captured)
            return
        try:
            self._pipe.close()
            os.setsid()
            os.dup2(captured, 1)
            os.dup2(captured, 2)
            faulthandler.enable(2, all_threads=False)
            faulthandler.register(signal.SIGUSR1, 2, all_threads=False)
            while True:
                self._work(theirs, *theirs.recv())
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(70)

    def _stop(self) -> None:
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            end_group(self._pid)
            os.waitpid(self._pid, 0)
            self._pid = 0

    def _work(self, pipe: Any, paths: dict[str, str], is_folder: bool, trace: bool) -> None:
        given: str | bytes = paths["dir" if is_folder else "file"]
        if self._takes != "path" and not is_folder:
            data = Path(paths["file"]).read_bytes()
            given = data if self._takes == "bytes" else data.decode(errors="surrogateescape")
        hunted = self.function
        ours, outcome = _observe(hunted.call, given, hunted.is_refusal, trace)
        if hunted.round_trip and outcome["ending"] == "ok":
            lost, back = _observe(hunted.lost_in_round_trip, ours, lambda _: False, False)
            if lost or back["ending"] != "ok":
                pipe.send({**outcome, "difference": lost} if lost else back)
                return
        if hunted.compare and (outcome["ending"] == "ok" or outcome["refusal"]):
            pipe.send({**outcome, "more": True})
            is_answered = outcome["ending"] == "ok"
            theirs, outcome = _observe(hunted.compare, given, _is_error, False)
            if is_answered and outcome["ending"] == "ok":
                outcome["difference"] = difference(ours, theirs)
        pipe.send(outcome)


def _is_error(error: BaseException) -> bool:
    return isinstance(error, (Exception, SystemExit))


def _observe(
    function: Callable[[Any], Any],
    given: object,
    is_refusal: Callable[[BaseException], bool],
    trace: bool,
) -> tuple[object, dict[str, Any]]:
    lines: set[tuple[str, int]] = set()

    def note(frame: FrameType, *_: object) -> Any:
        if not _is_ours(frame):
            lines.add((frame.f_code.co_filename, frame.f_lineno))
        return note

    value = None
    try:
        if trace:
            sys.settrace(note)
        try:
            value = finished(function(given))
        finally:
            sys.settrace(None)
        outcome = {"ending": "ok", "output": value[:_LONGEST_OUTPUT] if type(value) is str else ""}
    except BaseException as error:
        is_done = isinstance(error, SystemExit) and not error.code
        outcome = {"ending": "ok"} if is_done else _raised(error, is_refusal(error))
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    digest = hashlib.sha256(ascii(sorted(lines)).encode()).hexdigest()[:16] if lines else ""
    return value, {**outcome, "trace": digest}


def _raised(error: BaseException, is_refusal: bool) -> dict[str, Any]:
    # One handler often turns every problem into the same exception, so its cause tells more.
    first = error
    for _ in range(10):
        first = first.__cause__ or (first.__context__ if is_refusal else None) or first
    stack = [*traceback.walk_tb(first.__traceback__ or error.__traceback__)][-_MOST_FRAMES:]
    stack = [(frame, line) for frame, line in stack if not _is_ours(frame)]
    while stack[1:] and _only_raises(stack[-1][0].f_code):
        stack.pop()
    frames = [
        (code.co_filename, line, code.co_name, linecache.getline(code.co_filename, line).strip())
        for code, line in ((frame.f_code, line or 0) for frame, line in reversed(stack))
    ]
    message = ""
    with suppress(Exception):
        message = str(error)[:1000]
    return {
        "ending": "raised",
        "name": type(error).__name__,
        "message": message,
        "refusal": is_refusal,
        "frames": frames,
    }


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_SCRIPTS)


def _only_raises(code: CodeType) -> bool:
    """Whether a function only raises, like a parser's `fail()`. Many causes share such a frame."""
    names = [instruction.opname for instruction in dis.get_instructions(code)]
    branches = ("RETURN", "YIELD", "POP_JUMP", "JUMP", "FOR_ITER")
    is_raise = "RAISE_VARARGS" in names
    return is_raise and not any(
        n.startswith(branches) for n in names[: names.index("RAISE_VARARGS")]
    )
