from concurrent.futures import ThreadPoolExecutor

import pytest

from stress_stack.domain.symbols import SymbolKind

SHAPES = b'''\
class Shape:
    """A figure.

    In the plane.
    """

    @property
    def area(
        self,
    ) -> int:
        """How large."""
        # Cheap.
        return 1
        # Done.

    @area.setter
    def area(self, value): pass

    def __len__(self):
        def local(): pass

    def _hidden(self): pass

class _Inner:
    def visible(self): pass
'''


def test_outline_has_classes_and_methods_but_nothing_local(syntax):
    found = [(each.name, each.kind, each.public) for each in syntax.outline("m.py", SHAPES)]
    assert found == [
        ("Shape", SymbolKind.CLASS, True),
        ("Shape.area", SymbolKind.METHOD, True),
        ("Shape.area#setter", SymbolKind.METHOD, True),
        ("Shape.__len__", SymbolKind.METHOD, True),
        ("Shape._hidden", SymbolKind.METHOD, False),
        ("_Inner", SymbolKind.CLASS, False),
        ("_Inner.visible", SymbolKind.METHOD, False),
    ]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_symbol_has_its_lines_signature_and_documentation(syntax, newline):
    shape, area, *_ = syntax.outline("m.py", SHAPES.replace(b"\n", newline))
    assert (area.start, area.body_start, area.end) == (7, 13, 13)
    assert area.signature == "@property\ndef area(\n    self,\n) -> int:"
    assert (shape.doc, area.doc) == ("A figure.\n\nIn the plane.", "How large.")


@pytest.mark.parametrize(
    ("source", "names"),
    [
        (
            "@overload\ndef f(): ...\n@t.overload\ndef f(): ...\ndef f(): pass",
            ["f#overload", "f#overload2", "f"],
        ),
        ("def f(): pass\ndef f(): pass", ["f#2", "f"]),
        ("if a:\n def f(): pass\nelse:\n def f(): pass", ["f", "f#2"]),
        ("if TYPE_CHECKING:\n def f(): ...\nelse:\n def f(): pass", ["f#typing", "f"]),
        (
            "try:\n class C:\n  def m(s): pass\nexcept E:\n class C:\n  def m(s): pass",
            ["C", "C.m", "C#2", "C#2.m"],
        ),
    ],
)
def test_the_real_implementation_gets_the_plain_name(syntax, source, names):
    assert [each.name for each in syntax.outline("m.py", source.encode())] == names


@pytest.mark.parametrize(
    "source",
    [
        b"def f(a, (b, c)):\n    print a, `b`\n    raise E, 0777 + 1\n",
        b"def f[T = int](a):\n    return t'{a}' + 1\n",
        b"lazy import json\ndef f(a):\n    return a + 1\n",
        b"def f(a):\n    return (a.\nreal) + 1\n",
        b"def f(a):\n    type(a).count = a + 1\n",
        b"# coding: latin-1\ndef f(\xe9):\n    return \xe9 + 1\n",
        "# coding: shift_jis\ndef f():\n    return '表' + 1\n".encode("shift_jis"),
    ],
)
def test_old_new_and_awkward_code_is_read(syntax, source):
    assert [each.name for each in syntax.outline("m.py", source)] == ["f"]
    assert syntax.mutants("m.py", source, range(9))


def test_lines_are_counted_as_git_counts_them(syntax):
    source = "x = 'a\u2028b'\n\f\ndef f():\n    pass".encode()
    assert [(each.start, each.end) for each in syntax.outline("m.py", source)] == [(3, 4)]


def test_broken_text_has_fewer_symbols_and_no_mutants(syntax):
    source = b"def good():\n    return 1\n\ndef bad():\n    return 1 +* 2 $\n"
    assert [each.name for each in syntax.outline("m.py", source)] == ["good"]
    assert syntax.mutants("m.py", source, range(9)) == ()


def test_threads_share_one_syntax(syntax):
    sources = [b"def f%d():\n    return 1\n" % number + SHAPES for number in range(300)]
    with ThreadPoolExecutor(8) as pool:
        firsts = pool.map(lambda source: syntax.outline("m.py", source)[0].name, sources)
    assert list(firsts) == [f"f{number}" for number in range(300)]
