"""Parts of an adapter that are imported when first used. Every `plan` loads every adapter."""

from collections.abc import Callable
from functools import cache
from typing import cast


class _Deferred:
    def __init__(self, make: Callable[[], object]) -> None:
        self._made = cache(make)

    def __getattr__(self, name: str) -> object:
        return getattr(self._made(), name)


def deferred[T](make: Callable[[], T]) -> T:
    """Stands for what `make` returns, which must be used only through its attributes."""
    return cast("T", _Deferred(make))
