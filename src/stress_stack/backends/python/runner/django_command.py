"""Runs pytest from inside a Django project's own test command, such as `manage.py test`.

The command does all that it usually does: it chooses the settings, starts the project's own kind of
test runner, and makes the databases. Only where it would find and run the tests does pytest take
over, so that results are reported and guarded as in any other project.
"""

# Paths are plain strings here, as in sys.path.
# ruff: noqa: PTH100, PTH110, PTH120
from __future__ import annotations

import os
import runpy
import shlex
import sys
import unittest
from importlib import import_module
from typing import TYPE_CHECKING, Any, Iterable, Iterator

import pytest
from _pytest.main import wrap_session

from .failures import describe, render
from .origins import Origins
from .search_path import is_installed
from .selection import path_of

if TYPE_CHECKING:
    from .channel import Send

# The command sets Django up, and reads no conftest.py.
OPTIONS = ("-pno:django", "--noconftest")


class _Finished(BaseException):
    """Ends the command once the tests have run. It may go on to lint, or to run them again."""


class DjangoCommand:
    def __init__(self, command: str, origins: Origins, send: Send) -> None:
        """`command` has the form `[cd FOLDER &&] [python] (SCRIPT | -m MODULE) [ARGUMENT...]`."""
        self._command = command
        self._origins = origins
        self._send = send
        self._run_suite = unittest.TestSuite.run
        self._session: Any = None
        self._is_collected = False
        self._has_run = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> object:
        return wrap_session(config, self._main)

    def pytest_collectstart(self, collector: Any) -> None:
        if type(collector) is pytest.Module and (name := _name_in_app(path_of(collector))):
            collector._getobj = lambda: import_module(name)  # type: ignore[method-assign]

    def _main(self, config: pytest.Config, session: pytest.Session) -> None:
        self._session = session
        # The command may change the current folder.
        config.args[:] = map(os.path.abspath, config.args)
        reason = "it ended without running any tests"
        try:
            self._take_over()
            _execute(shlex.split(self._command))
        except _Finished:
            return
        except (Exception, SystemExit) as error:
            # Django prints a command's error, and then exits.
            cause = (error.__context__ if isinstance(error, SystemExit) else None) or error
            print("".join(render(cause, self._origins)))
            reason = describe(cause, self._origins)
        if not self._has_run:
            self._send("stopped", f"`{self._command}` failed: {reason}")

    def _take_over(self) -> None:
        runner_class = import_module("django.test.runner").DiscoverRunner
        executor_class = import_module("django.db.migrations.executor").MigrationExecutor
        build_suite, apply_migration = runner_class.build_suite, executor_class.apply_migration

        def build(runner: Any, *_: object, **__: object) -> object:
            runner.parallel, runner.shuffle, runner.interactive = 1, False, False
            self._collect()
            labels = _class_labels(self._session.items)
            return build_suite(runner, labels) if labels else unittest.TestSuite()

        def migrate(*arguments: object, **named: object) -> object:
            # Together, the migrations may take longer than one test is allowed to.
            self._send("progressed")
            return apply_migration(*arguments, **named)

        runner_class.build_suite, executor_class.apply_migration = build, migrate
        self._await_suite(True)

    def _await_suite(self, is_awaited: bool) -> None:
        """Every kind of test runner ends by calling its suite. Pytest sees unittest unchanged."""

        def run(suite: unittest.TestSuite, *_: object, **__: object) -> None:
            self._collect()
            self._await_suite(False)
            session, self._has_run = self._session, True
            session.items[:] = _as_in_suite(session.items, suite)
            session.config.hook.pytest_runtestloop(session=session)
            raise _Finished

        unittest.TestSuite.run = run if is_awaited else self._run_suite  # type: ignore[method-assign, assignment]

    def _collect(self) -> None:
        if not self._is_collected:
            self._is_collected = True
            self._await_suite(False)
            self._session.config.hook.pytest_collection(session=self._session)
            self._await_suite(True)


def _execute(words: list[str]) -> None:
    if words[:1] == ["cd"] and words[2:3] == ["&&"]:
        os.chdir(words[1])
        os.environ["PWD"], words = os.getcwd(), words[3:]  # noqa: PTH109
    words = words[1:] if words[:1] in (["python"], ["python3"]) else words
    words = ["-m", "django", *words[1:]] if words[:1] == ["django-admin"] else words
    if words[:1] == ["-m"]:
        _put_on_path(os.path.abspath(""))
        sys.argv[:] = words[1:]
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
    else:
        script = os.path.abspath(words[0])
        _put_on_path(os.path.dirname(script))
        sys.argv[:] = words
        runpy.run_path(script, run_name="__main__")


def _put_on_path(folder: str) -> None:
    """As Python does for a script, but after the standard library."""
    ours = (at for at, entry in enumerate(sys.path) if is_installed(entry))
    sys.path.insert(next(ours, len(sys.path)), folder)


def _name_in_app(path: str) -> str:
    """Pytest may know an app by another name than the settings do, and its models then fail."""
    if not os.path.exists(f"{os.path.dirname(path)}/__init__.py"):
        return ""
    registry = import_module("django.apps").apps
    names = {os.path.realpath(app.path): app.name for app in registry.app_configs.values()}
    home = max((folder for folder in names if path.startswith(f"{folder}/")), key=len, default="")
    parts = [part for part in path[len(home) + 1 : -len(".py")].split("/") if part != "__init__"]
    return ".".join([names[home], *parts]) if home else ""


def _case_class(item: Any) -> type | None:
    kind = getattr(item, "cls", None)
    return kind if kind is not None and issubclass(kind, unittest.TestCase) else None


def _class_labels(items: list[Any]) -> list[str]:
    """In the order of unittest's discovery: by file, and then by name."""
    found = {
        (*path_of(item).split("/"), item.parent.name): f"{item.module.__name__}.{item.parent.name}"
        for item in items
        if _case_class(item)
    }
    return [found[place] for place in sorted(found)]


def _cases(suite: Iterable[Any]) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from [test] if isinstance(test, unittest.TestCase) else _cases(test)


def _as_in_suite(items: list[Any], suite: unittest.TestSuite) -> list[Any]:
    """The tests that Django has chosen, in its order, and then those of files that it can't run."""
    classes: dict[type | None, int] = {}
    tests: dict[tuple[type | None, str], int] = {}
    for case in _cases(suite):
        classes.setdefault(type(case), len(classes))
        tests.setdefault((type(case), case._testMethodName), len(tests))
    chosen = [item for item in items if (_case_class(item), item.name) in tests]
    chosen.sort(key=lambda item: (classes[item.cls], path_of(item), tests[item.cls, item.name]))
    known = {path_of(item) for item in items if _case_class(item)}
    plain = [item for item in items if getattr(item, "cls", None) is None]
    return chosen + [item for item in plain if path_of(item) not in known]
