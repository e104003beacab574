"""Swap a mutant into a running process, in a fork that may hang, crash or be left in any state."""

from __future__ import annotations
import __future__

import gc
import json
import os
import random
import resource
import signal
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from types import CodeType, FunctionType
from typing import Any, Callable, Iterator, NoReturn

Emit = Callable[[object], object]
_HEADROOM = 2**29
_CLOCK_FACTOR = 20
# Tests may mock these, so the real ones are kept here.
_dumps, _write, _exit, _set_timer = json.dumps, os.write, os._exit, signal.setitimer


def in_fork(work: Callable[[Emit], object]) -> list[Any]:
    """What `work` emitted before it ended, in whatever way."""
    with TemporaryFile() as file:
        child = os.fork()
        if not child:
            try:
                os.setpgid(0, 0)
                _cap_memory()
                # A test that draws at random must judge a mutant alike in every run.
                random.seed(0)
                work(lambda value: _write(file.fileno(), f"{_dumps(value)}\n".encode()))
            finally:
                _exit(0)
        os.waitpid(child, 0)
        with suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        file.seek(0)
        return [json.loads(line) for line in file if line.endswith(b"\n")]


def allow(seconds: float) -> None:
    """End the fork after this much more CPU time, or after far longer by the clock."""
    _set_timer(signal.ITIMER_PROF, seconds)
    _set_timer(signal.ITIMER_REAL, seconds * _CLOCK_FACTOR)


def read_job() -> Any:
    return json.loads((Path(__file__).parents[2] / "job.json").read_bytes())


def finish(answer: object) -> NoReturn:
    """Write the answer and exit at once, with none of the project's exit handlers or threads."""
    Path("/out/answer.json").write_text(_dumps(answer))
    sys.stdout.flush()
    _exit(0)


def _cap_memory() -> None:
    """Without a limit, one greedy mutant would bring the whole sandbox down."""
    with suppress(OSError, ValueError):
        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (size + _HEADROOM, size + _HEADROOM))


_FUTURE = __future__.annotations.compiler_flag


class LiveFunction:
    """A function under test. `objects` are the function objects that have its code."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields
        self.place = (fields["file"], fields["name"], fields["line"])
        self.objects: list[FunctionType] = []

    def compiled(self, text: str) -> CodeType | None:
        """None if `text` can't take the place of the function's code."""
        if not self.objects:
            return None
        own = self.objects[0].__code__
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                flags = own.co_flags & _FUTURE
                module = compile(text, own.co_filename, "exec", flags, dont_inherit=True)
        except (SyntaxError, ValueError):
            return None
        code = next((code for code in _nested(module) if _place(code) == self.place), None)
        # A mutant that drops the only `super()` no longer asks for the class's cell.
        return code if code and code.co_freevars == own.co_freevars else None

    def swap(self, code: CodeType) -> None:
        for function in self.objects:
            function.__code__ = code


def load_functions(described: list[dict[str, Any]]) -> list[LiveFunction]:
    functions = [LiveFunction(fields) for fields in described]
    for name in sorted({function.fields["module"] for function in functions}):
        with suppress(BaseException):
            import_module(name)
    by_place = {function.place: function for function in functions}
    for value in gc.get_objects():
        if type(value) is FunctionType and _place(value.__code__) in by_place:
            by_place[_place(value.__code__)].objects.append(value)
    # Spares each fork from copying the pages that a collection would touch.
    gc.freeze()
    return functions


def _place(code: CodeType) -> tuple[str, str, int]:
    return code.co_filename, code.co_name, code.co_firstlineno


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)
