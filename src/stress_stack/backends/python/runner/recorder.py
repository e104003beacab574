"""The pytest plugin that tells the supervisor how each test went."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generator

import pytest
from _pytest._code.code import ReprExceptionInfo, ReprFileLocation, ReprTracebackNative

from .failures import describe, failure_line, outcome_of, render, skip_reason, tidy
from .guard import Guard
from .origins import Origins
from .reads import Reads
from .selection import path_of

if TYPE_CHECKING:
    from .call_recorder import CallRecorder
    from .channel import Send
    from .line_coverage import LineCoverage

_UNEXPECTED_SUCCESS = ("[XPASS(strict)]", "Unexpected success", "Failed: Unexpected success")


class _Run:
    """One test, from its set-up to its tear-down."""

    def __init__(self, item: pytest.Item) -> None:
        self.item = item
        self.error: BaseException | None = None
        """The exception behind the report that was made last."""
        self.raised = False
        self.passed = False
        self.ended = False
        self.result: tuple[str, str, int] | None = None
        """The first thing that kept it from passing."""

    def note(self, outcome: str, message: str, line: int = 0) -> None:
        if self.result is None or (self.result[0] == "skipped" and outcome != "skipped"):
            self.result = outcome, message, line


class Recorder:
    def __init__(
        self,
        origins: Origins,
        guard: Guard,
        reads: Reads,
        coverage: LineCoverage | None,
        calls: CallRecorder | None,
        send: Send,
    ) -> None:
        self._origins = origins
        self._guard = guard
        self._reads = reads
        self._coverage = coverage
        self._calls = calls
        self._send = send
        self._run: _Run | None = None

    def pytest_addoption(self, pluginmanager: pytest.PytestPluginManager) -> None:
        self._guard.watch_hooks(pluginmanager)

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        self._guard.accept_plugins()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo:
            self._send("stopped", describe(outcome.excinfo[1], self._origins))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        test, path = str(item.nodeid), path_of(item)
        self._send("started", test, self._origins.relative(path), _line(item, path))
        if self._coverage:
            self._coverage.flush("")
        self._reads.begin()
        run = self._run = _Run(item)
        if self._calls:
            self._calls.begin()
        outcome = yield
        self._run = None
        if self._calls:
            self._calls.end(test)
        if self._coverage:
            self._coverage.flush(test)
        self._guard.check()
        if outcome.excinfo:
            self._send("stopped", describe(outcome.excinfo[1], self._origins))
            return
        if not (run.passed and run.ended):
            run.note("skipped", "pytest did not run it")
        if run.result is None:
            self._guard.passed(item, run.raised)
        self._send("finished", *run.result or ("passed", "", 0), self._reads.by_test(path))

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        """The innermost wrapper: it sees the exception before anything can hide it."""
        run, after_call = self._run, self._guard.after_call
        self._guard.before_call(item, path_of(item))
        outcome = yield
        after_call(item)
        if run is not None and (outcome.excinfo or getattr(item, "_excinfo", None)):
            run.raised = True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        item._repr_failure_py = self._brief_failure
        yield
        vars(item).pop("_repr_failure_py", None)
        if self._run is not None:
            self._run.error = call.excinfo.value if call.excinfo else None

    def _brief_failure(self, excinfo: Any, style: object = None) -> ReprExceptionInfo:
        return ReprExceptionInfo(
            reprtraceback=ReprTracebackNative(render(excinfo.value, self._origins)),
            reprcrash=ReprFileLocation("", 0, describe(excinfo.value, self._origins)),
        )

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        run = self._run
        if run is None or report.nodeid != run.item.nodeid:
            return
        error, run.error = run.error, None
        is_subtest = type(report).__name__.lower() == "subtestreport"
        if report.outcome not in ("passed", "skipped"):
            self._failed(run, report, error)
        elif report.outcome == "skipped" or hasattr(report, "wasxfail"):
            if is_subtest:
                self._guard.altered("skipped a subtest", run.item)
            else:
                run.note("skipped", tidy(skip_reason(report), self._origins))
        elif report.when == "call" and not is_subtest:
            run.passed = True
        run.ended = report.when == "teardown"

    def _failed(self, run: _Run, report: Any, error: BaseException | None) -> None:
        if error is None:
            message = tidy(str(report.longrepr), self._origins)
        else:
            message = describe(error, self._origins)
        if message.startswith(_UNEXPECTED_SUCCESS):
            run.note("skipped", "expected to fail, but passed")
        elif report.when != "call":
            run.note("errored", message)
        elif error is None:
            run.note("failed", message)
        else:
            name = getattr(run.item, "originalname", None) or run.item.name
            line = failure_line(error, path_of(run.item), name)
            run.note(outcome_of(error, self._origins), message, line)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: Any) -> tuple[str, str, str] | None:
        return ("", "", "") if self._guard.is_tripwire(report.nodeid) else None

    def pytest_internalerror(self, excinfo: Any) -> None:
        self._send("stopped", describe(excinfo.value, self._origins))

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        self._send("stopped", describe(excinfo.value, self._origins))


def _line(item: pytest.Item, path: str) -> int:
    file, line, _ = item.location
    is_here = path.endswith(f"/{file}") or str(item.reportinfo()[0]) == path
    return line + 1 if is_here and line is not None and line >= 0 else 0
