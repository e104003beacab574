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
