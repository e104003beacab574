import pytest

from stress_stack.domain.files import Layout, Role
from stress_stack.domain.symbols import Edge, EdgeKind
from support.dialects import trees_left_in_cycles

LAYOUT = Layout((".py",), import_roots=("src",), test_folders=("tests",))
CORE = "src/pkg/core.py"
PROJECT = {
    "src/pkg/__init__.py": b"from .core import *\nfrom .core import work as job\n",
    CORE: b"""\
__all__ = ["Box", "work"]
def work(): pass
def unlisted(): pass
class Box:
    def open(self): pass
    def __enter__(self): return self
    def __call__(self): pass
    @property
    def size(self): pass
def make() -> "Box": ...
""",
    "src/space/part.py": b"def piece(): pass",
    "README.md": b"words",
}


def targets(syntax, source, kind=EdgeKind.CALLS, path="src/pkg/user.py"):
    graph = syntax.graph(PROJECT | {path: source.encode()}, LAYOUT)
    own = (edge for edge in graph.edges if edge.kind is kind and edge.source.startswith(path))
    return {edge.target.rpartition("::")[2] for edge in own}


def test_files_symbols_and_anchored_edges(syntax):
    test = b"from pkg import job\n\ndef test_it():\n    len([])\n    job()\n"
    graph = syntax.graph(PROJECT | {"tests/test_it.py": test}, LAYOUT)
    assert [(each.path, each.role, each.lines) for each in graph.files][-2:] == [
        ("src/space/part.py", Role.SOURCE, 1),
        ("tests/test_it.py", Role.TEST, 5),
    ]
    assert {
        Edge(EdgeKind.CONTAINS, CORE, f"{CORE}::Box", 4),
        Edge(EdgeKind.CONTAINS, f"{CORE}::Box", f"{CORE}::Box.open", 5),
        Edge(EdgeKind.IMPORTS, "tests/test_it.py", "src/pkg/__init__.py", 1),
        Edge(EdgeKind.IMPORTS, "tests/test_it.py", CORE, 1),
        Edge(EdgeKind.CALLS, "tests/test_it.py::test_it", f"{CORE}::work", 5),
    } <= set(graph.edges)
    known = {each.path for each in graph.files} | {each.id for each in graph.symbols}
    assert {end for edge in graph.edges for end in (edge.source, edge.target)} <= known


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from . import work\nwork()", {"work"}),
        ("import pkg.core as c\nc.work()", {"work"}),
        ("import pkg.core\npkg.core.work()", {"work"}),
        ("from pkg import *\nwork(); unlisted()", {"work"}),
        ("from space import part\npart.piece()", {"piece"}),
        ("from pkg import work\nalias = work\nalias()", {"work"}),
        ("from pkg import work\n@work\ndef f(): pass", {"work"}),
        ("try: from fast import work\nexcept E: from pkg import work\nwork()", {"work"}),
        ("from pkg import Box\ndef f():\n b = Box()\n b.open()", {"Box", "Box.open"}),
        ("from pkg import Box\ndef f(b: Box | None): b(b.size)", {"Box.__call__", "Box.size"}),
        ("from pkg import Box\ndef f(b: Optional[Box]): b.open()", {"Box.open"}),
        ("from pkg import Box\nwith Box() as b: b.open()", {"Box", "Box.open"}),
        ("from .core import make\nmake().open()", {"make", "Box.open"}),
        (
            "from pkg import Box\nclass A:\n def __init__(s, b: Box): s.b = b\n"
            " def m(s): s.b.open()",
            {"Box.open"},
        ),
        ("class A:\n @classmethod\n def m(c): c().n()\n def n(s): pass", {"A", "A.n"}),
    ],
)
def test_calls_are_resolved(syntax, source, expected):
    assert targets(syntax, source) == expected


@pytest.mark.parametrize(
    "source",
    [
        "work()",
        "def f(thing): thing.open()",
        "from pkg import work\ndef f(work): work()",
        "from pkg import work\n[work() for work in jobs]",
        "from pkg import Box\ndef f(b: list[Box]): b.open()",
        "class A:\n def m(self): pass\n def n(self): m()",
        "class A:\n def m(self): pass\n @staticmethod\n def n(self): self.m()",
        "a = b\nb = a\na()",
    ],
)
def test_nothing_is_guessed_from_a_bare_name(syntax, source):
    assert targets(syntax, source) == set()


def test_methods_follow_the_resolution_order(syntax):
    source = """\
class Top:
    def m(self): pass
    def n(self): pass
class Left(Top): pass
class Right(Top):
    def m(self): pass
    def n(self): pass
class Both(Left, Right):
    def n(self):
        self.m()
        super().n()
"""
    assert targets(syntax, source) == {"Right.m", "Right.n"}
    assert targets(syntax, source, EdgeKind.INHERITS) == {"Top", "Left", "Right"}


def test_a_class_may_extend_its_namesake(syntax):
    source = "from pkg import Box\nclass Box(Box):\n def m(self): self.open()"
    assert targets(syntax, source) == {"Box.open"}


def test_a_test_imports_from_its_own_folder(syntax):
    files = {"tests/aid.py": b"def f(): pass", "tests/test_it.py": b"import aid\naid.f()"}
    edge = Edge(EdgeKind.CALLS, "tests/test_it.py", "tests/aid.py::f", 2)
    assert edge in syntax.graph(files, LAYOUT).edges


def test_unresolved_references_are_counted_by_reason(syntax):
    source = b"import os\ndef f(a):\n len(a); os.getcwd(); a.b(); a(); nowhere()\n"
    assert dict(syntax.graph({"src/m.py": source}, LAYOUT).unresolved) == {
        "builtin": 1,
        "computed value": 1,
        "dynamic receiver": 1,
        "no definition found": 1,
        "outside the project": 2,
    }


def test_a_graph_leaves_no_syntax_tree_to_the_collector(syntax):
    text = "class A{n}:\n    def f(self, x):\n        y = x\n        self.f(y)\n"
    assert not trees_left_in_cycles(syntax, ".py", text)
