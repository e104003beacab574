"""The spec's page is true of the model."""

import re
from pathlib import Path

from stress_stack.spec.expressions import parse_predicate, parse_rule
from stress_stack.spec.reference import refreshed
from stress_stack.spec.schema import declared_keys
from stress_stack.spec.top_level_keys import QuotaKeys

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/spec.md").read_text(encoding="utf-8")


def test_the_reference_is_current():
    assert "| `quotas.total` |" in MANUAL
    assert refreshed(MANUAL) == MANUAL, "run: python -m stress_stack.spec.reference docs/spec.md"


def test_every_key_has_help():
    assert [path for path, key in declared_keys() if not key.help] == []


def test_documented_and_default_expressions_parse():
    section = MANUAL.partition("## Expressions")[2].partition("### Fields")[0]
    conditions, rules = (
        re.findall(r"`([^`]+)` \|$", part, re.MULTILINE) for part in section.split("| Aggregate |")
    )
    assert conditions and all(parse_predicate(text).fields for text in conditions)
    assert rules and all(parse_rule(text).fields for text in [*rules, *QuotaKeys().prefer])
