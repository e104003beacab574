"""The names of the task sources, and the fields that an expression may name, with their types."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal, get_args

TaskSourceName = Literal["history", "release", "feature", "excision", "mutation", "hunt"]
"""The spec's only list of task sources. Each also has a `<name>_limit` in `stage_keys.MineKeys`."""


@dataclass(frozen=True)
class FieldType:
    kind: Literal["text", "date", "whole number", "number"]
    help: str = ""
    choices: tuple[str, ...] = ()
    most: float | None = None

    @property
    def numeric(self) -> bool:
        return self.kind in ("whole number", "number")


Fields = Mapping[str, FieldType]

CANDIDATE_FIELDS: Fields = MappingProxyType(
    {
        "source": FieldType("text", "Where the task comes from.", get_args(TaskSourceName)),
        "language": FieldType("text", "The language of the fix, such as `python`."),
        "module": FieldType("text", "The source file that the fix changes most."),
        "path": FieldType("text", "The path of the changed source file, from the repository root."),
        "symbol": FieldType("text", "The function or method concerned."),
        "lines": FieldType("whole number", "The size of the fix in lines."),
        "files": FieldType("whole number", "How many source files the fix changes."),
        "date": FieldType("date", "The day of the commit."),
    }
)
TASK_FIELDS: Fields = MappingProxyType(
    {
        **CANDIDATE_FIELDS,
        "difficulty": FieldType("text", "How hard the task is.", ("easy", "medium", "hard")),
        "strength": FieldType(
            "number", "The share of mutants that the tests reject; absent if none applies.", most=1
        ),
    }
)
MEASURED_FIELDS: Fields = MappingProxyType(
    {
        **TASK_FIELDS,
        "solve_rate": FieldType(
            "number", "The contenders' mean solve rate; absent until `eval` has one.", most=1
        ),
        "spread": FieldType(
            "number", "The best contender's solve rate less the worst one's; it takes two.", most=1
        ),
    }
)
ROUTE_FIELDS: Fields = MappingProxyType(
    {
        "path": FieldType("text", "One of the brief's paths, from the repository root."),
        "files": FieldType("whole number", "How many paths the brief has."),
        "kind": FieldType("text", "The kind of work, as given to `dispatch --kind`."),
    }
)
