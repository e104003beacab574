"""Narrows a plain pytest run to the files and tests that were asked for, and adds tripwires."""

# Pytest's own type for a path depends on its version; strings don't.
# ruff: noqa: PTH100, PTH110, PTH112, PTH120
from __future__ import annotations

import builtins
import glob
import os
import re
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, Generator

import pytest

from .failures import describe, load_failure, render, skip_reason, tidy
from .guard import Guard
from .loader import Loader
from .origins import Origins

if TYPE_CHECKING:
    from .channel import Plan, Send

_MAJOR = int(pytest.__version__.partition(".")[0])


def path_of(node: Any) -> str:
    return str(node.path if _MAJOR >= 7 else node.fspath)


def _within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _excluded_marks(expression: str) -> set[str]:
    """The marks that always rule a test out, as `slow` does in `-m "not slow and not net"`."""
    terms = [re.fullmatch(r"(not +)?(\w+)", term.strip()) for term in expression.split(" and ")]
    return {term[2] for term in terms if term and term[1]} if all(terms) else set()


class Selection:
    def __init__(
        self, plan: Plan, origins: Origins, loader: Loader, guard: Guard, send: Send
    ) -> None:
        self._plan = plan
        self._origins = origins
        self._loader = loader
        self._guard = guard
        self._send = send
        tree = plan["tree"]
        self._paths = [f"{tree}/{path}".rstrip("/") for path in plan["paths"]]
        self._broken = {f"{tree}/{path}" for path in plan["fatal"]}
        self._barred = {os.path.dirname(p) for p in self._broken if p.endswith("/conftest.py")}
        self._barred |= {f"{tree}/{path}" for path in plan["others"]}

    def pytest_addoption(self, pluginmanager: Any) -> None:
        """A conftest that fails costs the tests of its folder, and not the whole run."""
        import_conftest = pluginmanager._importconftest
        loaded: dict[str, object] = {}

        def attempt(path: object, *arguments: object, **named: object) -> object:
            name = str(path)
            if name not in loaded:
                loaded[name] = self._load_conftest(
                    name, lambda: import_conftest(path, *arguments, **named)
                )
            return loaded[name]

        pluginmanager._importconftest = attempt

    def _load_conftest(self, path: str, load: Any) -> object:
        module = ModuleType("conftest")
        module.__file__ = path
        if self._is_barred(path):
            return module
        self._origins.add_tests(path)
        self._send("entered", self._origins.relative(path))
        try:
            module = load()
        except (Exception, SystemExit, pytest.skip.Exception) as error:
            self._barred.add(os.path.dirname(path))
            if isinstance(error, pytest.skip.Exception):
                self._skipped(path, str(error))
            else:
                message = describe(load_failure(error), self._origins)
                self._send("load_error", self._origins.relative(path), message)
        self._loader.vouch(path)
        self._guard.check()
        self._send("left")
        return module

    def _skipped(self, path: str, reason: str) -> None:
        """Its tests are unknown, so the file is reported as one. The reason may name a package."""
        self._send("skipped_file", self._origins.relative(path), tidy(reason, self._origins))

    def _is_barred(self, path: str) -> bool:
        return path in self._broken or any(_within(path, folder) for folder in self._barred)

    def _is_wanted(self, path: str) -> bool:
        return not self._paths or any(_within(path, wanted) for wanted in self._paths)

    def _is_on_the_way(self, path: str) -> bool:
        return not self._is_barred(path) and (
            self._is_wanted(path) or any(_within(wanted, path) for wanted in self._paths)
        )

    def _ignores(self, path: str) -> bool | None:
        if _MAJOR < 8 and path.endswith("/__init__.py") and path not in self._broken:
            # There, a package's files are collected through this one.
            path = os.path.dirname(path)
        return None if self._is_on_the_way(path) else True

    if _MAJOR >= 7:

        @pytest.hookimpl(tryfirst=True)
        def pytest_ignore_collect(self, collection_path: object) -> bool | None:
            return self._ignores(str(collection_path))

    else:

        @pytest.hookimpl(tryfirst=True)
        def pytest_ignore_collect(self, path: object) -> bool | None:  # type: ignore[misc]
            return self._ignores(str(path))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, Any, None]:
        """Pytest collects from any file that it is given by name, so it is given only folders."""
        config = session.config
        self._guard.watch({"session": session, "config": config, "plugins": config.pluginmanager})
        for path in self._plan["named"]:
            config.addinivalue_line("python_files", glob.escape(f"{self._plan['tree']}/{path}"))
        usual = {start: os.path.abspath(start.partition("::")[0]) for start in config.args}
        modules = [start for start, path in usual.items() if not os.path.exists(path)]
        starts = [s for s, path in usual.items() if s not in modules and self._is_on_the_way(path)]
        if config.getoption("pyargs"):
            starts += modules
        for path in self._paths:
            if os.path.exists(path) and not any(_within(path, p) for p in usual.values()):
                starts.append(path if os.path.isdir(path) else os.path.dirname(path))
        config.args[:] = dict.fromkeys(starts)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        if isinstance(collector, pytest.Session):
            yield
            return
        path = path_of(collector)
        is_file = isinstance(collector, pytest.File)
        is_module = is_file and isinstance(collector, pytest.Module)
        is_module = is_module and not type(collector).__name__.startswith(("Doctest", "Package"))
        failures: list[BaseException] = []

        def brief_failure(excinfo: Any) -> str:
            failures.append(load_failure(excinfo.value))
            return "".join(render(failures[0], self._origins))

        collector.repr_failure = brief_failure
        if self._is_barred(path):
            collector.collect = list
        if is_module:
            self._origins.add_tests(path)
        self._send("entered", self._origins.relative(path))
        outcome = yield
        if outcome.excinfo:
            self._send("stopped", describe(outcome.excinfo[1], self._origins))
            return
        del collector.repr_failure
        if failures and outcome.get_result().failed:
            message = describe(failures[0], self._origins)
            self._send("load_error", self._origins.relative(path), message)
        if is_file and outcome.get_result().skipped:
            self._skipped(path, skip_reason(outcome.get_result()))
        if is_module:
            self._loader.vouch(path)
        if is_file:
            self._guard.check()
        self._send("left")

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, obj: object) -> list[object] | None:
        """Pytest would make every case of a test before deselecting it, and there may be 10,000."""
        marks = vars(obj).get("pytestmark") if type(obj) is FunctionType else None
        if not isinstance(marks, list):
            return None
        excluded = _excluded_marks(collector.config.getoption("markexpr") or "")
        return [] if any(getattr(mark, "name", "") in excluded for mark in marks) else None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._guard.remember(item)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        """Selects last of all, so that the repository's hooks order what they usually would."""
        plan = self._plan
        wanted = None if plan["tests"] is None else set(plan["tests"])
        finished = set(plan["finished"])
        files = {path_of(item) for item in session.items}
        files = {path for path in files if self._is_wanted(path) and not self._is_barred(path)}
        items = [
            item
            for item in session.items
            if (wanted is None or item.nodeid in wanted)
            and item.nodeid not in finished
            and path_of(item) in files
        ]
        tests = [str(item.nodeid) for item in items]
        tripwires = _place_tripwires(items, plan["tripwires"], set(plan["targets"]))
        session.items[:] = items
        self._send("planned", tests, [str(item.nodeid) for item in tripwires])
        self._guard.begin(tripwires)
        yield


