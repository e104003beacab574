"""A function of ours in the place of a built-in one."""

from __future__ import annotations

from typing import Callable


class StandIn:
    """Like the function that it replaces, it does not become a method in a class."""

    def __init__(self, module: str, name: str, function: Callable[..., object]) -> None:
        self.__name__ = self.__qualname__ = name
        self.__module__ = module
        self._function = function

    def __call__(self, *arguments: object, **named: object) -> object:
        return self._function(*arguments, **named)

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<built-in function {self.__name__}>"
