"""Frozen values as JSON, and back."""

import dataclasses
import json
import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from stress_stack.domain.files import Digest
from stress_stack.store.objects import Objects

if TYPE_CHECKING:
    from pydantic import TypeAdapter


type Json = bool | int | float | str | list[Json] | dict[str, Json] | None

_ATOMS = (str, int)


_DIGEST = re.compile(rb'"([0-9a-f]{40})"')


def plain(value: object) -> Json:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return [item if type(item) in _ATOMS else plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return {f.metadata.get("alias", f.name): plain(getattr(value, f.name)) for f in fields}
    raise TypeError(f"{type(value).__name__} has no stored form")


def typed[T](kind: type[T], data: object) -> T:
    """Raises ValueError when `data` does not fit."""
    return cast("T", _adapter(cast("Any", kind)).validate_python(data))


def encode(value: object) -> bytes:
    return json.dumps(plain(value), separators=(",", ":")).encode()


def readable(value: object) -> bytes:
    return json.dumps(plain(value), indent=2).encode() + b"\n"


def put_value(objects: Objects, value: object) -> Digest:
    """Keep a large value out of the keys and results that mention it.

    The value must hold no digest, since that object would not be sent to a cluster's worker.
    """
    return objects.put(encode(value))


def get_value[T](objects: Objects, digest: Digest, kind: type[T]) -> T:
    return typed(kind, json.loads(objects.get(digest)))


@cache
def _adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def digests_in(document: bytes) -> set[Digest]:
    """The digests that a JSON document holds. Some may name commits, which are not stored."""
    return {Digest(digest.decode()) for digest in _DIGEST.findall(document)}
