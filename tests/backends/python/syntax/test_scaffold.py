import pytest

from stress_stack.domain.files import Layout

LAYOUT = Layout((".py",), test_folders=("tests",), runner_names=("conftest.py",))
TEST = "tests/test_it.py"
OLD = {"pkg/__init__.py": b"from .core import old\n", "pkg/core.py": b"def old():\n    return 1\n"}
NEW = b'def new(a, b=1):\n    """Add."""\n    return a + b + 4242\n'


@pytest.fixture
def prepare(syntax):
    def prepare(changes, test, before=OLD):
        after = before | changes | {TEST: test}
        made = syntax.scaffold(before, after, LAYOUT, [TEST])
        assert not any(b"4242" in source for source in made.edits.values())
        tests = {path: source for path, source in after.items() if path.startswith("tests/")}
        return made, before | made.edits | tests

    return prepare


def test_a_new_function_gets_its_signature_and_documentation(prepare):
    made, _ = prepare({"pkg/core.py": NEW + OLD["pkg/core.py"]}, b"from pkg.core import new, old")
    stub = b'\n\ndef new(a, b=1):\n    """Add."""\n    raise NotImplementedError\n'
    assert made.edits == {"pkg/core.py": OLD["pkg/core.py"] + stub}
    assert [(each.id, each.start) for each in made.symbols] == [("pkg/core.py::new", 1)]


@pytest.mark.parametrize(
    ("changes", "test"),
    [
        ({"pkg/core.py": NEW, "pkg/__init__.py": b"from .core import new"}, "from pkg import new"),
        ({"pkg/core.py": NEW, "pkg/__init__.py": b"from .core import *"}, "from pkg import new"),
        ({"pkg/core.py": NEW}, "from pkg.core import *\nnew"),
        ({"pkg/core.py": NEW}, "import pkg.core\nnew = pkg.core.new"),
        ({"pkg/more.py": NEW}, "from pkg import more\nnew = more.new"),
        ({"pkg/sub/__init__.py": b"4242", "pkg/sub/m.py": NEW}, "from pkg.sub.m import new"),
        ({"pkg/_m.py": NEW, "pkg/__init__.py": b"from ._m import new"}, "from pkg import new"),
        ({"pkg/core/__init__.py": NEW}, "from pkg.core import new"),
        ({"pkg/core.py": NEW, "tests/aid.py": b"from pkg.core import new"}, "from .aid import new"),
        ({"pkg/core.py": NEW + b"add = new"}, "from pkg.core import add as new"),
        ({"pkg/__init__.py": b"from .core import old as new"}, "from pkg import new"),
    ],
)
def test_tests_load_and_then_fail_on_behaviour(prepare, run_in, changes, test):
    made, tree = prepare(changes, test.encode())
    script = "import tests.test_it as t\ntry: t.new(*[1] * bool(t.new.__doc__))\n"
    script += "except NotImplementedError: print('stub')"
    assert run_in(tree, script) == "stub"
    assert "pkg/_m.py" not in made.edits


@pytest.mark.parametrize("listing", [b"['old']", b"(\n    'old',\n)", b"'old'.split()", b"[]"])
def test_a_new_name_joins_the_export_list(prepare, run_in, listing):
    before = OLD | {"pkg/core.py": b"__all__ = " + listing + b"\ndef old(): pass\n"}
    changes = {"pkg/core.py": b"__all__ = ['new']\n" + NEW}
    _, tree = prepare(changes, b"from pkg.core import *\nprint(new.__doc__)", before)
    assert run_in(tree, "import tests.test_it") == "Add."


def test_a_signature_loads_without_what_else_is_new(prepare, run_in):
    source = b"""\
import functools
from decimal import Decimal
_MISSING = object()
@functools.cache
async def new(a: Decimal, b=_MISSING, *, c=old, d=old.flag, e=int("4242")) -> list[Decimal]:
    return 4242
"""
    made, tree = prepare({"pkg/core.py": source + OLD["pkg/core.py"]}, b"from pkg.core import new")
    header = b"async def new(a: 'Decimal', b=None, *, c=old, d=None, e=None) -> 'list[Decimal]':"
    assert header in made.edits["pkg/core.py"]
    assert run_in(tree, "import tests.test_it; print('loaded')") == "loaded"


def test_a_class_gets_its_bases_and_public_members(prepare, run_in):
    source = b"""\
import enum
from .errors import Problem
class _Base(KeyError): pass
class Missing(_Base): pass
class Parent(Problem): pass
class Colour(enum.IntEnum):
    RED = 4242
    BLUE = 42424
class Child(Parent):
    LIMIT = 4242
    def __init_subclass__(cls): 4242
    def _work(self): 4242
    @property
    def size(self): 4242
    @size.setter
    def size(self, value): 4242
"""
    before = OLD | {"pkg/errors.py": b"class Problem(Exception): pass\n"}
    test = b"from pkg.more import Child, Colour, Missing\nclass Mine(Child): pass\n"
    made, tree = prepare({"pkg/more.py": source}, test, before)
    script = "from tests.test_it import *\n"
    script += "print(*(c.__name__ for c in Child.__mro__[1:3] + Missing.__bases__), len(Colour))"
    assert run_in(tree, script) == "Parent Problem KeyError 2"
    assert run_in(tree, "from pkg.more import Child; Child().size = 1") == "NotImplementedError"
    assert b"_work" not in made.edits["pkg/more.py"]


def test_constants_get_an_empty_value_of_their_kind(prepare):
    changes = {"pkg/more.py": b"CODES = [4242]\nTOOL = make(4242)\n"}
    made, _ = prepare(changes, b"from pkg.more import CODES, TOOL")
    assert made.edits == {"pkg/more.py": b"CODES = []\n\n\nTOOL = None\n"}


@pytest.mark.parametrize(
    "test",
    [
        b"from pkg.core import _new, old",
        b"from pkg._more import new",
        b"from pkg import core\ndef test(): core.old().new(1)",
        b"from os import new",
    ],
)
def test_what_is_private_old_or_not_needed_is_left(prepare, test):
    changes = {"pkg/core.py": NEW + b"def _new(): pass\n", "pkg/_more.py": NEW}
    made, _ = prepare(changes, test)
    assert (made.edits, made.symbols) == ({}, ())


def test_a_re_export_makes_no_import_cycle(prepare, run_in):
    before = {"a.py": b"X = 1\n", "b.py": b"import a\n"}
    _, tree = prepare({"a.py": b"from b import new\n", "b.py": NEW}, b"from a import new", before)
    assert run_in(tree, "import b, tests.test_it; print('loaded')") == "loaded"


def test_the_file_keeps_its_line_ends_and_encoding(prepare, load):
    before = {"m.py": b"# coding: latin-1\r\nX = '\xe9'"}
    changes = {"m.py": "def new():\n    'café'\n".encode()}
    made, _ = prepare(changes, b"from m import new", before)
    edited = made.edits["m.py"]
    assert edited.startswith(before["m.py"])
    assert edited.count(b"\n") == edited.count(b"\r\n")
    assert load(edited)["new"].__doc__ == "café"


def test_a_name_reached_through_its_module_is_declared(prepare):
    made, _ = prepare({"pkg/core.py": NEW}, b"from pkg import core\ndef test(): core.new(1)")
    assert [symbol.name for symbol in made.symbols] == ["new"]
