"""Go bodies that fail, or do no work."""

import re

from stress_stack.backends.go.syntax.imports import without_unused
from stress_stack.backends.go.syntax.reading import typed_names
from stress_stack.syntax.dialect import Definition, Stubs, Way
from stress_stack.syntax.tree import Parsed

_NUMBER = re.compile(r"u?int\d*|uintptr|float\d+|complex\d+|byte|rune|time\.Duration")
_NILABLE = re.compile(r"\*|\[\]|map\[|<-|(?:chan|func|interface|error|any)\b")


def zero(kind: str) -> str:
    if _NUMBER.fullmatch(kind):
        return "0"
    if _NILABLE.match(kind):
        return "nil"
    return {"string": '""', "bool": "false"}.get(kind, f"*new({kind})")


def _failing(path: str, parsed: Parsed, function: Definition) -> list[str]:
    return ['panic("not implemented")']


def _trivial(path: str, parsed: Parsed, function: Definition) -> dict[Way, list[str]]:
    node = function.node
    results = [kind for _, kind in typed_names(parsed, node.child_by_field_name("result"))]
    if not results:
        return {Way.ZERO: []}
    given = typed_names(parsed, node.child_by_field_name("receiver"))
    given += typed_names(parsed, node.child_by_field_name("parameters"))
    echoes = {kind: name for name, kind in reversed(given) if name not in ("", "_")}
    zeros = [zero(kind) for kind in results]
    rows = {
        Way.ONE: [{"0": "1", "false": "true"}.get(value, value) for value in zeros],
        Way.ECHO: [echoes.get(kind, zero(kind)) for kind in results],
    }
    rows = {Way.ZERO: zeros} | {way: row for way, row in rows.items() if row != zeros}
    return {way: [f"return {', '.join(row)}"] for way, row in rows.items()}


STUBS = Stubs(_failing, _trivial, without_unused, "\t")
