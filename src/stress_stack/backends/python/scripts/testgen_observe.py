"""Runs small programs, notes what holds afterwards, and sees which mutants change that."""

from __future__ import annotations

import dis
import os
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from types import CodeType
from typing import Any, Callable

from ..runner.search_path import SearchPath
from .testgen_forks import Emit, LiveFunction, allow, finish, in_fork, load_functions, read_job
from .testgen_values import UnwritableError, ValueWriter, portable, ref

RAISES = "raises"
_SECONDS = 0.5
_MOST_HANGS = 2
_MOST_ITEMS = 26
_MOST_CHECKS = 8
# A test will be run outside any sandbox, so it must not do these with arguments that we made up.
_EFFECTS = (
    *("open", "os.", "subprocess.", "socket.", "shutil.", "tempfile.", "glob.", "ctypes."),
    *("sqlite3.", "webbrowser.", "urllib.", "builtins.input", "builtins.breakpoint", "pdb."),
    *("signal.", "resource.", "syslog.", "_thread.start", "time.sleep", "pty.", "fcntl."),
)
_ACCIDENTS = (
    AssertionError,
    NotImplementedError,
    RecursionError,
    MemoryError,
    ImportError,
    Warning,
)


class EffectError(BaseException):
    """The program reached outside its process."""


class Observer:
    def __init__(self, sources: list[str]) -> None:
        self._sources = frozenset(sources)
        self._writer = ValueWriter(self._sources)
        self._effects: list[str] = []

    def confine(self) -> None:
        nothing = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nothing, 1)
        os.dup2(nothing, 2)
        warnings.simplefilter("error")
        sys.addaudithook(self._audit)

    def observe(self, case: dict[str, Any]) -> dict[str, Any] | None:
        """The checks that hold, and what is raised. None if no sound test can be made of it."""
        self._effects.clear()
        chance = random.getstate()
        try:
            seen = self._observe(case)
        except BaseException:
            return None
        is_pure = not self._effects and chance == random.getstate()
        return seen if is_pure and (seen[RAISES] or seen["checks"]) else None

    def failures(self, case: dict[str, Any], seen: dict[str, Any]) -> list[str]:
        """The checks that no longer hold. RAISES: a test would fail before any check."""
        names: dict[str, Any] = {"_ref": ref}
        expected = eval(seen[RAISES], names) if seen[RAISES] else ()
        try:
            exec(case["setup"], names)
            try:
                names["result"] = eval(case["call"], names)
            except expected as error:
                names["error"] = error
        except Exception:
            return [RAISES]
        if expected and "error" not in names:
            return [RAISES]
        return [check for check in seen["checks"] if not _holds(check, names)]

    def _observe(self, case: dict[str, Any]) -> dict[str, Any]:
        names: dict[str, Any] = {"_ref": ref}
        exec(case["setup"], names)
        watched = [name for name in case["watched"] if not isinstance(names[name], Iterator)]
        before = {check for name in watched for check in self._checks(name, names[name])}
        try:
            result = eval(case["call"], names)
        except Exception as error:
            return self._refusal(error)
        after = [check for name in watched for check in self._checks(name, names[name])]
        changes = [check for check in after if check not in before]
        checks = [] if result is None and changes else self._checks("result", result)
        return {RAISES: "", "checks": [*checks, *changes][:_MOST_CHECKS]}

    def _checks(self, name: str, value: Any, depth: int = 0) -> list[str]:
        with suppress(UnwritableError):
            sign = "is" if value is None or isinstance(value, bool) else "=="
            return [f"{name} {sign} {self._writer.expected(value)}"]
        if isinstance(value, Iterator):
            return [] if depth else self._checks(f"list({name})", _drained(value), 1)
        checks = []
        with suppress(UnwritableError):
            if not repr(value).startswith("<function"):
                checks.append(f"repr({name}) == {portable(repr(repr(value)))}")
        if not depth and self._writer.owns(value):
            slots = getattr(type(value), "__slots__", ())
            for field in [*getattr(value, "__dict__", ()), *slots]:
                if field.isidentifier() and field[0] != "_" and hasattr(value, field):
                    checks += self._checks(f"{name}.{field}", getattr(value, field), 1)
        return checks

    def _refusal(self, error: Exception) -> dict[str, Any]:
        """Only what the project raises on purpose is worth pinning."""
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        code = last.tb_frame.f_code if last else None
        is_ours = last and code and code.co_filename in self._sources
        if not (last and code and is_ours) or isinstance(error, _ACCIDENTS):
            raise UnwritableError
        if dis.opname[code.co_code[last.tb_lasti]] != "RAISE_VARARGS":
            raise UnwritableError
        for kind in type(error).__mro__[: type(error).__mro__.index(Exception)]:
            with suppress(UnwritableError):
                return {RAISES: self._writer.name(kind), "checks": _message(error)}
        raise UnwritableError

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event.startswith(_EFFECTS) and not _is_loading_code(event, arguments):
            self._effects.append(event)
            raise EffectError(event)


