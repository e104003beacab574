"""The functions under study in a running process, and putting a mutant in their place."""

from __future__ import annotations
import __future__

import gc
import warnings
from contextlib import suppress
from importlib import import_module
from types import CodeType, FunctionType
from typing import Any, Iterator

_FUTURE = __future__.annotations.compiler_flag


class Target:
    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields
        self.place = (fields["file"], fields["name"], fields["line"])
        self.functions: list[FunctionType] = []

    def compiled(self, text: str) -> CodeType | None:
        """None if `text` can't take the place of the function's code."""
        if not self.functions:
            return None
        own = self.functions[0].__code__
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                flags = own.co_flags & _FUTURE
                module = compile(text, own.co_filename, "exec", flags, dont_inherit=True)
        except (SyntaxError, ValueError):
            return None
        code = next((code for code in _nested(module) if _place(code) == self.place), None)
        # A mutant that drops the only `super()` no longer asks for the class's cell.
        return code if code and code.co_freevars == own.co_freevars else None

    def swap(self, code: CodeType) -> None:
        for function in self.functions:
            function.__code__ = code


def load_targets(described: list[dict[str, Any]]) -> list[Target]:
    targets = [Target(fields) for fields in described]
    for name in sorted({target.fields["module"] for target in targets}):
        with suppress(BaseException):
            import_module(name)
    by_place = {target.place: target for target in targets}
    for value in gc.get_objects():
        if type(value) is FunctionType and _place(value.__code__) in by_place:
            by_place[_place(value.__code__)].functions.append(value)
    # Spares each fork from copying the pages that a collection would touch.
    gc.freeze()
    return targets


def _place(code: CodeType) -> tuple[str, str, int]:
    return code.co_filename, code.co_name, code.co_firstlineno


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)
