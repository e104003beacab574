"""A change whose answer is in the input already, under another name or in another place."""

import pytest

from stress_stack.backends.language import language
from stress_stack.domain.files import Layout
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.tasks.code_change import Fix
from stress_stack.tasks.gates.moved_code import moved_code, renamed

STEPS = "    if x < low:\n        return low\n    if x > high:\n        return high\n    return x\n"
CLAMP = f"def clamp(x, low, high):\n{STEPS}"
BOUND = CLAMP.replace("clamp", "bound")
ALIAS = "def clamp(x, low, high):\n    return bound(x, low, high)\n"
SIGN = "def sign(x):\n    return (x > 0) - (x < 0)\n"
BRACES = "{ \n  if (x < low) { return low; }\n  if (x > high) { return high; }\n  return x;\n}\n"
HEADS = {
    "go": ("a.go", "package a\nfunc clamp(x, low, high int) int "),
    "rust": ("a.rs", "pub fn clamp(x: i8, low: i8, high: i8) -> i8 "),
    "javascript": ("a.js", "export function clamp(x, low, high) "),
    "cpp": ("a.c", "int clamp(int x, int low, int high) "),
}


@pytest.fixture
def moved(tmp_path):
    objects = Objects(tmp_path / "objects")

    def found(before, after, tested, name="python", dropped=()):
        backend = language(name)
        trees = (Tree.of(objects, {p: t.encode() for p, t in f.items()}) for f in (before, after))
        fix = Fix.between(backend.syntax, *trees, Layout(backend.suffixes))
        return moved_code(fix, (), tested) or renamed(fix, tested, dropped)

    return found


@pytest.mark.parametrize(
    "after",
    [
        {"a.py": BOUND},
        {"a.py": BOUND.replace("low", "least").replace("x", "value")},
        {"a.py": BOUND + ALIAS},
        {"a.py": CLAMP + BOUND},
        {"a.py": BOUND + SIGN},
        {"a.py": "", "b.py": CLAMP},
        {"a.py": "class Range:\n" + "".join(f"    {n}\n" for n in BOUND.splitlines())},
        {"a.py": CLAMP.replace("low", "bound")},
    ],
    ids=[
        "renamed",
        "with its locals",
        "with an alias",
        "copied",
        "beside new work",
        "to another file",
        "into a class",
        "a parameter",
    ],
)
def test_moved_code_is_found(moved, after):
    assert moved({"a.py": CLAMP}, after, {"bound", "clamp", "sign"})


TAX = 'def tax(cents, pct):\n    """At this percent."""\n    return cents * pct\n'
WRAPPED = TAX.replace("(cents, pct)", "(\n    cents,\n    pct,\n)")
OPTION = "def tax(cents, options):\n    return cents * options['pct']\n"
FIELD = "def tax(cents, options):\n    return cents * options.pct\n"


@pytest.mark.parametrize(
    ("old", "new"), [(TAX, TAX), (TAX, WRAPPED), (OPTION, OPTION), (FIELD, FIELD)]
)
def test_a_word_that_the_tests_swap_too_is_a_rename(moved, old, new):
    after = {"a.py": new.replace("pct", "percent")}
    found = moved({"a.py": old}, after, {"percent"}, dropped={"pct"})
    assert found == "percent is pct under a new name"


def test_a_fix_that_reads_another_field_is_no_rename(moved):
    assert not moved({"a.py": FIELD}, {"a.py": FIELD.replace("pct", "rate")}, {"pct", "rate"})


@pytest.mark.parametrize("name", HEADS)
def test_a_rename_is_found_in_every_language(moved, name):
    path, head = HEADS[name]
    after = {path: head.replace("clamp", "bound") + BRACES}
    found = moved({path: head + BRACES}, after, {"bound"}, name)
    assert found == f"{path}::bound has the code of {path}::clamp"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (CLAMP, CLAMP.replace("return high", "return high - 1")),
        (CLAMP, CLAMP + SIGN),
        (CLAMP, SIGN),
        ("def sign(x):\n    return min(x)\n", "def sign(x):\n    return max(x)\n"),
        (CLAMP, f"def _held(x, low, high):\n{STEPS}" + ALIAS.replace("bound(x", "_held(abs(x)")),
    ],
    ids=[
        "a fix",
        "a feature",
        "a replacement",
        "another function is called",
        "a fix and a tidy-up",
    ],
)
def test_real_work_is_no_move(moved, before, after):
    assert moved({"a.py": before}, {"a.py": after}, {"clamp", "sign", "max"}) is None