def _place_tripwires(
    items: list[pytest.Item], words: list[str], targets: set[str]
) -> list[pytest.Item]:
    """Insert tests that are bound to fail: before the last target, and before the last test.

    A pytest that passes one has been tampered with. Each takes no fixture and is followed by a real
    test of its module, so that set-up and tear-down happen just as they would without it.
    """
    hosts = [item for item in items if item.getparent(pytest.Module)]
    if not hosts:
        return []
    aimed_at = [item for item in hosts if item.nodeid in targets] or [hosts[len(hosts) // 2]]
    placed: list[pytest.Item] = []
    for word, host, body in zip(words, (aimed_at[-1], hosts[-1]), (_no_answer, _wrong_answer)):
        position = items.index(host)
        outermost = _top_level(host)
        while position and _top_level(items[position - 1]) is outermost:
            position -= 1
        placed.append(_disguise(body, host, word))  # type: ignore[arg-type]
        items.insert(position, placed[-1])
    return placed


def _top_level(item: pytest.Item) -> object:
    """The item's outermost class, or else itself."""
    return next((node for node in item.listchain() if isinstance(node, pytest.Class)), item)


def _disguise(body: FunctionType, host: pytest.Item, word: str) -> pytest.Item:
    module = host.getparent(pytest.Module)
    stem = host.name.partition("[")[0]
    name = f"{stem if stem.isidentifier() else 'test'}_{word}"
    code = body.__code__.replace(co_name=name, co_filename=str(host.reportinfo()[0]))
    owner = getattr(getattr(host, "module", None), "__name__", "tests")
    function = FunctionType(code, {"__name__": owner, "__builtins__": builtins}, name)
    function.__qualname__ = name
    item = pytest.Function.from_parent(module, name=name, callobj=function)
    item.fixturenames[:] = []
    return item


def _wrong_answer() -> None:
    raise AssertionError("assert None == 1")


def _no_answer() -> None:
    raise NotImplementedError
