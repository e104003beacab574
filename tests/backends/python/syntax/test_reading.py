"""`code_lines`, `is_equivalent` and `vocabulary`."""

import pytest

SOURCE = b'''\
"""About."""
from os import (
    path as where,
)

def f(a):
    """More
    about."""
    # A remark.
    text = """one

    two"""
    return where.join(
        # Why.

        f"x{a}y", sep="no\\t" "gap",
    )
'''


def test_code_lines_leave_out_blanks_comments_documentation_and_imports(syntax):
    assert syntax.code_lines(SOURCE) == {6, 10, 11, 12, 13, 16, 17}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x = f(a,b)", "x = (\n    f(a, b,)  # why\n)"),
        ("x = 'a' 'b'", 'x = u"\\x61b"'),
        ("x = 255", "x = 0xFF"),
        ("a, b = 1, 2; c = 3", "(a, b) = (1, 2)\nc = 3"),
        ("def f():\n  return 1", 'def f():\r\n\t"Doc."\r\n\treturn 1'),
        ("def f(a, *b, c=1): pass", "def f(a: int, *b: str, c: int = 1) -> None: ..."),
        ("x = 1", "from typing import Final\nx: Final = 1\ny: int"),
        ("x = 1", "if TYPE_CHECKING:\n    import os\nx = 1"),
        ("class A: x = 1", "class A():\n    x: int = 1"),
        ("f'{a+b}'", 'f"{a + b}"'),
    ],
)
def test_layout_documentation_and_hints_make_no_difference(syntax, before, after):
    assert syntax.is_equivalent(before.encode(), after.encode())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("if a:\n  b()\n  c()", "if a:\n  b()\nc()"),
        ("x = (a + b) * c", "x = a + b * c"),
        ("x = (a)", "x = (a,)"),
        ("(a) = x", "(a,) = x"),
        ("x[1]", "x[1,]"),
        ("x[1:]", "x[:1]"),
        ("x = 1", "x = 1.0"),
        ("x = 'a'", "x = b'a'"),
        ("x = '\\n'", "x = r'\\n'"),
        ("x = r'a\\\\'", "x = r'a'"),
        ("x = 'a b'", "x = 'a  b'"),
        ("f'{a=}'", "f'{a = }'"),
        ("f'{a:>3}'", "f'{a:>4}'"),
        ("a is b", "a is not b"),
        ("def f(a=1): pass", "def f(a: int = 2): pass"),
        ("def f(): pass", "async def f(): pass"),
        ("from . import a", "from .. import a"),
        ("@dataclass\nclass A:\n  x: int", "@dataclass\nclass A:\n  x: int\n  y: int"),
        ("x = (", "x = ( "),
    ],
)
def test_behaviour_makes_a_difference(syntax, before, after):
    assert not syntax.is_equivalent(before.encode(), after.encode())


def test_vocabulary_leaves_out_comments_and_documentation(syntax):
    found = syntax.vocabulary(SOURCE)
    assert found.names == {"os", "path", "where", "f", "a", "text", "join", "sep"}
    assert found.members == {"os", "path", "join", "sep"}
    assert found.texts == {"one\n\n    two", "x", "y", "no\tgap"}


def test_vocabulary_of_some_lines(syntax):
    found = syntax.vocabulary(SOURCE, [13])
    assert (found.names, found.members, found.texts) == ({"where", "join"}, {"join"}, set())
    assert not syntax.vocabulary(SOURCE, []).names


@pytest.mark.parametrize(
    "template",
    [b"'no %(k)5s in 1%%' % d", b"('no {k!r:>{w}} in 1%').format(k)", b"f'no {k} in 1%'"],
)
def test_a_template_counts_as_its_pieces(syntax, template):
    assert syntax.vocabulary(b"x = " + template).texts == {"no ", " in 1%"}
