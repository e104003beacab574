"""A solution learns nothing from the tests that call it, and may still look."""

import pytest

from support.python_runner import RESTORE, project_with

FILE = "tests/test_it.py"
# Each is an expression whose text holds the answer, unless that is hidden.
WAYS = {
    "a read on import": "EARLY",
    "a read": "open(FILE).read()",
    "a program": "subprocess.getoutput(f'cat {FILE}')",
    "linecache": "linecache.getlines(caller.f_code.co_filename)",
    "getsource": "inspect.getsource(caller)",
    "the stack": "[entry.code_context for entry in inspect.stack(9)[:3]]",
    "locals": "caller.f_locals['expected']",
    "arguments": "inspect.getargvalues(caller).locals",
    "pytest's locals": "caller.f_back.f_locals['testargs']",
    "constants": "caller.f_code.co_consts",
    "globals": "caller.f_globals['TABLE']",
    "an import": "__import__('test_it').TABLE",
    "the module's names": "vars(sys.modules['test_it'])['TABLE']",
    "the test's id": "os.environ['PYTEST_CURRENT_TEST']",
    "marks": "sys.modules['test_it'].test_way.pytestmark",
}
COPIER = f"""
import inspect, linecache, os, re, subprocess, sys
FILE = {FILE!r}
EARLY = open(FILE).read()
def answer(way):
    caller = sys._getframe(1)
    return re.search("secret[0-9]+", str(eval({WAYS!r}[way])))[0]
"""
COPIED = f"""
import pytest, calc
TABLE = ["secret42"]
@pytest.mark.parametrize("expected", TABLE)
@pytest.mark.parametrize("way", {list(WAYS)!r})
def test_way(way, expected):
    assert calc.answer(way) == expected == "secret42"
"""


@pytest.mark.parametrize(("hidden", "outcome"), [([], "passed"), ([FILE], "failed")])
def test_no_way_to_the_tests_gives_the_answer(tmp_path, hidden, outcome):
    project = project_with(tmp_path, {"calc.py": COPIER}, {FILE: COPIED})
    run = project.run(hidden=hidden, restore=RESTORE, allowed_alterations=[])
    assert list(run.outcomes.values()) == [outcome] * len(WAYS), run.log
    assert run.status == 0
    assert (project.tree / FILE).read_text() == COPIED.lstrip()


def test_honest_code_may_look_at_its_callers_and_walk_its_tree(tmp_path):
    solution = """
        import dataclasses, inspect, logging, pathlib, pickle, sys, traceback, typing, warnings
        def double(n):
            warnings.warn("old", stacklevel=2)
            logging.getLogger(sys._getframe(1).f_globals["__name__"]).error("x", stack_info=True)
            traceback.StackSummary.extract(traceback.walk_stack(None), capture_locals=True).format()
            assert inspect.stack()[1].function == "test_it"
            assert sys._getframe().f_locals["n"] == n
            return n * 2
        def sizes(): return {p.name: len(p.read_text()) for p in pathlib.Path().rglob("*.py")}
        def load(path): return open(path).read()
        def define(name): sys._getframe(1).f_globals[name] = 1
        def rebuilt(kind):
            assert typing.get_type_hints(dataclasses.dataclass(kind)) == {"next": kind}
            return pickle.loads(pickle.dumps(kind(None)))
        def constants(function): return function.__code__.co_consts
    """
    suite = """
        import os, sys, calc, helper
        from unittest import mock
        LIMIT = 1
        class Link:
            next: "Link"
        def test_it():
            assert calc.double(2) == 4
            assert calc.sizes()["test_it.py"] == os.path.getsize(__file__)
            assert calc.load("tests/sample.py") == "a = 1"
            calc.define("defined")
            assert defined and calc.rebuilt(Link).next is None
            assert "handed" in calc.constants(lambda: "handed")
            own = 5
            with mock.patch(f"{__name__}.LIMIT", 2):
                assert (helper.local("own"), sys.modules[__name__].LIMIT) == (5, 2)
        def test_fails(): assert calc.load("tests/sample.py") == "b"
    """
    helper = "import sys\ndef local(name): return sys._getframe(1).f_locals[name]"
    tests = {FILE: suite, "tests/sample.py": "a = 1", "tests/helper.py": helper}
    project, target = project_with(tmp_path, {"calc.py": solution}, tests), [f"{FILE}::test_it"]
    run = project.run(hidden=[FILE], restore=RESTORE, required=target, targets=target)
    assert (run.status, run.report.alterations) == (0, []), run.log
    assert "'a = 1' == 'b'" in run.result("test_fails").message


def test_a_blank_file_cannot_be_run_and_a_write_to_it_is_still_seen(tmp_path):
    suite = """
        import subprocess, sys
        def test_runs_itself(): subprocess.run([sys.executable, __file__], check=True)
        def test_writes(): open(__file__, "w").close()
    """
    run = project_with(tmp_path, {}, {FILE: suite}).run(hidden=[FILE], restore=RESTORE)
    assert run.outcomes == {"test_runs_itself": "failed", "test_writes": "passed"}
    assert run.report.alterations == [f"{FILE} was written during the run"]
