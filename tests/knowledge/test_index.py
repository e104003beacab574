"""The index of one small repository, and every question to it."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from stress_stack.backends.language import language
from stress_stack.backends.language_choice import layout_or_bare
from stress_stack.domain.errors import InputError
from stress_stack.knowledge.index import queries
from stress_stack.knowledge.index.database import Index
from stress_stack.knowledge.index.queries import find, find_one
from stress_stack.knowledge.index.sql import select
from stress_stack.knowledge.index.step import _mentions
from stress_stack.pipeline.query import knowledge_of
from stress_stack.spec.loader import load_spec
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from support.product import cli
from support.repos import Repo, write

DATABASE = ".stress_stack/knowledge/index.sqlite"
FILES = {
    "till/__init__.py": "",
    "till/rates.py": "TAX = 20\n",
    "till/money.py": """
        from till.rates import TAX


        def tax(net):
            return net * TAX // 100


        def total(net):
            if net < 0:
                raise ValueError(net)
            return net + tax(net)
    """,
    "till/cart.py": """
        from till import money


        class Cart:
            def __init__(self, prices):
                self.prices = prices

            def total(self):
                return money.total(sum(self.prices))

            def clear(self):
                self.prices = []
    """,
    "till/names.py": "def shout(name):\n    return name.upper()\n",
    "tests/test_money.py": """
        from till.money import tax


        def test_tax():
            assert tax(100) == 20
    """,
    "tests/test_cart.py": """
        from till.cart import Cart


        def test_total():
            assert Cart([40, 60]).total() == 120


        def test_prices():
            assert Cart([1]).prices == [1]
    """,
    "tests/test_names.py": """
        import till.names


        def test_shout():
            assert getattr(till.names, "sh" + "out")("a") == "A"
    """,
    "till/shapes.py": """
        class Shape:
            def area(self):
                return 0

            def describe(self):
                return str(self.area())


        class Square(Shape):
            def area(self):
                # Not the area of a circle.
                return side()


        def side():
            return 1


        def first(shapes):
            return shapes[0].area()


        SIZES = {"unit": side}


        def open_till():
            return []


        def count_till(area=None):
            return 0
    """,
    "tests/test_shared.py": """
        import pytest

        from till.shapes import open_till


        @pytest.fixture(scope="module")
        def drawer():
            return open_till()


        def test_one(drawer):
            assert drawer == []


        def test_two(drawer):
            assert not drawer


        def test_apart():
            assert True
    """,
    "tests/test_set_up.py": """
        from till.shapes import count_till


        class TestCount:
            @classmethod
            def setup_class(cls):
                cls.count = count_till()

            def test_one(self):
                assert self.count == 0

            def test_two(self):
                assert not self.count
    """,
    "tests/conftest.py": "",
}
TAX, TOTAL = "tests/test_money.py::test_tax", "tests/test_cart.py::test_total"
PRICES, SHOUT = "tests/test_cart.py::test_prices", "tests/test_names.py::test_shout"
SET_UP = tuple(f"tests/test_set_up.py::TestCount::test_{n}" for n in ("one", "two"))
SHARED = tuple(f"tests/test_shared.py::test_{n}" for n in ("apart", "one", "two"))


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("indexed") / "till")
    repo.commit("Start", FILES | {"till/names.py": "def shout(name):\n    return name\n"})
    repo.commit("Shout", FILES)
    cli("index", cwd=repo.root)
    return repo.root


@pytest.fixture
def repo(indexed, tmp_path):
    return Repo(shutil.copytree(indexed, tmp_path / "till's copy?"))


@pytest.fixture
def index(indexed):
    with closing(Index(indexed / DATABASE)) as opened:
        yield opened


def replace(repo, path, old, new):
    text = (repo.root / path).read_text()
    assert old in text
    (repo.root / path).write_text(text.replace(old, new))


def impact(repo, diff="HEAD"):
    with knowledge_of(load_spec(folder=repo.root)) as known:
        return known.impact(str(diff))


def changes(found):
    return {each.symbol: each.change for each in found.changed}


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_rebuilt_index_has_the_same_bytes_and_it_can_be_turned_off(indexed, repo):
    (repo.root / DATABASE).unlink()
    cli("index", "--force", "index", "--force", "coverage", "--force", "graph", cwd=repo.root)
    assert (repo.root / DATABASE).read_bytes() == (indexed / DATABASE).read_bytes()
    write(repo.root, {"stress.yaml": "version: 1\nstages: {index: {enabled: false}}\n"})
    stages = [step["stage"] for step in cli("plan", "--json", cwd=repo.root).json["steps"]]
    assert "coverage" in stages
    assert "index" not in stages


@pytest.mark.parametrize(
    "name",
    ["Cart.total", "till.cart.Cart.total()", "cart.py::Cart.total", "./till/cart.py:9"],
)
def test_a_symbol_is_found_as_people_name_it(index, name):
    assert find_one(index, name).id == "till/cart.py::Cart.total"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("total", "Name one of: till/cart.py::Cart.total, till/money.py::total"),
        ("Shuot", "The nearest: till/names.py::shout"),
        ("till/monye.py", "The nearest: till/money.py"),
        ("%", 'no symbol or file "%"'),
        ("t_x", "no symbol or file"),
        ("' OR 1=1 --", "no symbol or file"),
        ("\udcff", "no symbol or file"),
        ("x" * 1001, "at most 1,000 characters"),
    ],
    ids=range(8),
)
def test_an_unclear_name_gets_the_nearest(index, name, said):
    with pytest.raises(InputError, match=said):
        find_one(index, name)


def test_calls_and_coverage(index):
    def sources(symbol):
        return [(call.caller, call.line) for call in queries.callers(index, symbol)]

    assert len(find(index, "total")) == 2
    assert sources("till/money.py::tax") == [(TAX, 5), ("till/money.py::total", 11)]
    assert sources("till/cart.py::Cart.__init__") == [(TOTAL, 5), (PRICES, 9)]
    assert queries.covering_tests(index, "till/money.py::tax") == [TOTAL, TAX]
    assert queries.covering_tests(index, "till/cart.py::Cart") == [PRICES, TOTAL]
    assert queries.covering_tests(index, "till/cart.py::Cart.clear") == []
    clear = queries.CoverageGap("till/cart.py::Cart.clear", 1, (12,))
    refusal = queries.CoverageGap("till/money.py::total", 3, (10,))
    assert queries.uncovered(index, "till/")[:2] == [clear, refusal]
    assert queries.uncovered(index, "Cart") == [clear]
    with pytest.raises(InputError, match="was measured"):
        queries.uncovered(index, "test_tax")


def test_the_calls_that_the_graph_lacks_are_given_as_possible(repo, index):
    def possible(name):
        calls = queries.possible_callers(index, f"till/shapes.py::{name}")
        return [(call.caller.removeprefix("till/shapes.py"), call.line) for call in calls]

    assert queries.callers(index, "till/shapes.py::Square.area") == []
    assert possible("Square.area") == [("::Shape.describe", 6), ("::first", 20)]
    assert possible("Shape.area") == [("::first", 20)]
    assert possible("side") == [("", 23)]
    assert possible("first") == []
    assert "shapes.py:20" in cli("query", "callers", "Square.area", cwd=repo.root).out
    replace(repo, "till/shapes.py", "return 1", "return 2")
    assert impact(repo).possible_callers == ("till/shapes.py",)

    with closing(sqlite3.connect(repo.root / DATABASE)) as database:
        database.execute("DROP TABLE mentions")
    older = cli("query", "callers", "side", "--json", cwd=repo.root)
    assert (len(older.json["calls"]), older.json["possible_calls"]) == (1, None)
    assert "`stress-stack index`" in older.err


@pytest.mark.parametrize(
    ("name", "path", "code"),
    [
        ("go", "a.go", "package p; func hit() {}\n// hit\nfunc a() { hit() }\nvar b = hit"),
        ("rust", "src/lib.rs", "fn hit() {}\n// hit\nfn a() { hit() }\nfn b() { m! { hit() } }"),
        ("cpp", "a.c", "void hit() {}\n// hit\nvoid a() { hit(); }\nvoid b() { atexit(hit); }"),
        ("javascript", "a.js", "function hit() {}\n// hit\nhit();\n[1].map(hit);"),
        ("javascript", "a.js", "class A { #hit() {}\n// hit\n\nb() { return this.#hit; } }"),
    ],
    ids=range(5),
)
def test_a_name_with_no_edge_is_found_in_each_language(name, path, code, tmp_path):
    tree = Tree.of(Objects(tmp_path), {path: code.encode()})
    graph = language(name).syntax.graph(tree, layout_or_bare(language(name), tree))
    assert [(word[-3:], line) for word, _, line in _mentions(graph, tree)] == [("hit", 4)]


@pytest.mark.parametrize(
    ("old", "new", "tests"),
    [
        ("return []", "return [1]", SHARED[1:]),
        ("None):\n    return 0", "None):\n    return 1", SET_UP),
    ],
    ids=["fixture", "set-up"],
)
def test_every_test_that_shares_a_set_up_is_to_be_run(repo, old, new, tests):
    replace(repo, "till/shapes.py", old, new)
    assert impact(repo).tests == tests


def test_each_command_answers_and_writes_nothing(repo):
    replace(repo, "till/money.py", "// 100", "// 10")
    patch, before = repo.git("diff"), contents(repo.root)

    def ask(*arguments, stdin=None):
        return cli("query", *arguments, cwd=repo.root, store=None, stdin=stdin)

    assert "till/money.py:4  function  tax  def tax(net)" in ask("where", "tax").out
    assert "till/cart.py:9  till/cart.py::Cart.total" in ask("callers", "money.total").out
    assert ask("callees", "money.total", "--json").json["calls"] == [
        {
            "caller": "till/money.py::total",
            "callee": "till/money.py::tax",
            "path": "till/money.py",
            "line": 11,
        }
    ]
    assert ask("tests", "shout").out.splitlines()[1:] == [f"  {SHOUT}"]
    assert "7 statements never ran" in ask("uncovered").out
    assert ask("impact", "-", "--json", stdin=patch).json["tests"] == [TOTAL, TAX]
    assert "changed  till/money.py::tax" in ask("impact").out
    cut = ask("sql", "SELECT path FROM files ORDER BY 1", "--limit", "1")
    assert (cut.out, "cut after 1 row" in cut.err) == ("path\ntests/conftest.py\n", True)
    assert contents(repo.root) == before


def test_a_missing_stale_or_foreign_index_says_what_to_run(repo, tmp_path):
    repo.commit("Later", {"stress.yaml": "version: 1\n"})
    stale = cli("query", "where", "tax", "--json", "-f", repo.root / "stress.yaml", cwd=tmp_path)
    assert stale.json["stale"]
    assert "HEAD is now" in stale.err
    path = repo.root / DATABASE
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="has format 99"):
        Index(path)
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match=r"is damaged.*\nRun `stress-stack index`"):
        Index(path)
    path.unlink()
    assert "Run `stress-stack index`" in cli("query", "uncovered", cwd=repo.root, status=2).err


def test_a_patch_reaches_callers_and_tests_in_either_direction(repo, tmp_path):
    replace(
        repo, "till/money.py", "def tax(net):\n", "# Moved down.\ndef tax(net):\n    net += 1\n"
    )
    (patch := tmp_path / "fix.patch").write_text(repo.git("diff"), encoding="utf-16")
    found = impact(repo, patch)
    assert changes(found) == {"till/money.py::tax": "changed"}
    assert {caller.symbol: caller.depth for caller in found.callers} == {
        TAX: 1,
        "till/money.py::total": 1,
        "till/cart.py::Cart.total": 2,
        TOTAL: 3,
    }
    assert found.tests == (TOTAL, TAX)
    assert found == impact(repo)

    patch.write_text(repo.git("show"))
    for diff in (patch, "HEAD~..", "HEAD~...HEAD"):
        # Only coverage knows of this call.
        assert impact(repo, diff).tests == (SHOUT,)


@pytest.mark.parametrize(
    ("edit", "changed", "tests"),
    [
        (("till/rates.py", "20", "21"), {"till/rates.py": "changed"}, (PRICES, TOTAL, TAX)),
        (("till/rates.py", "20", "20  # per cent"), {}, ()),
        (
            (
                "till/cart.py",
                "    def clear",
                "    def __len__(self):\n        return 0\n\n    def clear",
            ),
            {"till/cart.py::Cart.__len__": "added"},
            (PRICES, TOTAL),
        ),
        (
            ("till/names.py", "shout", "yell"),
            {"till/names.py::shout": "removed", "till/names.py::yell": "added"},
            (SHOUT,),
        ),
        (
            ("tests/conftest.py", "", "import os\n"),
            {"tests/conftest.py": "changed"},
            (PRICES, TOTAL, TAX, SHOUT, *SET_UP, *SHARED),
        ),
    ],
    ids=["constant", "comment", "new method", "renamed", "runner"],
)
def test_what_has_no_callers_still_selects_tests(repo, edit, changed, tests):
    replace(repo, *edit)
    found = impact(repo)
    assert (changes(found), found.tests) == (changed, tests)


def test_new_tests_are_run_whole_and_other_files_are_named(repo):
    files = {"tests/test_new.py": "def test_new():\n    assert 1\n", "rates.csv": "", "a.md": ""}
    (repo.root / "vendored").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendored")
    repo.commit("Add a submodule")
    write(repo.root, files)
    repo.git("add", *files)
    found = impact(repo)
    assert (found.test_files, found.untraced) == (("tests/test_new.py",), ("rates.csv",))


def test_a_diff_that_cannot_be_read_is_refused(repo, tmp_path):
    (patch := tmp_path / "junk.patch").write_text("Dear maintainer,\n")
    with pytest.raises(InputError, match="the patch is malformed"):
        impact(repo, patch)
    for diff in ("missing.patch", f"--output={tmp_path}/written", "main..nowhere"):
        with pytest.raises(InputError, match="neither a patch file nor a git range"):
            impact(repo, diff)


def test_sql_reads(index):
    found = select(index, "SELECT test, x'ff', 1e999 FROM coverage WHERE symbol LIKE '%shout';", 9)
    assert (found.rows, found.truncated) == (((SHOUT, "ff", "inf"),), False)


def test_sql_has_table_valued_functions(index):
    assert select(index, "SELECT value FROM json_each('[7]')", 9).rows == ((7,),)


def test_sql_describes_a_table(index):
    assert [row[1] for row in select(index, "PRAGMA table_info(runs)", 9).rows] == [
        "symbol",
        "test",
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM symbols",
        "WITH a AS (SELECT 1) INSERT INTO meta VALUES (1, 2)",
        "UPDATE sqlite_master SET sql = ''",
        "CREATE TEMP TABLE a (b)",
        "ATTACH '{}' AS other",
        "VACUUM INTO '{}'",
        "PRAGMA user_version = 5",
        "PRAGMA hard_heap_limit = 0",
        "SELECT 1; DROP TABLE files",
        "SELECT load_extension('{}')",
        "SELECT zeroblob(1000000000)",
        "SELECT '\0'",
        "-- nothing",
    ],
)
def test_sql_does_nothing_else(index, statement, tmp_path):
    with pytest.raises(InputError, match=r"read-only|refused|selects nothing"):
        select(index, statement.format(tmp_path / "written"), 10)
    assert list(tmp_path.iterdir()) == []


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


def test_sql_is_bounded_in_rows(index):
    found = select(index, ENDLESS.format("i"), 2)
    assert (found.rows, found.truncated) == (((1,), (2,)), True)


def test_sql_is_bounded_in_time(index):
    with pytest.raises(InputError, match="was stopped"):
        select(index, ENDLESS.format("count(*)"), 2, seconds=0.05)
