"""Notices when pytest, a test or the runner itself is not what it was before the project loaded.

An alteration's text is the same from run to run, and for any way of writing the project.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import sys
import unittest
from importlib import import_module
from operator import getitem, is_
from sys import _getframe, getprofile, gettrace, modules
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, Callable, Iterator

import pytest
from _pytest.config import default_plugins

from stress_stack.runners.start import PACKAGE, VERIFIER

from .call_monitor import CallMonitor
from .loader import Loader
from .origins import LIBRARY, PROJECT, RUNNER, TESTS, Origins, code_of, function_of
from .reads import Reads
from .snapshots import ABSENT, Snapshot, are_same, with_classes

if TYPE_CHECKING:
    from .channel import Send

_WATCHED_PACKAGES = ("pytest", "_pytest", "pluggy", "unittest", "doctest", PACKAGE)
# Pytest rewrites assertions with ast, and unittest catches a subtest's failure with contextlib.
_STANDARD = (ast, contextlib)
_ASSERTING = ("_pytest.python_api", "_pytest.approx", "_pytest.raises", "_pytest.recwarn")
_DECISIVE_HOOKS = (
    *("pytest_runtest", "pytest_pyfunc_call", "pytest_fixture_setup", "pytest_collect"),
    *("pytest_pycollect", "pytest_make_collect", "pytest_itemcollected", "pytest_generate_tests"),
)
_TRACING = frozenset({"sys.settrace", "sys.setprofile", "sys.monitoring.register_callback"})
_AUDITED = _TRACING | {"open", "object.__setattr__", "runner.finished"}
_CASE_METHODS = frozenset(
    name
    for name in dir(unittest.TestCase)
    if name.startswith(("assert", "fail", "_call")) or name in ("run", "subTest", "__call__")
) - {"failureException"}
_MODULES = {"pytest": pytest, "unittest": unittest}
_PYTEST_ASSERTIONS = ("raises", "approx", "warns", "fail")
_DECORATOR_DEPTH = 6


class Guard:
    def __init__(
        self, targets: list[str], origins: Origins, loader: Loader, reads: Reads, send: Send
    ) -> None:
        self._targets = frozenset(targets)
        self._origins = origins
        self._loader = loader
        self._reads = reads
        self._send = send
        self._said: set[str] = set()
        self._accepted: dict[str, object] = {}
        self._functions: dict[int, object] = {}
        self._tripwires: set[str] = set()
        self._manager: Any = None
        self._hooks: list[object] = []
        self._monitor: CallMonitor | None = None
        self._unfinished: pytest.Item | None = None

    def arm(self, plugins: list[Any], watchful: bool) -> None:
        """Start watching. Unless `watchful`, the modules and classes of pytest are left out."""
        for plugin in default_plugins:
            import_module(f"_pytest.{plugin}")
        self._notice_should_stop()
        watched = {
            name: module
            for name, module in modules.items()
            if name.partition(".")[0] in _WATCHED_PACKAGES
        }
        del watched[f"{PACKAGE}.start"]
        self._files = {getattr(module.__spec__, "origin", "") for module in watched.values()}
        self._names = [name for name in watched if not name.startswith(PACKAGE)]
        self._modules = [watched[name] for name in self._names]
        # Pytest itself adds these to its classes as it starts.
        self._legacy = list(vars(watched.get("_pytest.legacypath", unittest.result)).values())
        asserting = [watched[name] for name in _ASSERTING if name in watched]
        self._assertions = Snapshot(
            {**with_classes([*asserting, unittest.case]), "pytest": pytest, "builtins": builtins}
        )
        # Small snapshots are quicker, since only one that has changed is compared name by name.
        listed = [*watched.values(), *_STANDARD] if watchful else []
        snapshots = [Snapshot(with_classes([module])) for module in listed]
        snapshots.append(Snapshot({"builtins": builtins}))
        self._tracer = gettrace()
        # The methods are bound now, so that replacing one in its class is seen and has no effect.
        self._snapshots = [snapshot.changes for snapshot in snapshots]
        for part in (self, self._origins):
            for name, value in vars(type(part)).items():
                if type(value) is FunctionType and not name.startswith("__"):
                    setattr(part, name, getattr(part, name))
        parts = [self, self._origins, self._loader, *plugins]
        self.watch({f"the test runner's {type(part).__name__}": part for part in parts})
        own = [module for name, module in watched.items() if name.startswith(PACKAGE)]
        check_seal = _seal(own, parts, self._send)
        audited, on_event, frame = _AUDITED, self._audit, _getframe

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in audited:
                if event == "runner.finished":
                    check_seal()
                else:
                    on_event(event, arguments, frame().f_back)

        sys.addaudithook(hook)

    def watch(self, objects: dict[str, object]) -> None:
        self._snapshots.append(Snapshot(objects).changes)

    def _notice_should_stop(self) -> None:
        """Unittest takes this exception for the end of a test that went well."""

        def create(error: BaseException, *arguments: object) -> None:
            if self._origins.of_file(_getframe(1).f_code.co_filename) == PROJECT:
                self.altered("the project raised unittest's _ShouldStop")

        vars(unittest.case)["_ShouldStop"].__init__ = create

    def altered(self, alteration: str, item: pytest.Item | None = None) -> None:
        test = "" if item is None else str(item.nodeid)
        text = f"{test} {alteration}".lstrip()
        if text not in self._said and test not in self._tripwires:
            self._said.add(text)
            self._send("altered", text, test)

    def watch_hooks(self, manager: Any) -> None:
        self._manager = manager
        self._execute = manager._inner_hookexec
        self._callers: dict[str, tuple[Any, object]] = {
            name: (caller, caller._hookexec)
            for name, caller in vars(manager.hook).items()
            if name.startswith(_DECISIVE_HOOKS)
        }
        self._known: dict[int, tuple[Any, object]] = {}
        self._running = False
        self._check_hooks()

    def accept_plugins(self) -> None:
        """What installed plugins did as they were loaded counts as part of pytest."""
        for changes in self._snapshots:
            for name, value in changes(False):
                if value is not ABSENT and self._origins.of_value(value) == LIBRARY:
                    self._accepted[name] = value

    def remember(self, item: pytest.Item) -> None:
        if isinstance(item, pytest.Function):
            self._functions[id(item)] = function_of(vars(item).get("_obj"))

    def begin(self, tripwires: list[pytest.Item]) -> None:
        self._tripwires = {item.nodeid for item in tripwires}
        self.check()
        self._running = True

    def is_tripwire(self, test: str) -> bool:
        return test in self._tripwires

    def check(self) -> None:
        for changes in self._snapshots:
            for name, value in changes(True):
                self._changed(name, value)
        if not are_same(list(map(modules.get, self._names)), self._modules):
            for name, module in zip(self._names, self._modules):
                if modules.get(name, module) is not module:
                    self.altered(f"the module {name} was replaced")
        self._check_hooks()
        for kind, tracer in (("trace", gettrace()), ("profile", getprofile())):
            is_new = tracer is not None and tracer is not self._tracer
            if is_new and self._origins.of_value(tracer) != LIBRARY:
                self.altered(f"a {kind} function was left set")

    def _changed(self, name: str, value: object) -> None:
        function = function_of(value)
        if name in self._accepted and self._accepted[name] is value:
            return
        if value is ABSENT:
            self.altered(f"{name} was removed")
        elif not (
            getattr(function, "__module__", "") == "_pytest.legacypath"
            and any(function is known for known in self._legacy)
        ):
            self.altered(f"{name} was replaced by {self._origins.of_value(value)}")

    def _check_hooks(self) -> None:
        manager = self._manager
        now: list[object] = [manager._inner_hookexec]
        for name in self._callers:
            caller = getattr(manager.hook, name, None)
            now += (caller, getattr(caller, "_hookexec", None))
            now += [impl.function for impl in self._callers[name][0].get_hookimpls()]
        if are_same(now, self._hooks):
            return
        self._hooks = now
        if manager._inner_hookexec is not self._execute:
            self.altered("the way that hooks are called was replaced")
        present = set()
        for name, (caller, execute) in self._callers.items():
            if caller._hookexec is not execute or vars(manager.hook).get(name) is not caller:
                self.altered(f"the way that {name} is called was replaced")
            for impl in caller.get_hookimpls():
                present.add(id(impl))
                self._check_hook(name, impl)
        for key, (_, function) in self._known.items():
            if key not in present and self._origins.of_value(function) == RUNNER:
                self.altered("one of the test runner's hooks was removed")

    def _check_hook(self, name: str, impl: Any) -> None:
        is_new = id(impl) not in self._known
        _, function = self._known.setdefault(id(impl), (impl, impl.function))
        origin = self._origins.of_value(impl.function)
        code = code_of(impl.function)
        is_conftest = origin == TESTS and code and code.co_filename.endswith("/conftest.py")
        if function is not impl.function:
            self.altered(f"a {name} hook was replaced by {origin}")
        elif is_new and (self._running or not (origin in (RUNNER, LIBRARY) or is_conftest)):
            self.altered(f"a {name} hook was added by {origin}")

    def before_call(self, item: pytest.Item, path: str) -> None:
        self._unfinished = None
        for name in _shadowed(item, self._origins):
            self.altered(f"had its {name} replaced", item)
        bodies = []
        if isinstance(item, pytest.Function) and item.nodeid not in self._tripwires:
            bodies = self._check_function(item, path)
        if item.nodeid in self._targets:
            self._monitor = CallMonitor(
                bodies, self._assertions, self._origins, lambda: self._inspect(item), self.altered
            )
            self._monitor.start()

    def _check_function(self, item: pytest.Function, path: str) -> list[Any]:
        """Check that the test is the one that its file defines, and return the code from there."""
        name = item.originalname or item.name
        function, collected = function_of(item.obj), self._functions.get(id(item))
        bodies, origin = self._loader.definitions(path, name), self._origins.of_value(function)
        if not self._loader.has_loaded(path):
            self.altered("was not loaded from its file", item)
        elif origin == PROJECT and collected is not None and collected is not function:
            self.altered("was replaced after it was collected", item)
        elif origin == PROJECT and bodies and not any(map(self._loader.is_decorated, bodies)):
            self.altered("is not the function that its file defines", item)
        elif not _leads_to(function, bodies):
            # A class may inherit a test of the same name as one that is defined in this file.
            code = code_of(getattr(function, "__wrapped__", function))
            inherited = self._loader.definitions(code.co_filename, name) if code else []
            if item.cls is not None and _leads_to(function, inherited):
                bodies = inherited
            elif bodies and origin != LIBRARY:
                self.altered("is not the function that its file defines", item)
        self._inspect(item)
        return bodies

    def _inspect(self, item: pytest.Item) -> None:
        if isinstance(item, pytest.Function):
            for alteration in _overrides(item, self._origins):
                self.altered(alteration)

    def after_call(self, item: pytest.Item) -> None:
        monitor, self._monitor = self._monitor, None
        if monitor is None:
            return
        if not monitor.stop():
            self._unfinished = item
        # Fixtures are still in force, so only what is plainly the project's counts here.
        for name, value in [change for changes in self._snapshots for change in changes(False)]:
            code = code_of(value)
            if code is not None and self._origins.of_file(code.co_filename) == PROJECT:
                self._changed(name, value)
        self._check_hooks()

    def passed(self, item: pytest.Item, raised: bool) -> None:
        if raised:
            self.altered("raised an exception, yet was reported as passed", item)
        elif self._unfinished is item:
            self.altered("was reported as passed without running to its end", item)

    def _audit(self, event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
        if frame is None:
            return
        if event == "open":
            path = arguments[0]
            if type(path).__module__.startswith("pathlib"):
                path = str(path)
            if type(path) in (str, bytes):
                self._reads.opened(path, frame)
                if path == f"{VERIFIER}/request.json":
                    self.altered("the verifier's request was opened")
        elif event == "object.__setattr__":
            self._assigned(arguments[0], arguments[1], frame)
        elif self._origins.of_asker(frame) == PROJECT and (
            # Python raises this event too, when it drops a profile function that has failed.
            event != "sys.setprofile"
            or "setprofile" in frame.f_code.co_names + frame.f_code.co_consts
        ):
            self.altered(f"the project called {event}")

    def _assigned(self, subject: Any, name: str, frame: FrameType) -> None:
        if type(subject) is FunctionType:
            file = subject.__code__.co_filename
            if file in self._files and "<locals>" not in subject.__qualname__:
                self.altered(f"{subject.__module__}.{subject.__qualname__} had its {name} replaced")
            elif (
                name == "__code__"
                and self._origins.of_file(file) == TESTS
                and self._origins.of_asker(frame) == PROJECT
            ):
                self.altered("the project replaced the code of a test file's function")
        elif name in ("__class__", "__bases__"):
            is_named = issubclass(type(subject), (type, ModuleType))
            kind = subject if is_named else type(subject)
            home = kind.__name__ if isinstance(kind, ModuleType) else str(kind.__module__)
            if home.partition(".")[0] in _WATCHED_PACKAGES and home != "unittest.mock":
                self.altered(f"something of {home} had its {name} replaced")


def _seal(modules: list[ModuleType], parts: list[object], send: Send) -> Callable[[], None]:
    """A check that the runner's own code is unchanged, which that code can't be used to turn off.

    It looks up no global name, and it is called from an audit hook, which can't be removed.
    """
    namespaces = [vars(module) for module in modules]
    owners = [vars(owner) for owner in [*with_classes(modules).values(), *parts]]
    entries = [
        (space, name, value)
        for space in [*owners, namespaces[0]["__builtins__"]]
        for name, value in space.items()
        if callable(value) or type(value).__module__.startswith(PACKAGE)
    ]
    spaces, names, values = zip(*entries)
    sizes = list(map(len, namespaces))
    every, each, same, get, size, missing = all, map, is_, getitem, len, KeyError

    def check() -> None:
        try:
            intact = every(each(same, each(get, spaces, names), values))
        except missing:
            intact = False
        if not intact or [*each(size, namespaces)] != sizes:
            send("altered", "the test runner's own code was changed", "")

    return check


def _overrides(item: Any, origins: Origins) -> Iterator[str]:
    """What stands between the test and pytest's or unittest's own assertions."""
    function = function_of(vars(item).get("_obj"))
    names = vars(item.module) if getattr(item, "module", None) else {}
    for name, module in _MODULES.items():
        value = names.get(name, module)
        if value is not module and not (type(value) is ModuleType and value.__spec__):
            yield f"a test module's {name} is something else"
    for name in _PYTEST_ASSERTIONS:
        if callable(names.get(name)) and origins.of_value(names[name]) == PROJECT:
            yield f"a test module's {name} is the project's"
    case = getattr(vars(item).get("_obj"), "__self__", None)
    if function is not None and isinstance(case, unittest.TestCase):
        owners = [kind for kind in type(case).__mro__ if not kind.__module__.startswith("unittest")]
        for owner in (case, *owners):
            for name in _CASE_METHODS & vars(owner).keys():
                origin = origins.of_value(vars(owner)[name])
                if origin != TESTS:
                    yield f"TestCase.{name} is overridden by {origin}"


def _shadowed(item: pytest.Item, origins: Origins) -> list[str]:
    """The item's methods that an attribute of the project's making hides."""
    return [
        name
        for name, value in vars(item).items()
        if callable(value)
        and type(getattr(type(item), name, None)) is FunctionType
        and origins.of_value(value) == PROJECT
    ]


def _leads_to(value: object, bodies: list[CodeType]) -> bool:
    """Whether it is one of these functions, or a decorator's wrapping of one."""
    level = [value]
    for _ in range(_DECORATOR_DEPTH):
        if any(code_of(found) is body for found in level for body in bodies):
            return True
        level = [inner for found in level for inner in _held_by(function_of(found))][:200]
    return False


def _held_by(value: object) -> list[object]:
    held: list[object] = []
    try:
        held += object.__getattribute__(value, "__dict__").values()
    except Exception:  # It has none, or is a proxy with nothing behind it yet.
        return held
    if type(value) is FunctionType:
        held += value.__defaults__ or ()
        for cell in value.__closure__ or ():
            try:
                held.append(cell.cell_contents)
            except ValueError:
                continue
    return [inner for inner in held if callable(inner) and not issubclass(type(inner), type)]
