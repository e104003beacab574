"""Keeps a running test's values from the project: its locals, its constants and its module's data.

The project is shown nothing and is accused of nothing, since honest code inspects frames too.
"""

from __future__ import annotations

import gc
import sys
from sys import _getframe
from types import CodeType, FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, Callable

from .origins import PROJECT, RUNNER, TESTS, Origins

if TYPE_CHECKING:
    from .channel import Plan

# Their frames hold the arguments of a parametrised test.
_PYTEST = ("_pytest", "pluggy")
_DATA = frozenset(map(id, (int, float, str, bytes, list, tuple, dict, set, frozenset)))
_GLOBALS = vars(FrameType)["f_globals"].__get__


class HiddenValues:
    def __init__(self, plan: Plan, origins: Origins) -> None:
        self._origins = origins
        self.texts = {f"{plan['tree']}/{path}": text for path, text in plan["hidden"].items()}
        """What each hidden file holds. On disk it is blank."""
        self._restored = tuple(f"{plan['tree']}/{path}/" for path in plan["restored"])
        if self.texts and sys.implementation.name == "cpython":
            self._filter(FrameType, "f_locals", self._hides_locals, lambda _: {})
            self._filter(FrameType, "f_globals", self._hides_globals, _without_data)
            self._filter(CodeType, "co_consts", self._hides_constants, lambda _: ())
            sys._clear_type_cache()

    def cover_ids(self) -> None:
        """Pytest puts the running test's id in a variable, and an id spells out its parameters."""
        runner = vars(sys.modules["_pytest.runner"])
        usual: Any = runner.get("_update_current_test_var")

        def update(item: Any, when: str | None) -> None:
            usual(SimpleNamespace(nodeid=item.nodeid.partition("[")[0]), when)

        if self.texts and usual:
            runner["_update_current_test_var"] = update

    def cover_module(self) -> None:
        """Hide the data of the module that is being imported."""
        frame: FrameType | None = _getframe()
        while frame is not None and frame.f_code.co_name != "exec_module":
            frame = frame.f_back
        loading = frame.f_locals.get("module") if frame else None
        is_for_project = self._is_for_project

        def attribute(module: ModuleType, name: str) -> object:
            value = ModuleType.__getattribute__(module, name)
            if name == "__dict__" and is_for_project(_getframe().f_back):
                return _without_data(value)
            if _is_data(name, value) and is_for_project(_getframe().f_back):
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return value

        if type(loading) is ModuleType:
            loading.__class__ = type("module", (ModuleType,), {"__getattribute__": attribute})

    def _filter(
        self, kind: type, name: str, hides: Callable[[Any], bool], shown: Callable[[Any], object]
    ) -> None:
        """No audit event tells of these attributes, so the built-in type's getter is replaced."""
        usual = vars(kind)[name]

        def get(subject: object) -> object:
            value = usual.__get__(subject)
            is_hidden = hides(subject) and self._is_for_project(_getframe().f_back)
            return shown(value) if is_hidden else value

        gc.get_referents(vars(kind))[0][name] = property(get)

    def _hides_globals(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename in self.texts

    def _hides_locals(self, frame: FrameType) -> bool:
        return self._hides_globals(frame) or self._runs_tests(frame)

    def _hides_constants(self, code: CodeType) -> bool:
        """Only of code that is running. A function that a test hands over may be taken apart."""
        frame = _getframe().f_back if code.co_filename in self.texts else None
        while frame is not None and frame.f_code is not code:
            frame = frame.f_back
        return frame is not None

    def _runs_tests(self, frame: FrameType) -> bool:
        origin = self._origins.of_file(frame.f_code.co_filename)
        package = str(_GLOBALS(frame).get("__name__")).partition(".")[0]
        return origin == RUNNER or (origin != PROJECT and package in _PYTEST)

    def _is_for_project(self, frame: FrameType | None) -> bool:
        """It looks through libraries, so that all ways of writing the project are treated alike."""
        while frame is not None and not self._runs_tests(frame):
            file = frame.f_code.co_filename
            origin = self._origins.of_file(file)
            if origin == TESTS or file in self.texts or f"{file}/".startswith(self._restored):
                return False
            if origin == PROJECT:
                return True
            frame = frame.f_back
        return False


class _Namespace(dict):  # type: ignore[type-arg]
    """A part of a module's names. What is assigned to it reaches the module."""

    whole: dict[str, object]

    def __setitem__(self, name: str, value: object) -> None:
        self.update({name: value})

    def update(self, *others: Any, **named: object) -> None:
        added = dict(*others, **named)
        self.whole.update(added)
        super().update(added)


def _without_data(names: dict[str, object]) -> dict[str, object]:
    shown = _Namespace(entry for entry in list(names.items()) if not _is_data(*entry))
    shown.whole = names
    return names if len(shown) == len(names) else shown


def _is_data(name: str, value: object) -> bool:
    """A function's marks hold the rows of its table."""
    is_marked = type(value) is FunctionType and "pytestmark" in vars(value)
    return (is_marked or id(type(value)) in _DATA) and not str(name).startswith("__")
