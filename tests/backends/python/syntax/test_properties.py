"""What holds for any source at all."""

import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stress_stack.domain.files import Layout
from stress_stack.domain.symbols import Cases

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
LAYOUT = Layout((".py",), test_folders=("tests",))

FORMS = [
    "({} + {})",
    "({}<{})",
    "({}and {})",
    "(not({})or-{})",
    "max({}, {})",
    "[{}, {}][0]",
    "({} if(a)else {})",
    "sum(b + {} for b in [{}] if b)",
    "(lambda b: b * {})({})",
    "dict(b={}, c={})['b']",
    "({}  # why\n + {})",
]
expressions = st.recursive(
    st.sampled_from(["(a)", "(b)", "(1)", "(True)", "len('x')"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=5,
)
STATEMENTS = [
    "b = {}",
    "b += {}; a -= 1",
    "if {}:\n\t\treturn b",
    "for c in range(2):\n\t\tif {}: continue\n\t\tb += c",
    "if (c := {}) > 1: b = c",
    "try: b = 1 // {}\n\texcept ZeroDivisionError as c: b = len(str(c))",
]


@st.composite
def programs(draw):
    lines = st.builds(str.format, st.sampled_from(STATEMENTS), expressions)
    body = "\n\t".join(draw(st.lists(lines, min_size=1, max_size=3)))
    text = f"def f(a):\n\tb = 2\n\t{body}\n\treturn b" + draw(st.sampled_from(["", "\n"]))
    text = text.replace("\t", draw(st.sampled_from(["\t", "  "])))
    text = text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig"])))


@quick
@given(programs())
def test_every_edit_differs_and_compiles(syntax, source):
    (symbol,) = syntax.outline("m.py", source)
    edited = [mutant.apply(source) for mutant in syntax.mutants("m.py", source, range(99))]
    edited += [syntax.cut(source, symbol), *syntax.trivial_bodies(source, [symbol]).values()]
    assert len(set(edited)) == len(edited)
    for result in edited:
        assert not syntax.is_equivalent(source, result)
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            compile(result, "m.py", "exec")


@quick
@given(programs(), st.integers(-2, 2))
def test_a_paraphrase_does_the_same(syntax, load, source, a):
    varied = syntax.paraphrase({}, {"m.py": source}, ["m.py"])["m.py"]
    assert load(varied)["f"](a) == load(source)["f"](a)
    assert syntax.is_equivalent(source, varied.replace(b"_alt", b""))


def ask_everything(syntax, source):
    files = {"m.py": source, "tests/t.py": b"from m import f"}
    symbols = syntax.outline("m.py", source)
    lines = syntax.code_lines(source)
    assert lines <= set(range(1, source.count(b"\n") + 2))
    assert syntax.graph(files, LAYOUT).symbols == symbols
    assert all(syntax.cut(source, symbol) for symbol in symbols[:3])
    syntax.trivial_bodies(source, symbols[:3])
    syntax.vocabulary(source)
    syntax.mutants("m.py", source, lines)
    syntax.example(source, [2, *(check.start for check in syntax.checks(source, 2))], Cases())
    syntax.is_equivalent(source, source.replace(b"a", b"b"))
    syntax.scaffold({}, files, LAYOUT, ["tests/t.py"])
    syntax.paraphrase({}, files, ["m.py"])


@quick
@given(programs(), st.integers(0, 80), st.integers(0, 9), st.binary(max_size=3))
def test_damaged_text_is_no_error(syntax, source, at, length, noise):
    ask_everything(syntax, source[:at] + noise + source[at + length :])


DEEP = 1200


@pytest.mark.parametrize(
    "source",
    [
        "def f(a):\n return " + "[" * DEEP + "a" + "]" * DEEP,
        "def f(a):\n return " + " + ".join(["a"] * DEEP),
        "def f(a):\n return a" + ".b()" * DEEP,
        "def f(a):\n return " + "super(" * DEEP + ").a" * DEEP,
        "def f(a):\n return " + "lambda: " * DEEP + "a",
        "def f(a):\n a0 = f\n"
        + "".join(f" a{n + 1} = a{n}\n" for n in range(DEEP))
        + f" a{DEEP}()",
        "".join(f"class a{n}(a{n + 1}): pass\n" for n in range(DEEP)) + "class f(a0): pass",
    ],
    ids=["brackets", "sum", "chain", "calls", "lambdas", "aliases", "ancestors"],
)
def test_deep_code_is_no_error(syntax, source):
    ask_everything(syntax, source.encode())
