import pytest

from stress_stack.domain.symbols import Cases


@pytest.fixture
def show(syntax):
    """The example for the line that ends in `# here`."""

    def show(source):
        (line,) = (n for n, text in enumerate(source.split("\n"), 1) if text.endswith("# here"))
        found = syntax.example(source.encode(), [line], Cases())
        if found is None or not found.stands_alone:
            return ""
        return "\n\n".join(
            filter(None, [*map("\n".join, (found.imports, found.definitions)), found.code])
        )

    return show


def test_only_the_imports_and_set_up_that_are_needed(show, load):
    snippet = show("""\
import os
from math import ceil, floor, pi
SCALE = 2
UNUSED = 3

def test_it():
    other = floor(1.5)
    values = [1.5]  # a remark
    assert other == 1
    values.append(SCALE)
    assert ceil(sum(values)) == 4  # here
    assert os
""")
    assert snippet == (
        "from math import ceil\n\nSCALE = 2\n\n"
        "values = [1.5]\nvalues.append(SCALE)\nassert ceil(sum(values)) == 4"
    )
    assert load(snippet)["values"] == [1.5, 2]


def test_a_raises_block_is_shown_whole(show):
    assert (
        show("""\
import pytest
def test_it():
    with pytest.raises(ValueError):
        text = "x"
        int(text)  # here
""")
        == 'import pytest\n\nwith pytest.raises(ValueError):\n    text = "x"\n    int(text)'
    )


@pytest.mark.parametrize(
    "body",
    [
        "q = [1, 2]\n assert q.pop() == 2\n assert q.pop() == 1  # here",
        "seen = []\n note = lambda: seen.append(1)\n assert not note()\n assert seen  # here",
        "a = [0]\n b = {'k': a}\n b['k'].append(1)\n assert len(a) == 2  # here",
        "a = [2, 1]\n assert list.sort(a) is None\n assert a == [1, 2]  # here",
        "i = iter('ab')\n m = map(str, i)\n assert next(i)\n assert next(m) == 'b'  # here",
        "n = 1\n n += 1\n n = n * 2\n assert n == 4  # here",
        "t = '''a\n  b'''\n assert t == 'a\\n  b'  # here",
        "k = 2\n for n in (1, 2):\n  m = n * k\n  assert m % 2 == 0  # here",
        "import io\n with io.StringIO('a') as f:\n  assert f.read() == 'a'  # here",
    ],
)
def test_the_snippet_holds_by_itself(show, load, body):
    snippet = show(f"def test_it():\n {body}\n")
    assert snippet.count("assert") == 1
    load(snippet)


def test_set_up_methods_are_followed(show):
    assert (
        show("""\
class TestIt(TestCase):
    def setUp(self):
        self.items = [1]
        self.other = 2
    def test_it(self):
        self.assertEqual(self.other, 2)
        self.assertEqual(len(self.items), 1)  # here
""")
        == "import unittest\n\nself = unittest.TestCase()\n\n"
        "self.items = [1]\nself.assertEqual(len(self.items), 1)"
    )


def test_a_first_case_and_a_plain_fixture_are_spelt_out(show):
    assert (
        show("""\
import pytest
@pytest.fixture
def base():
    return 10
@pytest.mark.parametrize("text, number", [("7", 7), ("8", 8)])
def test_it(base, text, number):
    assert int(text, base) == number  # here
""")
        == 'base = 10\ntext = "7"\nnumber = 7\nassert int(text, base) == number'
    )


@pytest.mark.parametrize(
    "source",
    [
        "def test_it(tmp_path):\n assert tmp_path.exists()  # here",
        "def test_it(monkeypatch):\n v = 'a'\n monkeypatch.setenv('A', v)\n assert 1  # here",
        "@patch('os.sep')\ndef test_it(_):\n assert 1  # here",
        "class T:\n def test_it(self):\n  assert self.helper()  # here",
        "def aid():\n" + " len('a')\n" * 40 + "def test_it():\n assert aid()  # here",
        "def test_it():\n assert unknown()  # here",
        "def test_it():  # here\n assert 1",
        "def test_it():\n assert open(__file__)  # here",
        "x = 1  # here",
    ],
)
def test_what_can_not_stand_alone_is_empty(show, source):
    assert show(source) == ""


SEVERAL = b"""import pytest
from shop import Till

@pytest.mark.parametrize("price, total", [(1, 2), (2, 4), (3, 6)])
def test_it(price, total, monkeypatch):
    monkeypatch.setenv("RATE", "2")
    till = Till()
    unused = 1
    assert till.pop(price) == total  # a comment
    assert till.pop(7) == 14
    for size in (1, 2):
        assert till.size(size)
    try:
        till.close()
    except OSError as error:
        assert error.errno == 2
"""


def test_checks_that_differ_only_in_values_have_one_shape(syntax):
    source = b"def test_it():\n assert f(1) == [2]\n assert f('a') == []\n assert not f(1)\n"
    first, second, third = syntax.checks(source, 1)
    assert first.shape == second.shape != third.shape
    spans = [(check.start, check.end) for check in syntax.checks(SEVERAL, 4)]
    assert spans == [(9, 9), (10, 10), (12, 12), (13, 16)]


def test_several_checks_share_their_set_up_and_show_the_cases_asked_for(syntax):
    found = syntax.example(SEVERAL, [9, 12, 16], Cases((1,), frozenset({4}), most=3))
    assert (found.imports, found.stands_alone) == (("from shop import Till",), False)
    assert found.code.splitlines() == [
        *("for price, total in [", "    (2, 4),", "    (1, 2),", "    (3, 6),", "]:"),
        '    monkeypatch.setenv("RATE", "2")',
        "    till = Till()",
        "    assert till.pop(price) == total",
        "    till.pop(7)",
        "    for size in (1, 2):",
        "        assert till.size(size)",
        "    try:",
        "        till.close()",
        "    except OSError as error:",
        "        assert error.errno == 2",
    ]


def test_a_decorator_that_changes_the_world_is_named(syntax):
    source = b"DAY = '2020-01-01'\n@frozen(DAY)\ndef test_it():\n    assert 1\n"
    found = syntax.example(source, [4], Cases())
    assert found.code == "# under @frozen(DAY)\nassert 1"
    assert (found.definitions, found.stands_alone) == (("DAY = '2020-01-01'",), False)


def test_a_definition_that_registers_itself_is_kept(show):
    snippet = show("""\
from web import App

def test_it():
    app = App()
    @app.route("/")
    def index(self):
        return self.page
    assert app.get("/")  # here
""")
    assert '@app.route("/")\ndef index(self):' in snippet and "unittest" not in snippet