def _is_loading_code(event: str, arguments: tuple[Any, ...]) -> bool:
    """Whether the event comes from an import, or from a traceback that reads source."""
    if event == "open":
        is_reading = not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        return is_reading and str(arguments[0]).endswith((".py", ".pyc"))
    return event == "os.listdir" and "importlib" in sys._getframe(2).f_code.co_filename


def _drained(iterator: Any) -> list[object]:
    items = list(islice(iterator, _MOST_ITEMS))
    if len(items) == _MOST_ITEMS:
        raise UnwritableError
    return items


def _message(error: Exception) -> list[str]:
    with suppress(Exception):
        if "\n" not in str(error):
            return [f"str(error) == {portable(repr(str(error)))}"]
    return []


def _holds(check: str, names: dict[str, Any]) -> bool:
    try:
        return bool(eval(check, names))
    except Exception:
        return False


def _each(
    observer: Observer, numbers: list[int], work: Callable[[int], Any], prepare: Callable[[], None]
) -> dict[int, Any]:
    """The answer of `work` for each number, from a fork. One that hangs or crashes has none."""

    def in_turn(pending: list[int], emit: Emit) -> None:
        prepare()
        observer.confine()
        for number in pending:
            allow(_SECONDS)
            emit(work(number))

    answers: dict[int, Any] = {}
    for _ in range(_MOST_HANGS):
        given = in_fork(partial(in_turn, numbers)) if numbers else []
        answers.update({numbers[n]: answer for n, answer in enumerate(given)})
        numbers = numbers[len(given) + 1 :]
    return answers


def _study(observer: Observer, function: LiveFunction) -> list[dict[str, Any]]:
    cases = function.fields["cases"]
    seen = _each(observer, list(range(len(cases))), lambda n: observer.observe(cases[n]), _as_is)

    def failures(numbers: list[int], code: CodeType | None) -> dict[int, list[str]]:
        prepare = partial(function.swap, code) if code else _as_is
        return _each(observer, numbers, lambda n: observer.failures(cases[n], seen[n]), prepare)

    # Run the cases again in reverse, to find those that depend on what ran before them.
    again = failures([number for number in sorted(seen, reverse=True) if seen[number]], None)
    steady = sorted(number for number in again if not again[number])
    kills: dict[int, dict[int, list[str]]] = {number: {} for number in steady}
    for index, mutant in enumerate(function.fields["mutants"]):
        code = function.compiled(mutant["text"])
        for number, failed in failures(steady if code else [], code).items():
            if failed:
                kills[number][index] = failed
    return [{"case": n, **seen[n], "kills": kills[n]} for n in steady if kills[n]]


def _as_is() -> None:
    return None


def main(search_path: SearchPath) -> None:
    job = read_job()
    search_path.admit_tree()
    search_path.open()
    functions = load_functions(job["functions"])
    observer = Observer(job["sources"])
    finish([_study(observer, function) for function in functions])
