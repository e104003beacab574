"""Collects the suite once, then tries each mutant on its tests in a fork, and records calls."""

from __future__ import annotations

import os
import sys
import time
from contextlib import nullcontext, suppress
from tempfile import mkdtemp
from types import CodeType
from typing import Any, Iterator, cast

import pytest

from ..runner.configuration import Configuration
from ..runner.search_path import SearchPath
from .testgen_forks import Emit, LiveFunction, allow, finish, in_fork, load_functions, read_job
from .testgen_inputs import CallRecorder, Hints

_LEAST_SECONDS = 1.0
_LEAST_RECORDING = 5.0
_SLOWDOWN = 10
_RECORDED_TESTS = 12


class Screen:
    def __init__(self, job: dict[str, Any]) -> None:
        self._job = job
        self._items: dict[str, Any] = {}
        self._seconds: dict[str, float | None] = {}
        """What a test takes by itself with no mutant; None if it does not pass so."""
        self._failed = False
        self._recorder: CallRecorder | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        session.config.args[:] = self._job["files"]

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._failed = self._failed or not report.passed

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        self._items = {item.nodeid: item for item in session.items}
        functions = load_functions(self._job["functions"])
        statuses = [list(self._statuses(function)) for function in functions]
        weak = [function for n, function in enumerate(functions) if "missed" in statuses[n]]
        # A test that brings the recording down must not cost the other sources of inputs.
        inputs = in_fork(lambda emit: self._record(weak, self._recorded_tests(weak), emit))
        inputs = inputs or in_fork(lambda emit: self._record(weak, [], emit))
        finish({"statuses": statuses, "inputs": inputs[0] if inputs else {}})

    def _statuses(self, function: LiveFunction) -> Iterator[str]:
        killers: set[str] = set()
        for mutant in function.fields["mutants"]:
            code = function.compiled(mutant["text"])
            if code is None or not all(test in self._items for test in mutant["tests"]):
                yield "untried"
                continue
            tests = sorted(mutant["tests"], key=lambda test: test not in killers)
            killer = self._killer(function, code, tests)
            killers.update([killer] if killer else ())
            yield "killed" if killer else "missed"

    def _killer(self, function: LiveFunction, code: CodeType, tests: list[str]) -> str | None:
        def work(emit: Emit) -> None:
            function.swap(code)
            for test in tests:
                emit([test, "hung"])
                allow(_LEAST_SECONDS + _SLOWDOWN * (self._seconds.get(test) or 0))
                if not self._passes(test, tests):
                    emit([test, "failed"])
                    return
            emit(None)

        while True:
            tests = [test for test in tests if self._seconds.get(test, 0) is not None]
            events = in_fork(work) if tests else []
            if not events or events[-1] is None:
                return None
            test, how = events[-1]
            is_timed = test in self._seconds
            if not is_timed:
                self._time(test)
            seconds = self._seconds[test]
            if seconds is not None and (
                how == "failed" or is_timed or seconds * _SLOWDOWN < _LEAST_SECONDS
            ):
                return str(test)

    def _time(self, test: str) -> None:
        def work(emit: Emit) -> None:
            clock = time.process_time
            allow(self._job["test_timeout"])
            started = clock()
            if self._passes(test, [test]):
                emit(clock() - started)

        self._seconds[test] = next(iter(in_fork(work)), None)

    def _passes(self, test: str, tests: list[str]) -> bool:
        item, later = self._items[test], tests[tests.index(test) + 1 :]
        # Describing a failure takes far longer than running a test.
        item.repr_failure = item._repr_failure_py = lambda *_, **__: "failed"
        self._failed = False
        following = self._items[later[0]] if later else None
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        return not self._failed

    def _recorded_tests(self, functions: list[LiveFunction]) -> list[str]:
        wanted: set[str] = set()
        for function in functions:
            tests = function.fields["tests"]
            wanted.update(tests[:: len(tests) // _RECORDED_TESTS + 1])
        return [test for test in self._items if test in wanted]

    def _record(self, functions: list[LiveFunction], tests: list[str], emit: Emit) -> None:
        self._recorder = recorder = CallRecorder(functions, self._job["sources"])
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        seconds = _LEAST_RECORDING + _SLOWDOWN * max(
            filter(None, self._seconds.values()), default=0
        )
        for test in tests:
            allow(seconds)
            self._passes(test, tests)
        hints, inputs = Hints(recorder), {}
        for number, function in enumerate(functions):
            allow(seconds)
            callee = recorder.callees.get(function.objects[0].__code__)
            made_up: list[str] = []
            options: list[tuple[str, str]] = []
            with suppress(Exception):
                for text in (
                    function.objects[0].__doc__,
                    callee and callee.owner and callee.owner.__doc__,
                ):
                    recorder.run_examples(text or "", function.objects[0].__module__)
            with suppress(Exception):
                if callee:
                    made_up, options = hints.programs(callee), hints.options(callee)
            inputs[function.fields["id"]] = {
                "direct": [*recorder.direct[number]],
                "indirect": [*recorder.indirect[number]],
                "made_up": made_up,
                "options": options,
            }
        emit(inputs)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        with self._recorder.recording() if self._recorder else nullcontext():
            yield


def main(search_path: SearchPath) -> None:
    job = read_job()
    plan = cast("Any", {"options": job["options"], "scratch": mkdtemp()})
    configuration = Configuration(plan, search_path)
    search_path.admit_tree()
    arguments = [*configuration.arguments(), "--assert=plain"]
    sys.exit(pytest.main(arguments, plugins=[configuration, Screen(job)]))
