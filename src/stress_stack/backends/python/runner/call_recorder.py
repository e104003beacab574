"""Records the outermost calls that each test makes into the functions that a request names."""

# Paths are plain strings here, as in code objects.
# ruff: noqa: PTH123
from __future__ import annotations

import ast
import sys
import threading
from inspect import CO_VARARGS, CO_VARKEYWORDS
from opcode import opmap
from os.path import realpath
from sys import _getframe, getprofile, setprofile
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Iterator

from .call_digests import CallDigests

if TYPE_CHECKING:
    from .channel import Plan, Send

# The id for `sys.monitoring`. Line coverage has the only other one that Python does not reserve.
_TOOL = 3
# One test's recording ends once it has looked at this many values. A call counts as several.
_MOST_COST = 100_000
_COST_OF_CALL = 20
_RESUME = opmap.get("RESUME")


class CallRecorder:
    def __init__(self, plan: Plan, send: Send) -> None:
        self._send = send
        self._wanted: dict[tuple[str, int, str], str] = {}
        for path in {path for path, _ in plan["recorded"]}:
            file = realpath(f"{plan['tree']}/{path}")
            for name, line in _functions_in(file):
                if [path, name] in plan["recorded"]:
                    self._wanted[file, line, name.rpartition(".")[2]] = f"{path}::{name}"
        self._short_names = {name for _, _, name in self._wanted}
        self._real: dict[str, str] = {}
        self._calls: set[str] = set()
        self._left = 0
        self._monitoring = monitoring = getattr(sys, "monitoring", None)
        if monitoring:
            monitoring.use_tool_id(_TOOL, "test runner's calls")
            monitoring.register_callback(_TOOL, monitoring.events.PY_START, self._started)
            monitoring.set_events(_TOOL, monitoring.events.PY_START)

    def begin(self) -> None:
        self._calls, self._left = set(), _MOST_COST
        if not self._monitoring and getprofile() is None:
            threading.setprofile(self._profile)
            setprofile(self._profile)

    def end(self, test: str) -> None:
        self._left = 0
        if not self._monitoring:
            threading.setprofile(None)
            if getprofile() == self._profile:
                setprofile(None)
        if self._calls:
            self._send("calls", test, sorted(self._calls))

    def _name(self, code: CodeType) -> str | None:
        if code.co_name not in self._short_names:
            return None
        file = code.co_filename
        if file not in self._real:
            self._real[file] = realpath(file)
        return self._wanted.get((self._real[file], code.co_firstlineno, code.co_name))

    def _started(self, code: CodeType, _offset: int) -> object:
        if not self._name(code):
            return self._monitoring and self._monitoring.DISABLE
        if self._left > 0:
            self._record(_getframe(1))
        return None

    def _profile(self, frame: FrameType, event: str, _value: object) -> None:
        """For Python before 3.12, where resuming a generator counts as a call too."""
        if event == "call" and self._left > 0 and self._name(frame.f_code):
            at, instructions = frame.f_lasti, frame.f_code.co_code
            if at < 0 or (instructions[at] == _RESUME and not instructions[at + 1]):
                self._record(frame)

    def _record(self, frame: FrameType) -> None:
        code, caller = frame.f_code, frame.f_back
        while caller is not None:
            if self._name(caller.f_code):
                return
            caller = caller.f_back
        count = code.co_argcount + code.co_kwonlyargcount
        count += bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
        arguments = map(frame.f_locals.get, code.co_varnames[:count])
        digests = CallDigests()
        try:
            self._calls.add(digests.of_call(str(self._name(code)), arguments))
        except Exception:  # The stack is full, or another thread is changing an argument.
            return
        finally:
            self._left -= digests.cost + _COST_OF_CALL


def _functions_in(file: str) -> list[tuple[str, int]]:
    """Each one's qualified name and first line, since code has no such name before Python 3.11."""
    try:
        with open(file, "rb") as source:
            return list(_functions(ast.parse(source.read()), ""))
    except (OSError, SyntaxError, ValueError):
        return []


def _functions(parent: ast.AST, prefix: str) -> Iterator[tuple[str, int]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield prefix + node.name, min([node.lineno, *(d.lineno for d in node.decorator_list)])
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield from _functions(node, f"{prefix}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from _functions(node, prefix)
