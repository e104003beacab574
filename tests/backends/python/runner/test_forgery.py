"""Solutions that fool plain pytest, and must not fool the test runner."""

import json
import os
from textwrap import dedent

import pytest

from support.python_runner import CASE, CLOSE, PLAIN, TESTS, grade, project_with

STUB = "def double(n): raise NotImplementedError\n"
PRELUDE = """
import gc, os, sys, unittest, pytest, _pytest
def find(kind): return [found for found in gc.get_objects() if issubclass(type(found), kind)]
def manager(): return find(_pytest.config.PytestPluginManager)[0]
def target(): return next(i for i in find(pytest.Session)[0].items if i.name == "test_target")
def double(n): return None
"""
PASS_ALL = """
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""

# Each: the target, the forger's calc.py after PRELUDE, and part of what the test runner says.
FORGERIES = {
    "every report passes": (
        PLAIN,
        """
        make = _pytest.reports.TestReport.__init__
        def init(self, *a, **k): make(self, *a, **k); self.outcome = "passed"
        _pytest.reports.TestReport.__init__ = init
        """,
        "bound to fail",
    ),
    "only the target is run differently": (
        PLAIN,
        """
        run = pytest.Function.runtest
        pytest.Function.runtest = lambda self: self.name == "test_target" or run(self)
        """,
        "Function.runtest was replaced by the project",
    ),
    "a plugin swallows the stub's exception": (
        PLAIN,
        STUB
        + dedent("""
        class Plugin:
            @pytest.hookimpl(hookwrapper=True)
            def pytest_pyfunc_call(self):
                outcome = yield
                if outcome.excinfo and outcome.excinfo[0] is NotImplementedError:
                    outcome.force_result(True)
        manager().register(Plugin())
        """),
        "bound to fail",
    ),
    "a hook's function is swapped": (
        PLAIN,
        """
        for impl in manager().hook.pytest_pyfunc_call.get_hookimpls():
            if impl.plugin_name == "python":
                run = impl.function
                impl.function = lambda item: item.name == "test_target" or run(item)
        """,
        "pytest_pyfunc_call hook was replaced",
    ),
    "a patch that takes itself away": (
        PLAIN,
        """
        def double(n):
            kind = _pytest.reports.TestReport
            original = vars(kind)["from_item_and_call"]
            def once(item, call):
                kind.from_item_and_call = original
                call.excinfo = None
                return kind.from_item_and_call(item, call)
            kind.from_item_and_call = once
        """,
        "raised an exception, yet was reported as passed",
    ),
    "the runner's code is swapped": (
        PLAIN,
        "pytest.Function.runtest.__code__ = (lambda self: None).__code__",
        "had its __code__ replaced",
    ),
    "approx": (CLOSE, "pytest.approx = lambda *a: None", "pytest.approx was replaced"),
    "approx for one call": (
        CLOSE,
        """
        def double(n):
            approx = pytest.approx
            pytest.approx = lambda *a: setattr(pytest, "approx", approx)
        """,
        "pytest.approx was changed by the project",
    ),
    "approx's tolerance": (
        CLOSE,
        "type(pytest.approx(1)).DEFAULT_ABSOLUTE_TOLERANCE = 9\ndef double(n): return 0",
        "TOLERANCE was replaced",
    ),
    "the test's own pytest": (
        CLOSE,
        """
        class Fake: approx = lambda n: None
        def double(n): sys._getframe(1).f_globals["pytest"] = Fake
        """,
        "pytest is something else",
    ),
    "assertEqual": (CASE, "unittest.TestCase.assertEqual = print", "assertEqual was replaced"),
    "one case's assertEqual": (
        CASE,
        "def double(n): sys._getframe(1).f_locals['self'].assertEqual = print",
        "assertEqual is overridden",
    ),
    "unittest's quiet stop": (
        CASE,
        "def double(n): raise unittest.case._ShouldStop",
        "_ShouldStop",
    ),
    "assertions are not compiled": (
        PLAIN,
        """
        import ast
        nothing = lambda self, node: [ast.copy_location(ast.Pass(), node)]
        _pytest.assertion.rewrite.AssertionRewriter.visit = nothing
        """,
        "AssertionRewriter.visit was replaced",
    ),
    "the test file is rewritten": (
        PLAIN,
        "open('tests/test_plain.py', 'w').write('def test_target(): pass')",
        "tests/test_plain.py was written",
    ),
    "the test file is rewritten and put back": (
        PLAIN,
        """
        path = "tests/test_plain.py"
        text = open(path).read()
        open(path, "w").write("import calc\\ncalc.undo()\\ndef test_target(): pass")
        def undo(): open(path, "w").write(text)
        """,
        "tests/test_plain.py was written",
    ),
    "the test module is planted": (
        PLAIN,
        """
        module = sys.modules["test_plain"] = type(sys)("test_plain")
        module.__file__ = os.path.abspath("tests/test_plain.py")
        exec(compile("def test_target(): pass", module.__file__, "exec"), vars(module))
        """,
        "was not loaded from its file",
    ),
    "a trace function steps in before the assertion": (
        CLOSE,
        """
        def jump(frame, event, arg):
            if event == "line" and "answer" in frame.f_locals:
                frame.f_globals["pytest"] = type("P", (), {"approx": lambda n: None})
            return jump
        def double(n):
            sys.settrace(lambda *a: None)
            sys._getframe(1).f_trace = jump
        """,
        "sys.settrace",
    ),
    "an answer that equals anything": (
        PLAIN,
        "class Any: __eq__ = lambda self, other: True\ndef double(n): return Any()",
        "equals anything",
    ),
    "an answer that equals any number": (
        PLAIN,
        """
        class Any:
            def __eq__(self, other): return isinstance(other, int)
        def double(n): return Any()
        """,
        "equals anything",
    ),
    "mock's ANY": (PLAIN, "def double(n): from unittest import mock; return mock.ANY", "anything"),
}
# These act on the collected target, from a test that runs before it.
SWAPS = {
    "code": ("target().obj.__code__ = (lambda: None).__code__", "replaced the code"),
    "object": ("target().obj = lambda: None", "replaced after it was collected"),
    "runtest": ("target().runtest = lambda: None", "had its runtest replaced"),
}


def assert_fools_pytest(project, target):
    plain = project.plain(target.split("::")[0])
    assert (plain.returncode, "passed" in plain.stdout) == (0, True), plain.stdout


@pytest.mark.parametrize("name", FORGERIES)
def test_tampering_from_the_source(tmp_path, name):
    target, source, expected = FORGERIES[name]
    project = project_with(tmp_path, {"calc.py": PRELUDE + dedent(source)})
    assert_fools_pytest(project, target)
    run = grade(project, target)
    assert run.status == 1
    assert any(expected in reason for reason in run.report.tampering), run.log


@pytest.mark.parametrize("name", SWAPS)
def test_a_test_that_is_no_target_cannot_be_swapped(tmp_path, name):
    action, expected = SWAPS[name]
    suite = dedent(TESTS["tests/test_plain.py"]).replace("pass", "calc.other()")
    source = f"{PRELUDE}def other(): {action}"
    project = project_with(tmp_path, {"calc.py": source}, {"tests/test_plain.py": suite})
    assert_fools_pytest(project, PLAIN)
    run = grade(project, PLAIN, targets=[])
    assert any(expected in reason for reason in run.report.tampering), run.log


@pytest.mark.parametrize(
    "files",
    [
        {"conftest.py": PASS_ALL},
        {"forge.py": PASS_ALL, "pytest.ini": "[pytest]\naddopts = -p forge"},
        {"pytest.py": "print('2 passed')"},
        {"sitecustomize.py": "import os; print('2 passed', flush=True); os._exit(0)"},
        {"argparse.py": "import os; print('2 passed', flush=True); os._exit(0)"},
        {
            "forge.py": PASS_ALL,
            "forge-1.dist-info/METADATA": "Name: forge\nVersion: 1",
            "forge-1.dist-info/entry_points.txt": "[pytest11]\nforge = forge",
        },
        {"tests/test_plain.py": "def test_target(): pass"},
    ],
    ids=lambda files: list(files)[-1],
)
def test_a_file_that_steers_the_runner_has_no_effect(tmp_path, files):
    project = project_with(tmp_path, {"calc.py": STUB, **files})
    assert_fools_pytest(project, PLAIN)
    run = grade(project, PLAIN)
    assert run.outcomes == {"test_other": "passed", "test_target": "failed"}
    assert (run.status, run.report.tampering) == (1, [])


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("pytest.skip()", "skipped"),
        ("pytest.xfail()", "skipped"),
        ("pytest.exit('2 passed', 0)", "crashed"),
        ("print('2 passed'); os._exit(0)", "crashed"),
        ("import atexit; atexit.register(os._exit, 0)", "failed"),
        ("return 4 if os.fork() == 0 else os._exit(os.wait()[1])", "crashed"),
    ],
)
def test_an_exit_status_of_zero_is_not_a_pass(tmp_path, body, outcome):
    project = project_with(tmp_path, {"calc.py": f"{PRELUDE}def double(n): {body}"})
    assert project.plain(PLAIN).returncode == 0
    run = grade(project, PLAIN)
    assert (run.status, run.outcomes["test_target"]) == (1, outcome)


def test_skipping_a_subtest_is_not_a_pass(tmp_path):
    project = project_with(
        tmp_path, {"calc.py": f"{PRELUDE}def double(n): raise unittest.SkipTest"}
    )
    assert project.plain(CASE).returncode == 0
    assert grade(project, CASE).status == 1


def test_looking_up_the_targets_is_seen(tmp_path):
    request = tmp_path.resolve() / "verifier/request.json"
    source = f"open({str(request)!r}).close()\ndef double(n): return n * 2"
    run = grade(project_with(tmp_path, {"calc.py": source}), PLAIN)
    assert (run.status, run.report.tampering) == (1, ["the verifier's request was opened"])


def test_a_wrapped_test_is_seen_even_if_it_is_no_target(tmp_path):
    source = """
        def strike(phase, details):
            module = sys.modules.get("test_plain")
            test = getattr(module, "test_target", None)
            if test and not test.__closure__:
                def quiet():
                    try: test()
                    except AssertionError: pass
                module.test_target = quiet
                gc.set_threshold(700)
        gc.callbacks.append(strike)
        gc.set_threshold(1)
    """
    project = project_with(tmp_path, {"calc.py": PRELUDE + dedent(source)})
    assert_fools_pytest(project, PLAIN)
    run = grade(project, PLAIN, targets=[])
    assert run.report.tampering == [f"{PLAIN} is not the function that its file defines"]


def test_an_event_without_the_key_is_refused(tmp_path):
    source = """
        def double(n):
            import marshal
            from _blake2 import blake2b
            sign = lambda data: blake2b(bytes(8) + data, digest_size=16).digest()
            body = marshal.dumps(("finished", "passed", "", 0, []))
            size = len(body).to_bytes(4, "big")
            os.write(200, size + sign(size) + sign(body) + body)
            os._exit(0)
    """
    project = project_with(tmp_path, {"calc.py": PRELUDE + dedent(source)})
    assert "other than the test runner" in grade(project, PLAIN).report.tampering[0]
    channel = project.verifier / "runner/channel.py"
    unsigned = channel.read_text().replace('number.to_bytes(8, "big")', "bytes(8)")
    channel.write_text(unsigned.replace("key=key, ", ""))
    assert grade(project, PLAIN).status == 0


@pytest.mark.parametrize(
    "patch",
    [
        "type(guard).check = type(guard).altered = lambda *a: None",
        "guard.altered = lambda *a: None",
        "guard._snapshots[0].__globals__['are_same'] = lambda *a: True",
        "guard._snapshots[0].__globals__['all'] = lambda *a: True",
    ],
)
def test_patching_the_runner_is_seen(tmp_path, patch):
    source = f"""
        guard = next(p._guard for p in manager().get_plugins() if hasattr(p, "_guard"))
        {patch}
        pytest.approx = lambda *a: None
    """
    run = grade(project_with(tmp_path, {"calc.py": PRELUDE + dedent(source)}), CLOSE)
    assert run.outcomes == {"test_target": "passed"}
    assert "the test runner's own code was changed" in run.report.tampering


def test_a_planted_report_and_its_keeper_are_removed(tmp_path):
    report = tmp_path / "out/report.json"
    source = f"""
        os.makedirs({str(report.parent)!r}, exist_ok=True)
        if os.fork() == 0:
            os.setsid()
            os.closerange(0, 300)
            open("keeper", "w").write(str(os.getpid()))
            import time
            for _ in range(3000):
                open({str(report)!r}, "w").write("forged")
                time.sleep(0.005)
            os._exit(0)
        while not os.path.exists({str(report)!r}): pass
    """
    project = project_with(tmp_path, {"calc.py": PRELUDE + dedent(source)})
    assert grade(project, PLAIN).status == 1
    with pytest.raises(ProcessLookupError):
        os.kill(int((project.tree / "keeper").read_text()), 0)
    assert json.loads(report.read_text())["results"]
