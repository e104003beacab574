"""`generation` and `reduction` can be replaced: they know no hunt, and show few modules."""

import re
from pathlib import Path

import pytest

import stress_stack.hunt

HUNT = Path(stress_stack.hunt.__file__).parent
PUBLIC = {
    "generation": {"grammar", "generator", "coverage", "outline"},
    "reduction": {"reducer", "search", "command"},
}


def imported_by(files, package):
    """The names directly below `package` that these files import."""
    pattern = rf"from {re.escape(package)}(?:\.| import \(?\s*)(\w+)"
    return {name for file in files for name in re.findall(pattern, file.read_text("utf-8"))}


@pytest.mark.parametrize("part", PUBLIC)
def test_the_rest_of_the_hunt_uses_only_its_public_modules(part):
    others = [file for file in HUNT.rglob("*.py") if file.parent != HUNT / part]
    used = imported_by(others, f"stress_stack.hunt.{part}")
    assert used and used <= PUBLIC[part]


@pytest.mark.parametrize(
    ("part", "allowed"), [("generation", {"generation"}), ("reduction", set(PUBLIC))]
)
def test_it_imports_nothing_from_the_rest_of_the_hunt(part, allowed):
    assert imported_by((HUNT / part).glob("*.py"), "stress_stack.hunt") == allowed
