"""What the test runner says of each test."""

import pytest

from support.python_runner import PythonProject, Run

SUITE = """
import sys, unittest, xml.etree.ElementTree
import pytest
import shop

@pytest.fixture
def broken():
    raise ValueError("no stock")

@pytest.fixture
def messy():
    yield
    raise ValueError("left open")

def test_passes():
    assert shop.price() == 2

def test_fails():
    shop.price()
    assert shop.price() == 3

def test_stub():
    shop.stub()

def test_exits():
    sys.exit(0)

def test_imports():
    from shop import absent

def test_names():
    shop.absent()

def test_name_in_project():
    shop.misnames()

def test_parses():
    xml.etree.ElementTree.fromstring("<")

def test_set_up(broken): pass
def test_tear_down(messy): pass
def test_unknown_fixture(nothing): pass
def test_late_fixture(request): request.getfixturevalue("broken")
def test_skips(): pytest.skip("not today")

@pytest.mark.xfail
def test_xfail(): assert False

@pytest.mark.xfail
def test_xpass(): pass

@pytest.mark.xfail(strict=True)
def test_strict_xpass(): pass

def test_unsteady_text(tmp_path):
    import tempfile
    with tempfile.TemporaryDirectory() as other:
        raise ValueError(f"{object()} {tmp_path}/a {other}/b")

class Case(unittest.TestCase):
    def test_subtests(self):
        for number in (1, 2, 3):
            with self.subTest(number=number):
                self.assertNotEqual(number, 2)

    def test_good_subtests(self):
        with self.subTest():
            self.assertTrue(True)

    @unittest.expectedFailure
    def test_surprise(self): pass

class Unready(unittest.TestCase):
    def setUp(self): raise ValueError
    def test_it(self): pass
"""
SHOP = '''
import os

def price():
    """
    >>> price()
    5
    """
    return 2

def stub():
    raise NotImplementedError

def misnames():
    return os.absent
'''


def line_of(text: str) -> int:
    return SUITE.lstrip("\n").splitlines().index(text) + 1


@pytest.fixture(scope="module")
def run(tmp_path_factory) -> Run:
    project = PythonProject(
        tmp_path_factory.mktemp("shop"), {"shop.py": SHOP, "test_shop.py": SUITE}
    )
    return project.run(options=["--doctest-modules"], required=["test_shop.py::test_passes"])


def test_each_way_to_end_has_its_outcome(run):
    assert run.outcomes == {
        "shop.price": "failed",
        "test_passes": "passed",
        "test_fails": "failed",
        "test_stub": "failed",
        "test_exits": "failed",
        "test_imports": "unbuilt",
        "test_names": "unbuilt",
        "test_name_in_project": "failed",
        "test_parses": "failed",
        "test_set_up": "errored",
        "test_tear_down": "errored",
        "test_unknown_fixture": "errored",
        "test_late_fixture": "errored",
        "test_skips": "skipped",
        "test_xfail": "skipped",
        "test_xpass": "skipped",
        "test_strict_xpass": "skipped",
        "test_unsteady_text": "failed",
        "Case::test_subtests": "failed",
        "Case::test_good_subtests": "passed",
        "Case::test_surprise": "skipped",
        "Unready::test_it": "errored",
    }


def test_a_failure_says_where_and_why(run):
    result = run.result("test_fails")
    assert (result.path, result.line) == ("test_shop.py", line_of("def test_fails():"))
    assert result.failure_line == line_of("    assert shop.price() == 3")
    assert result.message.startswith("AssertionError: assert 2 == 3")
    assert run.result("test_stub").failure_line == line_of("    shop.stub()")
    assert run.result("shop.price").failure_line == 5
    assert "expected: 5\ngot: 2" in run.result("shop.price").message


def test_a_message_has_no_address_or_temporary_path(run):
    message = run.result("test_unsteady_text").message
    assert message == "ValueError: <object object at 0x> <tmp>/a <tmp>/b"


def test_only_required_tests_decide_the_status(run):
    assert run.status == 0
    assert "shop.py:11: in stub" in run.log
    assert run.log.splitlines()[-1].startswith("PASS: 1 of 1 required")


