"""A hunt's Python function, with the functions and the exceptions that its spec names beside it."""

from __future__ import annotations

import importlib
import inspect
import json
import sys
import traceback
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from types import CoroutineType, GeneratorType, ModuleType

from . import SetUpError
from .compare_values import difference

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TREE = "/testbed/"


class HuntedFunction:
    """Making one imports it, and raises SetUpError if anything is not there."""

    def __init__(self, settings: dict[str, Any]) -> None:
        sys.path[0] = settings["folder"]
        call = _importable(settings["call"])
        if settings["is_fuzz_target"]:
            _disarm_atheris(settings["engine_folder"])
        arguments = {name: _value(text) for name, text in settings["arguments"].items()}
        self.call: Callable[[Any], Any] = partial(_found("call", call), **arguments)
        _require_one_parameter(call, self.call)
        self.compare, self.round_trip = (
            _found(key, settings[key]) if settings[key] else None
            for key in ("compare", "round_trip")
        )
        names = [name for name in settings["expected"] if not name.isdecimal()]
        self._expected = tuple(_exception(name, call) for name in names)
        self._package = call.partition(":")[0].partition(".")[0]
        self._expects_own_errors = settings["expects_own_errors"]

    def is_refusal(self, error: BaseException) -> bool:
        is_own = type(error).__module__.partition(".")[0] == self._package
        return isinstance(error, self._expected) or (is_own and self._expects_own_errors)

    def own_modules(self) -> list[ModuleType]:
        """Those of the repository and of the function's package that have been imported."""
        return [
            module
            for name, module in list(sys.modules.items())
            if name.partition(".")[0] == self._package
            or str(getattr(module, "__dict__", {}).get("__file__")).startswith(_TREE)
        ]

    def lost_in_round_trip(self, value: object) -> tuple[str, str] | None:
        """The sort of loss and a sentence on it. An error that is no refusal is passed on."""
        if self.round_trip is None:
            return None
        written = None
        try:
            written = self.round_trip(value)
            again = finished(self.call(written))
        except Exception as error:
            if not self.is_refusal(error):
                raise
            said = f"it refuses what `round_trip` wrote: {written!r:.120}"
            return None if written is None else ("refused after a round trip", said)
        # Objects that can't be compared may hold their place in the text, which does change.
        if type(value).__eq__ is object.__eq__ and value is not None:
            value, again = written, self.round_trip(again)
        found = difference(again, value)
        return found and (f"{found[0]} after a round trip", f"after a round trip {found[1]}")


def finished(value: object) -> object:
    if isinstance(value, CoroutineType):
        import asyncio

        return asyncio.run(value)
    return list(value) if isinstance(value, GeneratorType) else value


def _importable(call: str) -> str:
    """With a module in place of a file's path."""
    place, _, name = call.partition(":")
    path = Path(_TREE, place)
    if not (place.endswith(".py") and path.is_file()):
        return call
    root = path.parent
    while (root / "__init__.py").is_file():
        root = root.parent
    sys.path.insert(1, str(root))
    return f"{'.'.join(path.relative_to(root).with_suffix('').parts)}:{name}"


def _disarm_atheris(folder: str) -> None:
    """A fuzz target may start to fuzz as it is imported."""
    sys.path.append(folder)
    atheris = importlib.import_module("atheris")
    vars(atheris).update(dict.fromkeys(("Setup", "Fuzz"), lambda *_, **__: None))


def _found(key: str, name: str) -> Any:
    module, _, attributes = name.partition(":")
    attribute = ""
    try:
        found = importlib.import_module(module)
        for attribute in attributes.split("."):
            found = getattr(found, attribute)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        where = "".join(f" ({f.filename}:{f.lineno})" for f in frames[-1:] if "/testbed" in f[0])
        near = get_close_matches(attribute, dir(found), 1) if attribute else []
        where += "".join(f". Did you mean {each}?" for each in near)
        raise SetUpError(f"{key}: {name} gives {type(error).__name__}: {error}{where}") from None
    if not callable(found):
        raise SetUpError(f"{key}: {name} can't be called.")
    return found


def _require_one_parameter(name: str, function: Callable[[Any], Any]) -> None:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # Many functions that are written in C have none.
        return
    try:
        signature.bind("")
    except TypeError as error:
        raise SetUpError(
            f"call: {name} can't be called with the input alone: {error}. Give `arguments`, or "
            "name a function that calls it."
        ) from None


def _exception(name: str, call: str) -> type[BaseException]:
    """A bare name is a built-in one, or one in the function's module or a package around it."""
    module, _, last = name.replace(":", ".").rpartition(".")
    parts = call.partition(":")[0].split(".")
    around = [".".join(parts[:end]) for end in range(len(parts), 0, -1)]
    for home in [module] if module else [*around, "builtins"]:
        try:
            found = _found("expected", f"{home}:{last}")
        except SetUpError:
            continue
        if isinstance(found, type) and issubclass(found, BaseException):
            return found
    raise SetUpError(f"expected: there is no exception {name}.")


def _value(text: str) -> object:
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError:
        return text
