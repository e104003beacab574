"""How a test would write a call to each of the project's public functions and methods."""

from __future__ import annotations

import inspect
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any, Iterator, NamedTuple

from .testgen_values import UnwritableError, Writer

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
    function: FunctionType
    form: str
    """With the receiver as {0} and the arguments as {1}."""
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


def callees(writer: Writer) -> dict[CodeType, Callee]:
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


def arguments(callee: Callee, values: dict[str, Any], writer: Writer) -> list[str]:
    """What was left at its default is left out, and what has a default is given by name."""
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
