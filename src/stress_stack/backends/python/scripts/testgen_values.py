"""Values and calls as source text. `_ref(module, name)` stands for what a test would import."""

from __future__ import annotations

import ast
import builtins
import enum
import inspect
import math
import re
import sys
from collections import Counter, OrderedDict
from contextlib import suppress
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any, Collection, Iterator, NamedTuple

LONGEST = 300
_SCALARS = (type(None), bool, int, float, str, bytes)
_VALUE_MODULES = ("datetime", "decimal", "fractions", "uuid")
_MOST_ITEMS = 25
_DEEPEST = 6
_LOCAL = re.compile(r"0x[0-9a-fA-F]{6,}|\d{13,15}(?!\d)|/(testbed|tmp|opt|out|home|root|usr)\b")


class UnwritableError(Exception):
    """No short, portable expression gives this value."""


def ref(module: str, name: str = "") -> Any:
    return getattr(import_module(module), name) if name else import_module(module)


def portable(text: str) -> str:
    if len(text) > LONGEST or _LOCAL.search(text):
        raise UnwritableError
    return text


class ValueWriter:
    def __init__(self, sources: Collection[str]) -> None:
        self.modules = {
            name: module
            for name, module in list(sys.modules.items())
            if isinstance(module, ModuleType) and vars(module).get("__file__") in sources
        }
        self.built: dict[int, tuple[object, str]] = {}
        """The call that made each of the project's objects. Holding it keeps its id unique."""
        self._names: dict[str, str] = {}
        self.public: dict[int, tuple[object, str]] = {}
        for module in sorted(self.modules, key=lambda name: (name.count("."), name)):
            for name, value in sorted(vars(self.modules[module]).items()):
                if not re.search(r"(^|\.)_", f"{module}.{name}") and not _is_data(value):
                    reference = f"_ref({module!r}, {name!r})"
                    self._names.setdefault(name, reference)
                    known = self.public.get(id(value))
                    if not known or _is_better(value, name, known[1]):
                        self.public[id(value)] = (value, reference)

    def owns(self, value: object) -> bool:
        return type(value).__module__ in self.modules

    def argument(self, value: object) -> str:
        """An expression for this value, or for one that was made in the same way."""
        return portable(self._write(value, 0, exact=False))

    def expected(self, value: object) -> str:
        """An expression that equals this value, without the project's own idea of equality."""
        return portable(self._write(value, 0, exact=True))

    def name(self, value: Any) -> str:
        name, module = getattr(value, "__name__", ""), getattr(value, "__module__", "")
        if isinstance(name, str) and isinstance(module, str) and module not in self.modules:
            if getattr(builtins, name, None) is value:
                return name
            home = sys.modules.get(module.lstrip("_"))
            is_outside = not str(getattr(home, "__file__", "")).startswith("/testbed/")
            if home and is_outside and name[:1] != "_" and getattr(home, name, None) is value:
                return f"_ref({home.__name__!r}, {name!r})"
        if id(value) not in self.public:
            raise UnwritableError
        return self.public[id(value)][1]

    def _write(self, value: Any, depth: int, exact: bool) -> str:
        kind = type(value)
        if kind in _SCALARS:
            if kind is float and not math.isfinite(value):
                raise UnwritableError
            return portable(repr(value))
        if kind in (list, tuple, set, frozenset, dict):
            return self._collection(value, depth, exact)
        if kind in (OrderedDict, Counter):
            return f"{self.name(kind)}({self._collection(dict(value), depth, exact)})"
        if isinstance(value, enum.Enum) and str(value.name).isidentifier():
            return f"{self.name(kind)}.{value.name}"
        if kind.__module__ in _VALUE_MODULES or kind in (range, slice):
            return self._from_repr(value)
        if id(value) in self.public or isinstance(value, type):
            return self.name(value)
        if exact:
            raise UnwritableError
        if id(value) in self.built:
            return self.built[id(value)][1]
        return self._from_repr(value) if self.owns(value) else self.name(value)

    def _collection(self, value: Any, depth: int, exact: bool) -> str:
        if depth > _DEEPEST or len(value) > _MOST_ITEMS:
            raise UnwritableError
        items = [self._write(item, depth + 1, exact) for item in value]
        if isinstance(value, dict):
            values = [self._write(item, depth + 1, exact) for item in value.values()]
            items = [f"{key}: {values[number]}" for number, key in enumerate(items)]
        elif isinstance(value, (set, frozenset)):
            items.sort()
        text = portable(", ".join(items))
        forms: dict[type, str] = {
            list: f"[{text}]",
            tuple: f"({text},)" if items else "()",
            dict: f"{{{text}}}",
            set: f"{{{text}}}" if items else "set()",
            frozenset: f"frozenset({{{text}}})" if items else "frozenset()",
        }
        return forms[type(value)]

    def _from_repr(self, value: object) -> str:
        try:
            text = portable(repr(value)).encode()
            names = [n for n in ast.walk(ast.parse(text, mode="eval")) if isinstance(n, ast.Name)]
        except Exception as error:
            raise UnwritableError from error
        if b"\n" in text or b"..." in text or not names:
            raise UnwritableError
        for node in sorted(names, key=lambda node: -node.col_offset):
            reference = self._meaning(node.id, type(value)).encode()
            text = text[: node.col_offset] + reference + text[node.end_col_offset :]
        return f"({text.decode()})"

    def _meaning(self, name: str, kind: type) -> str:
        if name == kind.__name__:
            return self.name(kind)
        if name in _VALUE_MODULES:
            return f"_ref({name!r})"
        if name in self._names:
            return self._names[name]
        if hasattr(builtins, name):
            return name
        raise UnwritableError


