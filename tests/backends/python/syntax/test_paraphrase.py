import pytest


def vary(syntax, before, after):
    return syntax.paraphrase({"m.py": before}, {"m.py": after}, ["m.py"]).get("m.py", after)


def test_only_new_locals_and_changed_lines_vary(syntax):
    other = b"def g(a):\n    b = a\n    return b\n"
    before = b"def f(a):\n    old = a\n    return old\n" + other
    after = b"def f(a):\n    old = a\n    new = old + 1\n    return new\n" + other
    assert vary(syntax, before, after) == (
        b"def f(a):\n    old = a\n    new_alt = (old + 1)\n    return (new_alt)\n" + other
    )


def test_no_change_has_nothing_to_vary(syntax):
    files = {"m.py": b"def f():\n    a = 1\n    return a\n"}
    assert syntax.paraphrase(files, files, ["m.py", "gone.py"]) == {}


@pytest.mark.parametrize(
    "body",
    [
        "x = 1\n def g():\n  nonlocal x\n  x += 1\n g()\n return x",
        "x = 1\n def g():\n  global x\n  return x\n return x, g()",
        "x = 1\n return (lambda x=x: x)(), (lambda x: x)(x=2)",
        "y = [x for x in x]\n return y",
        "[x := each for each in range(3)]\n return x",
        "x = 3\n return f'{x!r:>{x}}', dict(x=x), 'x'",
        "x = 1\n class C:\n  y = x\n return C.y",
        "match {'k': complex(1, 2)}:\n  case {'k': complex(real=x, imag=imag), **rest}:\n"
        "   return x, imag, rest",
        "try: 1 / 0\n except Exception as x: return str(x)",
        "x, x_alt = 1, 2\n return x, x_alt",
        "x, *rest = *'ab'.upper(), 1\n del rest[0]\n return x, rest",
    ],
)
def test_locals_are_renamed_by_scope(syntax, load, body):
    source = f"x = 'global'\ndef f():\n {body}\n".encode()
    varied = vary(syntax, b"", source)
    assert b"x_alt" in varied
    assert load(varied)["f"]() == load(source)["f"]()


@pytest.mark.parametrize(
    "body",
    [
        "x = 1\n return f'{x=}'",
        "x = 1\n return x, '{x}'.format(**locals())",
        "x = 1\n return x, eval('x')",
        "def x(): pass\n return x.__name__",
        "import os.path\n return os.sep",
        "x = 1\n class C:\n  x = 2\n return x, C.x",
        "__tracebackhide__ = True\n return __tracebackhide__",
    ],
)
def test_a_local_whose_name_can_be_seen_keeps_it(syntax, load, body):
    source = f"def f():\n {body}\n".encode()
    varied = vary(syntax, b"", source)
    assert b"_alt" not in varied
    assert load(varied)["f"]() == load(source)["f"]()


def test_new_private_names_change_in_all_sources_and_in_no_test(syntax, run_in):
    before = {"pkg/__init__.py": b"", "pkg/core.py": b"def _old(): return 1\n"}
    after = before | {
        "pkg/core.py": b"""\
def _old(): return 1
_LIMIT = 2
def _new(): return _old() + _LIMIT
class Box:
    def __init__(self): self._size = self.__measure()
    def __measure(self): return _new()
    def size(self): return self._size
""",
        "pkg/user.py": b"from . import core\nfrom .core import _new as new\n"
        b"def total(): return new() + core._LIMIT + core.Box().size()\n",
        "tests/test_core.py": b"from pkg.core import _new\npatched = 'pkg.core._new'\n",
    }
    edits = syntax.paraphrase(before, after, ["pkg/core.py"])
    assert set(edits) == {"pkg/core.py", "pkg/user.py"}
    for name in (b"_old(", b"_new_alt", b"_LIMIT_ALT", b"_size_alt", b"__measure_alt"):
        assert name in edits["pkg/core.py"]
    assert run_in(after | edits, "import pkg.user; print(pkg.user.total())") == "8"
    assert run_in(after | edits, "import tests.test_core").startswith("ImportError")


@pytest.mark.parametrize(
    "source",
    [
        "def _x(): pass\n_x()\nglobals()['_x']",
        "class A:\n __slots__ = ('_x',)\n def m(self):\n  self._x = 1\n  self._x",
        "import cmd\nclass A(cmd.Cmd):\n def _x(self): self._x()",
        "class A:\n def _on_x(self): self._on_x()\n def go(s, k): getattr(s, '_on_' + k)",
        "class A:\n def _x(self, thing): thing._x()",
        "class A:\n def _repr_html_(self): self._repr_html_()",
        "class A:\n def _hook(self): pass",
        "from os import _exit\n_exit",
        "def f(thing):\n thing._x = 1\n thing._x",
        "def f(_x): _x\nf(_x=1)",
        "@define\nclass A:\n _x: int\n def m(self): self._x",
        "_x = 1\nf'{_x=}'",
        "def _x():\n '''\n >>> _x()\n '''\n_x()",
    ],
)
def test_a_private_name_that_others_may_know_is_kept(syntax, source):
    assert b"_alt" not in vary(syntax, b"", source.encode())


def test_a_name_that_a_base_class_puts_together_is_kept(syntax):
    before = {"base.py": b"class Base:\n def go(self, k): getattr(self, f'_on_{k}')()\n"}
    new = b"from base import Base\nclass A(Base):\n def _on_x(self): self._on_x()\n"
    assert b"_alt" not in syntax.paraphrase(before, before | {"m.py": new}, ["m.py"])["m.py"]


def test_a_name_in_a_configuration_file_is_kept(syntax):
    after = {"m.py": b"def _main(): pass\n_main()\n", "setup.cfg": b"run = m:_main\n"}
    assert b"_alt" not in syntax.paraphrase({}, after, ["m.py"])["m.py"]
