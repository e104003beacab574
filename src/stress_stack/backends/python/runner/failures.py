"""Turns an exception into an outcome, a short message and a short traceback."""

from __future__ import annotations

import re
from doctest import DocTestFailure, UnexpectedException
from linecache import getline
from tempfile import gettempdir
from traceback import walk_tb
from typing import Any

from .origins import PROJECT, RUNNER, STANDARD, TESTS, Origins

_LINES = 8
_CHARACTERS = 1000
_FRAMES = 12
_PYTEST_PACKAGES = ("_pytest", "pluggy", "py")
_FIXTURE_CALLERS = frozenset(
    {"call_fixture_func", "_teardown_yield_fixture", "_callSetUp", "_callTearDown", "_callCleanup"}
)
_MISSING_NAME = re.compile(
    r"(partially initialized )?<?module '.* (has no|does not have the) attribute"
)
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{6,}|(?<=id=')\d{6,}|(?<=\.\.\.)x?[0-9a-f]{5,}(?=>)")
_PADDING = re.compile(r" {40,}")
_ADVICE = re.compile(
    r"^\s*(\? [-+^ ]*$|Use -v to get|\.\.\.Full output truncated|(Omitting|Skipping) \d+ identical)"
)
_TEMPORARY = re.compile(rf"(?:{re.escape(gettempdir())}|/tmp)/(?:run-\w+/\w+/tmp/)?[\w.-]+")


def load_failure(error: BaseException) -> BaseException:
    """The exception that pytest has wrapped in one of its own."""
    if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        return error.__cause__ or error.__context__ or error
    return error


def _cause(error: BaseException) -> BaseException:
    if type(error).__name__ == "MultipleDoctestFailures":
        error = error.failures[0]  # type: ignore[attr-defined]
    return error.exc_info[1] if isinstance(error, UnexpectedException) else error


def _text(error: BaseException) -> str:
    if isinstance(error, DocTestFailure):
        example = error.example
        return f"{example.source.strip()}\nexpected: {example.want.strip()}\ngot: {error.got}"
    if type(error).__name__ == "FixtureLookupError":
        return f"fixture {getattr(error, 'argname', '')!r} not found"
    try:
        return str(error)
    except BaseException:
        return "(its text could not be made)"


def tidy(text: str, origins: Origins) -> str:
    lines = _PADDING.sub(" ... ", text[: 8 * _CHARACTERS]).splitlines()
    lines = [line for line in lines if line.strip() and not _ADVICE.search(line)]
    text = "\n".join(lines[:_LINES]).replace(f"{origins.tree}/", "")
    return _TEMPORARY.sub("<tmp>", _ADDRESS.sub("0x", text))[:_CHARACTERS]


def describe(error: BaseException, origins: Origins) -> str:
    error = _cause(error)
    text = _text(error)
    return tidy(f"{type(error).__name__}: {text}" if text else type(error).__name__, origins)


def outcome_of(error: BaseException, origins: Origins) -> str:
    """The outcome of a test whose call phase raised `error`."""
    error = _cause(error)
    codes = [frame.f_code for frame, _ in walk_tb(error.__traceback__)]
    if any(code.co_name in _FIXTURE_CALLERS for code in codes):
        return "errored"
    # A subclass of SyntaxError is some parser's verdict on its input.
    if isinstance(error, ImportError) or type(error) in (SyntaxError, IndentationError, TabError):
        return "unbuilt"
    if type(error) is AttributeError and _MISSING_NAME.match(_text(error)):
        # `module.name` in a test is an import by other means. In the project, it is a bug.
        ours = [origins.of_file(code.co_filename) for code in codes]
        if [origin for origin in ours if origin in (TESTS, PROJECT)][-1:] == [TESTS]:
            return "unbuilt"
    return "failed"


def failure_line(error: BaseException, path: str, name: str) -> int:
    if type(error).__name__ == "MultipleDoctestFailures":
        error = error.failures[0]  # type: ignore[attr-defined]
    if isinstance(error, (DocTestFailure, UnexpectedException)):
        start = error.test.lineno
        return 0 if start is None else start + error.example.lineno + 1
    for frame, line in walk_tb(error.__traceback__):
        if frame.f_code.co_filename == path and frame.f_code.co_name == name:
            return line or 0
    return 0


def render(error: BaseException, origins: Origins) -> list[str]:
    """A short traceback. Pytest's own parses each file on the stack anew, for every failure."""
    frames = [
        (frame.f_code, line)
        for frame, line in walk_tb(error.__traceback__)
        if origins.of_file(frame.f_code.co_filename) not in (RUNNER, STANDARD)
        and str(frame.f_globals.get("__name__")).partition(".")[0] not in _PYTEST_PACKAGES
    ]
    if len(frames) > _FRAMES:
        frames[2 : 2 - _FRAMES] = []
    lines = [
        f"{origins.relative(code.co_filename)}:{line}: in {code.co_name}\n"
        f"    {getline(code.co_filename, line or 0).strip()}\n"
        for code, line in frames
    ]
    return lines + [f"E   {line}\n" for line in describe(error, origins).splitlines()]


def skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}".rstrip(": ")
    return str(report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr)