def _is_data(value: object) -> bool:
    return issubclass(type(value), ModuleType) or type(value) in (*_SCALARS, list, tuple, set, dict)


def _is_better(value: object, name: str, known: str) -> bool:
    """Of two names for a class or a function, its own is the one to use."""
    own = value.__name__ if isinstance(value, (type, type(ref))) else None
    return name == own and not known.endswith(f"{name!r})")


_OPERATORS = {
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "and": "&",
    "or": "|",
    "xor": "^",
    "pow": "**",
}
_FORMS = {
    **{f"__{name}__": f"({{0}} {sign} {{1}})" for name, sign in _OPERATORS.items()},
    **{f"__{name}__": f"{name}({{0}})" for name in ("repr", "str", "len", "bool", "iter", "abs")},
    "__neg__": "(-{0})",
    "__invert__": "(~{0})",
    "__contains__": "({1} in {0})",
    "__getitem__": "{0}[{1}]",
    "__call__": "{0}({1})",
    "__init__": "{0}({1})",
}


class Callee(NamedTuple):
    """How a test would write a call to one of the project's public functions or methods."""

    function: FunctionType
    form: str
    """The call as a format string, with the receiver as {0} and the arguments as {1}."""
    owner: type | None = None
    receiver: str = ""
    """What its first parameter gets: "instance", "class", or "new" in a constructor."""

    def parameters(self) -> list[inspect.Parameter]:
        signature = inspect.signature(self.function, follow_wrapped=False)
        parameters = list(signature.parameters.values())
        is_bound = (
            self.receiver and parameters and parameters[0].kind != inspect.Parameter.VAR_POSITIONAL
        )
        return parameters[1:] if is_bound else parameters

    def call(self, receiver: str, arguments: list[str]) -> str:
        return self.form.format(receiver, ", ".join(arguments))


def callees(writer: ValueWriter) -> dict[CodeType, Callee]:
    found: dict[CodeType, Callee] = {}
    for value, reference in writer.public.values():
        if not issubclass(type(value), type):
            for function in _unwrapped(value):
                found.setdefault(function.__code__, Callee(function, reference + "({1})"))
            continue
        kind: Any = value
        for base in kind.__mro__:
            for name, member in vars(base).items() if base.__module__ in writer.modules else ():
                for callee in _members(kind, reference, name, member):
                    if base is kind or callee.function.__code__ not in found:
                        found[callee.function.__code__] = callee
    return found


def arguments(callee: Callee, values: dict[str, Any], writer: ValueWriter) -> list[str]:
    """The arguments as text. Defaults are left out, and other optional ones are given by name."""
    parameters = callee.parameters()
    spreads = any(p.kind == p.VAR_POSITIONAL and values[p.name] for p in parameters)
    written = []
    for parameter in parameters:
        name, value = parameter.name, values[parameter.name]
        if parameter.kind == parameter.VAR_POSITIONAL:
            written += [writer.argument(item) for item in value]
        elif parameter.kind == parameter.VAR_KEYWORD:
            if not all(key.isidentifier() for key in value):
                raise UnwritableError
            written += [f"{key}={writer.argument(item)}" for key, item in value.items()]
        elif parameter.kind != parameter.KEYWORD_ONLY and (
            spreads
            or parameter.default is parameter.empty
            or parameter.kind == parameter.POSITIONAL_ONLY
        ):
            written.append(writer.argument(value))
        elif value is not parameter.default:
            written.append(f"{name}={writer.argument(value)}")
    return written


def _members(owner: type, reference: str, name: str, member: Any) -> Iterator[Callee]:
    if name.startswith("_") and name not in _FORMS:
        return
    form, receiver = _FORMS.get(name, f"{{0}}.{name}({{1}})"), "instance"
    if isinstance(member, staticmethod):
        member, form, receiver = member.__func__, f"{reference}.{name}({{1}})", ""
    elif isinstance(member, classmethod):
        member, receiver = member.__func__, "class"
    elif isinstance(member, property):
        member, form = member.fget, f"{{0}}.{name}"
    elif type(member).__name__ == "cached_property":
        member, form = getattr(member, "func", None), f"{{0}}.{name}"
    for function in _unwrapped(member):
        yield Callee(function, form, owner, "new" if name == "__init__" else receiver)


def _unwrapped(value: object) -> list[FunctionType]:
    """A decorator's wrapper is shared by all that it wraps, so only the innermost counts."""
    with suppress(Exception):
        for _ in range(10):
            value = inspect.getattr_static(value, "__wrapped__")
    return [value] if type(value) is FunctionType else []
