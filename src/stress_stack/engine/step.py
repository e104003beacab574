"""A step: a frozen value that names all its inputs. Its key is a digest of them and its code."""

import dataclasses
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import get_original_bases
from typing import TYPE_CHECKING, ClassVar, cast, get_args

from stress_stack.engine.code_digest import code_digest
from stress_stack.store.values import Json, plain

if TYPE_CHECKING:
    from stress_stack.engine.context import Context

CODE = "stress-stack's code"
"""The name of the input that every step has."""


def named(name: str) -> Mapping[str, str]:
    """The metadata of a field that `plan` calls by another name, such as its spec key."""
    return {"name": name}


NOT_KEYED: Mapping[str, bool] = {"keyed": False}
"""The metadata of a field that stays out of the key, because it can't change the result.

A build cache is one. So is the means of reaching a service that another field names.
"""


@dataclass(frozen=True)
class Step[R](ABC):
    kind: ClassVar[str]
    portable: ClassVar[bool] = False
    """A cluster's worker may run it: its fields hold no secret, and it needs no git repository."""

    @abstractmethod
    def run(self, context: "Context") -> R:
        """Reads nothing but the step's fields, and what `context` has under their digests."""

    @property
    def plugins(self) -> tuple[str, ...]:
        """The modules or packages that the step loads by name, such as a language's back end.

        Its key covers these and all that its own module imports. By default they are the `plugins`
        of its fields' values.
        """
        values = (getattr(self, field.name) for field in dataclasses.fields(self))
        return tuple(name for value in values for name in getattr(value, "plugins", ()))

    def is_final(self, result: R) -> bool:
        """If not, as when a service was down, it serves this run and is not stored."""
        return True

    @property
    def label(self) -> str | None:
        """Steps that other steps ask for are listed in a run's record only if they have one."""
        return None

    @classmethod
    def result_type(cls) -> type[R]:
        return cast("type[R]", get_args(get_original_bases(cls)[0])[0])

    @cached_property
    def inputs(self) -> dict[str, Json]:
        fields = [f for f in dataclasses.fields(self) if f.metadata.get("keyed", True)]
        values = {f.metadata.get("name", f.name): plain(getattr(self, f.name)) for f in fields}
        return {CODE: code_digest(type(self).__module__, *self.plugins), **values}

    @cached_property
    def key(self) -> str:
        text = json.dumps([self.kind, self.inputs], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()


def flatten(values: Mapping[str, Json], prefix: str = "") -> dict[str, str]:
    """Each input by its dotted name, as text; a long one as its digest."""
    flat: dict[str, str] = {}
    for name, value in values.items():
        if isinstance(value, dict) and value:
            flat |= flatten(value, f"{prefix}{name}.")
            continue
        text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
        if len(text) >= 40:
            text = "#" + hashlib.sha256(json.dumps(text).encode()).hexdigest()[:16]
        flat[prefix + name] = text
    return flat


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Those that can be shown come first, such as "quotas.total: 10 → 20"."""
    shown, opaque = [], []
    for name in {**old, **new}:
        before, after = (side.get(name, "unset") or '""' for side in (old, new))
        if before == after:
            continue
        if before.startswith("#") or after.startswith("#"):
            opaque.append(f"{name} changed")
        else:
            shown.append(f"{name}: {before} → {after}")
    return shown + opaque
