"""Calls that other packages still make in their old form."""  # FORWARD
# ruff: noqa
from typing import Any

from stress_stack.spec.key_types import ListOf
from stress_stack.spec.loader import dotted_values
from stress_stack.spec.model import Spec
from stress_stack.spec.schema import find_key as find  # FORWARD


def record_of(model: Any = Spec) -> Any:
    return model


def Listing(model: Any) -> Any:
    return ListOf[model]


def settings(_: Any, spec: Spec) -> list[tuple[str, object]]:
    return list(dotted_values(spec).items())
