"""Call a Python function on an input, and report how the call ended.

The function is imported once. A fork of that process then serves calls until it crashes or hangs.
"""

from __future__ import annotations

import dis
import faulthandler
import hashlib
import importlib
import json
import linecache
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from pathlib import Path
from types import CodeType, CoroutineType, FrameType, GeneratorType

from . import SetUpError
from .compare_values import difference
from .run_command import end_group, ending_of, head_and_tail

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STACK_DUMPS = 8
_LONGEST_OUTPUT = 2**15
_MOST_FRAMES = 200


class FunctionWorker:
    def __init__(self, settings: dict[str, Any], scratch: Path) -> None:
        sys.path[0] = settings["folder"]
        arguments = {name: _value(text) for name, text in settings["arguments"].items()}
        self._functions = [partial(_found("call", settings["call"]), **arguments)]
        if settings["compare"]:
            self._functions.append(_found("compare", settings["compare"]))
        names = [name for name in settings["expected"] if not name.isdecimal()]
        self._expected = tuple(_exception(name, settings["call"]) for name in names)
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
        if not self._pipe.poll(limit):
            for _ in range(_STACK_DUMPS):
                os.kill(self._pid, signal.SIGUSR1)
                time.sleep(0.005)
            self._stop()
            return {"ending": "hang"}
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
        ours, outcome = _observe(self._functions[0], given, self._expected, trace)
        if self._functions[1:] and (outcome["ending"] == "ok" or outcome["refusal"]):
            pipe.send({**outcome, "more": True})
            is_answered = outcome["ending"] == "ok"
            theirs, outcome = _observe(self._functions[1], given, (Exception, SystemExit), False)
            if is_answered and outcome["ending"] == "ok":
                outcome["difference"] = difference(ours, theirs)
        pipe.send(outcome)


def _found(key: str, name: str) -> Any:
    module, _, attributes = name.partition(":")
    try:
        found = importlib.import_module(module)
        for attribute in attributes.split("."):
            found = getattr(found, attribute)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        where = "".join(f" ({f.filename}:{f.lineno})" for f in frames[-1:] if "/testbed" in f[0])
        raise SetUpError(f"{key}: {name} gives {type(error).__name__}: {error}{where}") from None
    if not callable(found):
        raise SetUpError(f"{key}: {name} can't be called.")
    return found


def _exception(name: str, call: str) -> type[BaseException]:
    """A bare name is a built-in one, or one in the function's module or a package around it."""
    module, _, last = name.replace(":", ".").rpartition(".")
    parts = call.partition(":")[0].split(".")
    around = [".".join(parts[:end]) for end in range(len(parts), 0, -1)]
    for home in [module] if module else [*around, "builtins"]:
        try:
            found = _found("expected", f"{home}:{last}")
        except SetUpError:
            continue
        if isinstance(found, type) and issubclass(found, BaseException):
            return found
    raise SetUpError(f"expected: there is no exception {name}.")


def _value(text: str) -> object:
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError:
        return text


def _observe(
    function: Callable[[Any], Any],
    given: str | bytes,
    refusals: tuple[type[BaseException], ...],
    trace: bool,
) -> tuple[object, dict[str, Any]]:
    lines: set[tuple[str, int]] = set()

    def note(frame: FrameType, *_: object) -> Any:
        if frame.f_code.co_filename != __file__:
            lines.add((frame.f_code.co_filename, frame.f_lineno))
        return note

    value = None
    try:
        if trace:
            sys.settrace(note)
        try:
            value = _finished(function(given))
        finally:
            sys.settrace(None)
        outcome = {"ending": "ok", "output": value[:_LONGEST_OUTPUT] if type(value) is str else ""}
    except BaseException as error:
        is_done = isinstance(error, SystemExit) and not error.code
        outcome = {"ending": "ok"} if is_done else _raised(error, isinstance(error, refusals))
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    digest = hashlib.sha256(ascii(sorted(lines)).encode()).hexdigest()[:16] if lines else ""
    return value, {**outcome, "trace": digest}


def _finished(value: object) -> object:
    if isinstance(value, CoroutineType):
        import asyncio

        return asyncio.run(value)
    return list(value) if isinstance(value, GeneratorType) else value


def _raised(error: BaseException, is_refusal: bool) -> dict[str, Any]:
    # One handler often turns every problem into the same exception, so its cause tells more.
    first = error
    for _ in range(10):
        first = first.__cause__ or (first.__context__ if is_refusal else None) or first
    stack = [*traceback.walk_tb(first.__traceback__ or error.__traceback__)][-_MOST_FRAMES:]
    stack = [(frame, line) for frame, line in stack if frame.f_code.co_filename != __file__]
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


def _only_raises(code: CodeType) -> bool:
    """Whether a function only raises, like a parser's `fail()`. Many causes share such a frame."""
    names = [instruction.opname for instruction in dis.get_instructions(code)]
    branches = ("RETURN", "YIELD", "POP_JUMP", "JUMP", "FOR_ITER")
    is_raise = "RAISE_VARARGS" in names
    return is_raise and not any(
        n.startswith(branches) for n in names[: names.index("RAISE_VARARGS")]
    )
