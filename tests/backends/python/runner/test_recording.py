"""Per-test lines, and tests that read source text."""

from support.python_runner import PythonProject

SHOP = """
import warnings

def stock():
    return [
        1,
    ]

def price():  # pragma: no cover
    return 2

def old():
    warnings.formatwarning("old", UserWarning, __file__, 1)

def stub():
    raise NotImplementedError
"""


def test_lines_are_recorded_for_each_test_and_survive_a_crash(tmp_path):
    suite = """
        import os, pytest, shop
        @pytest.fixture
        def stock(): return shop.stock()
        def test_fixture(stock): pass
        def test_crash(): os._exit(1)
        def test_price(): shop.price()
        def test_price_again(): shop.price()
    """
    files = {"shop.py": SHOP, "unused.py": "a = 1\n\nb = 2", "broken.py": "def ("}
    project = PythonProject(
        tmp_path, {**files, "test_it.py": suite, ".coveragerc": "[run]\nomit = *"}
    )
    report = project.run(cover=list(files)).report
    shop, unused, broken = report.coverage
    assert shop.statements == [1, 3, 4, 8, 9, 11, 12, 14, 15]
    assert shop.lines == {
        "": [1, 3, 8, 11, 14],
        "test_it.py::test_fixture": [4],
        "test_it.py::test_price": [9],
        "test_it.py::test_price_again": [9],
    }
    assert (unused.statements, unused.lines, broken.statements) == ([1, 3], {}, [])


def test_a_line_is_credited_to_each_test_that_resumes_it_or_runs_it_in_a_thread(tmp_path):
    source = "def count():\n    while True:\n        yield 1\ndef one():\n    return 1\n"
    suite = """
        import sys, threading, left, right
        endless = left.count()
        def test_starts(): next(endless)
        def test_resumes(): next(endless); sys.settrace(None)
        def test_thread(): t = threading.Thread(target=left.one); t.start(); t.join()
        def test_twins(): left.one(); right.one()
        def test_twins_again(): left.one(); right.one()
    """
    project = PythonProject(tmp_path, {"left.py": source, "right.py": source, "test_it.py": suite})
    left, right = project.run(cover=["left.py", "right.py"]).report.coverage
    twins = {"test_it.py::test_twins": [5], "test_it.py::test_twins_again": [5]}
    assert right.lines == {"": [1, 4], **twins}
    assert 3 in left.lines.pop("test_it.py::test_resumes")
    assert left.lines == {
        **right.lines,
        "test_it.py::test_starts": [2, 3],
        "test_it.py::test_thread": [5],
    }


def test_only_a_test_that_asks_for_the_text_reads_it(tmp_path):
    suite = """
        import inspect, pathlib, traceback
        def test_imports(): import shop
        def test_opens(): open("shop.py").close()
        def test_path(): pathlib.Path("shop.py").resolve().read_text()
        def test_inspects(): import shop; inspect.getsource(shop.price)
        def test_inspects_again(): import shop; inspect.getsource(shop.price)
        def test_formats():
            import shop
            try: shop.stub()
            except Exception: traceback.format_exc()
        def test_warns(): import shop; shop.old()
        def test_fails(): import shop; shop.stub()
    """
    early = "TEXT = open('shop.py').read()\ndef test_early(): assert TEXT"
    project = PythonProject(
        tmp_path, {"shop.py": SHOP, "test_it.py": suite, "test_early.py": early}
    )
    run = project.run(sources=["shop.py"], cover=["shop.py"])
    assert {name for name in run.outcomes if run.result(name).reads == ["shop.py"]} == {
        *("test_opens", "test_path", "test_inspects", "test_inspects_again", "test_formats"),
        "test_early",
    }


CALLED = """
import functools

def total(value, *more, **named):
    return [total(inner) for inner in more]

def unrecorded(value):
    return total(value)

class Parser:
    def __init__(self, mode): self.mode = mode
    @functools.lru_cache(
        None)
    def feed(self, text): return total(text)
    def words(self, text):
        for text in text.split(): yield text

def feed(text): pass

class Touchy:
    __slots__ = ("held", "unset")
    touched = []
    def __init__(self, held): self.held = held
    def touch(self, *_): Touchy.touched.append(1)
    __repr__ = __iter__ = __getattr__ = __eq__ = __len__ = touch
    __dict__ = __class__ = property(touch)
"""
RECORDED = [["shop.py", name] for name in ("total", "Parser.feed", "Parser.words")]


def calls_of(tmp_path, suite, **request):
    project = PythonProject(tmp_path, {"shop.py": CALLED, "test_it.py": suite})
    run = project.run(recorded=RECORDED, **request)
    assert set(run.outcomes.values()) == {"passed"}, run.log
    assert not run.report.alterations
    return {test.partition("::")[2]: calls for test, calls in run.report.calls.items()}, run.report


def test_only_the_outermost_calls_of_the_named_functions_are_recorded(tmp_path):
    suite = """
        import threading, shop
        def test_direct(): shop.total(1); shop.total(value=1)
        def test_indirect(): shop.unrecorded(1)
        def test_thread(): t = threading.Thread(target=shop.total, args=[1]); t.start(); t.join()
        def test_recursive(): shop.total(0, 1, 2)
        def test_method(): shop.Parser("a").feed(1)
        def test_other_self(): shop.Parser("b").feed(1)
        def test_generator(): list(shop.Parser("a").words("a b c"))
        def test_namesake(): shop.feed(1)
        def test_many(): [shop.total(n) for n in range(20_000)]
    """
    targets = ["test_it.py::test_direct"]
    calls, report = calls_of(tmp_path, suite, cover=["shop.py"], targets=targets)
    assert calls.pop("test_indirect") == calls.pop("test_thread") == calls["test_direct"]
    assert 1000 < len(calls.pop("test_many")) < 20_000
    assert "test_namesake" not in calls
    assert len({digest for (digest,) in calls.values()}) == len(calls) == 5
    assert report.coverage[0].lines[targets[0]] == [4]


def test_a_digest_depends_on_the_values_alone_and_runs_no_code_of_theirs(tmp_path):
    suite = """
        import datetime, decimal, io, os, re, pytest, shop
        def values():
            loop = []
            loop.append(loop)
            return [
                None, True, 1, 1.5, 2j, 10**5000, "1", b"1", "0xabcdef12", "0xabcdef13", "/tmp/a",
                "/tmp/b", [1, 2], [2, 1], (1, 2), [[1], 2], {"a": 1}, {"a": 2}, loop, len, values,
                int, os, set("abcdefgh"), set("abcdefgi"), set(map(str, range(9000))), object(),
                [*range(900), 1], [*range(900), 2], range(3), range(4), re.compile("a"),
                re.compile("b"), datetime.date(2020, 1, 1), datetime.date(2020, 1, 2),
                decimal.Decimal(1), decimal.Decimal(2), io.StringIO("a"), io.StringIO("b"),
                KeyError(1), KeyError(2), shop.Touchy(1), shop.Touchy(2),
            ]
        @pytest.mark.parametrize("_", range(2))
        def test_values(_, tmp_path):
            rest = (n for n in range(2))
            for value in [*values(), rest, tmp_path / "a", tmp_path / "b", repr(object())]:
                shop.total(value)
            assert (list(rest), shop.Touchy.touched) == ([0, 1], [])
    """
    seen = []
    for seed in (0, 1):
        (folder := tmp_path / str(seed)).mkdir()
        seen += calls_of(folder, suite, conditions={"hash_seed": seed})[0].values()
    assert seen == [seen[0]] * 4
    assert len(seen[0]) == 47
