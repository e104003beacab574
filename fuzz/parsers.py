"""What the hunts in stress.yaml call. A refusal must say where; what is accepted must work."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path

from stress_stack.domain.errors import SpecError
from stress_stack.spec import effective
from stress_stack.spec.edit import edit_spec
from stress_stack.spec.expression_fields import TASK_FIELDS
from stress_stack.spec.expressions import (
    ExpressionError,
    parse_predicate,
    parse_rule,
)
from stress_stack.spec.loader import load_spec
from stress_stack.spec.schema import declared_keys

_KEYS = {
    key.label: dotted
    for path, key in declared_keys()
    if not key.keys and (dotted := ".".join(path)) != "version"
    if "[]" not in dotted and "<" not in dotted
}
_FULL = {
    "source": "history",
    "language": "python",
    "module": "a/b.py",
    "path": "a/b.py",
    "symbol": "f",
    "lines": 3,
    "files": 1,
    "date": "2024-01-31",
    "difficulty": "easy",
    "strength": 0.5,
}
_ROWS = (_FULL, {**_FULL, "lines": 0, "strength": None}, {})


def expression(text: str) -> None:
    """The grammar is untyped, so most of what it allows is rightly refused."""
    for check in (_condition, _rule):
        try:
            check(text)
        except ExpressionError as error:
            assert 0 <= error.offset <= len(text), "the error points outside the text"


def typed_expression(text: str) -> None:
    """Here a refusal of valid input is a finding."""
    try:
        _condition(text)
    except ExpressionError:
        _rule(text)


def spec(path: str) -> None:
    file = Path(path)
    try:
        loaded = load_spec(file)
    except SpecError as error:
        assert re.match(r"\S+:\d+(:\d+: |: byte )", error.cause), "the error names no place"
        return
    effective.table(loaded)
    with suppress(SpecError):
        edit_spec("quotas.total", "7", file=file)
        quotas = loaded.spec.quotas.model_copy(update={"total": 7})
        wanted = loaded.spec.model_copy(update={"quotas": quotas})
        assert load_spec(file).spec.model_dump() == wanted.model_dump(), "an edit changed more"


def value(text: str) -> None:
    """`spec set` with one key of each type. What it writes must load again."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "stress.yaml")
        for key in _KEYS.values():
            file.write_text("version: 1  # kept\n")
            try:
                edit_spec(key, text, file=file)
            except SpecError:
                continue
            effective.get(load_spec(file), key)
            assert "# kept" in file.read_text(), "an edit lost a comment"


def _condition(text: str) -> None:
    condition = parse_predicate(text, TASK_FIELDS)
    for row in _ROWS:
        assert isinstance(condition.test(row), bool)


def _rule(text: str) -> None:
    rule = parse_rule(text)
    for count in range(len(_ROWS) + 1):
        rows = _ROWS[:count]
        rule.describe(rows)
        assert rule.holds(rows) == (rule.shortfall(rows) == 0), "the shortfall disagrees"