def test_ids_are_kept_exactly(tmp_path):
    ids = ["a b", "a - b", "[x]", "a::b", "é", "É", "two\nlines"]
    project = PythonProject(
        tmp_path,
        {
            "pytest.ini": "[pytest]\n"
            "disable_test_id_escaping_and_forfeit_all_rights_to_community_support = true",
            "test_é x.py": f"""
                import pytest
                @pytest.mark.parametrize("text", {ids!r})
                def test_it(text): assert text != "É"
            """,
        },
    )
    wanted = [f"test_é x.py::test_it[{text}]" for text in ids]
    run = project.run(tests=[*reversed(wanted[1:]), "test_é x.py::gone"], required=wanted[-2:])
    assert [result.id for result in run.report.results] == wanted[1:]
    assert [result.id for result in run.report.results if result.message] == [wanted[-2]]
    assert run.status == 1


def test_fail_fast_stops_at_the_first_required_failure(tmp_path):
    suite = "def test_a(): assert 0\ndef test_b(): assert 0\ndef test_c(): pass"
    project = PythonProject(tmp_path, {"test_it.py": suite})
    run = project.run(fail_fast=True, required=["test_it.py::test_b", "test_it.py::test_c"])
    assert (run.status, list(run.outcomes)) == (1, ["test_a", "test_b"])
    assert "failed: test_it.py::test_b: AssertionError" in run.log


def test_a_crash_or_hang_costs_one_test_or_file(tmp_path):
    suite = """
        import os, signal, pytest
        def test_before(): pass
        def test_exits(): os._exit(0)
        def test_signals_parent():
            os.kill(os.getppid(), signal.SIGKILL)
            signal.pause()
        def test_ends_pytest(): pytest.exit("enough")
        def test_spins():
            while True: pass
        def test_after(): pass
    """
    files = {
        "test_a.py": "import os; os._exit(0)",
        "test_b.py": "raise SystemExit(0)",
        "test_c.py": "while True: pass",
        "test_d.py": suite,
    }
    run = PythonProject(tmp_path, files).run(test_timeout=1)
    assert run.outcomes == {
        "test_before": "passed",
        "test_exits": "crashed",
        "test_signals_parent": "crashed",
        "test_ends_pytest": "crashed",
        "test_spins": "timed_out",
        "test_after": "passed",
    }
    assert [error.path for error in run.report.load_errors] == list(files)[:3]
    assert run.report.longest_wait <= 1


def test_the_longest_wait_is_that_of_the_slowest_test_that_ended(tmp_path):
    suite = """
        import time
        def test_works():
            end = time.process_time() + 1
            while time.process_time() < end: pass
        def test_after(): pass
    """
    run = PythonProject(tmp_path, {"test_it.py": suite}).run(test_timeout=20)
    assert run.outcomes == {"test_works": "passed", "test_after": "passed"}
    assert run.report.longest_wait > 0.5


def test_a_test_that_sleeps_runs_out_of_clock_time(tmp_path):
    run = PythonProject(
        tmp_path, {"test_it.py": "import signal\ndef test_it(): signal.pause()"}
    ).run(test_timeout=1)
    assert run.outcomes == {"test_it": "timed_out"}


def test_a_test_that_prints_too_much_is_stopped_alone(tmp_path):
    suite = """
        import os, signal
        def test_loud():
            os.write(2, b"x" * 65 * 2**20)
            signal.pause()
        def test_after(): print("x" * 2**20)
    """
    run = PythonProject(tmp_path, {"test_it.py": suite}).run(test_timeout=20)
    assert run.outcomes == {"test_loud": "crashed", "test_after": "passed"}
    assert "printed more than 64 MiB" in run.report.results[0].message


def test_a_project_that_breaks_pytest_still_gets_a_report(tmp_path):
    project = PythonProject(tmp_path, {"test_it.py": "def test_it(): pass"})
    (project.packages / "pluggy.py").write_text("raise NotImplementedError('cut')")
    run = project.run(required=["test_it.py::test_it"])
    assert run.status == 1
    assert [(e.path, e.message) for e in run.report.load_errors] == [
        ("", "NotImplementedError: cut")
    ]
