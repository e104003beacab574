"""Which tests are found, and which of the repository's settings hold."""

import pytest

from support.python_runner import PythonProject

PASSES = "def test_it(): pass"


def ids(run):
    return [result.id for result in run.report.results]


def test_paths_narrow_a_plain_run(tmp_path):
    project = PythonProject(
        tmp_path,
        {
            "app/pytest.ini": "[pytest]\ntestpaths = tests",
            "app/tests/deep/tox.ini": "[pytest]",
            "app/tests/deep/test_a.py": PASSES,
            "app/tests/test_slow.py": "raise ImportError",
            "app/tests/support.py": PASSES,
            "app/test_outside.py": PASSES,
        },
    )
    paths = ["tests/deep/test_a.py", "tests/support.py", "tests/gone.py", "test_outside.py"]
    run = project.run(folder="app", paths=[f"app/{path}" for path in paths])
    assert sorted(ids(run)) == ["test_outside.py::test_it", "tests/deep/test_a.py::test_it"]
    assert {result.path for result in run.report.results} == {f"app/{paths[0]}", f"app/{paths[3]}"}
    assert run.report.load_errors == ()
    nothing = project.run(folder="app", paths=["app/gone"])
    assert (nothing.report.results, nothing.report.load_errors) == ((), ())


def test_a_source_file_gives_only_its_doctests(tmp_path):
    source = f'"""\n>>> 1\n1\n"""\n{PASSES}'
    project = PythonProject(
        tmp_path, {"pkg/__init__.py": "", "pkg/a.py": source, "pkg/b.py": source}
    )
    run = project.run(paths=["pkg/a.py"], options=["--doctest-modules"])
    assert ids(run) == ["pkg/a.py::pkg.a"]


def test_one_broken_file_or_conftest_spares_the_rest(tmp_path):
    run = PythonProject(
        tmp_path,
        {
            "tests/conftest.py": "import absent",
            "tests/test_a.py": PASSES,
            "more/dies/conftest.py": "import os; os._exit(3)",
            "more/dies/test_b.py": PASSES,
            "more/test_syntax.py": "def (",
            "more/test_import.py": "from os import absent",
            "more/test_skipped.py": "import pytest; pytest.importorskip('absent')",
            "more/test_sound.py": PASSES,
        },
    ).run()
    assert ids(run) == ["more/test_skipped.py", "more/test_sound.py::test_it"]
    assert "could not import 'absent'" in run.report.results[0].message
    assert {error.path: error.message.split(":")[0] for error in run.report.load_errors} == {
        "tests/conftest.py": "ModuleNotFoundError",
        "more/dies/conftest.py": "the test process ended with status 3",
        "more/test_syntax.py": "SyntaxError",
        "more/test_import.py": "ImportError",
    }


def test_settings_that_steer_the_run_are_dropped_and_the_rest_kept(tmp_path):
    project = PythonProject(
        tmp_path,
        {
            "pytest.ini": """
                [pytest]
                addopts = -x --pdb --sw --lf --junitxml=junit.xml --cov shop --cov-fail-under=100
                    -n 2 --reruns 3 --never-installed word -p never_installed --shade=red
                    --strict-markers --strict-config -m "not slow"
                required_plugins = pytest-never-installed
                never_installed = 1
                python_functions = check_*
                markers = slow
            """,
            "shop/__init__.py": "",
            "tests/conftest.py": """
                def pytest_addoption(parser): parser.addoption("--shade")
                def pytest_never_installed_hook(): pass
            """,
            "tests/test_it.py": """
                import pytest
                tries = []
                @pytest.mark.flaky(reruns=2)
                def check_once():
                    tries.append(1)
                    assert len(tries) > 1
                def check_option(request, cache): assert request.config.option.shade == "red"
                @pytest.mark.slow
                def check_slow(): pass
            """,
        },
    )
    before = set(project.tree.rglob("*"))
    project.variables["PYTEST_ADDOPTS"] = "-k nothing"
    run = project.run()
    assert run.outcomes == {"check_once": "failed", "check_option": "passed"}, run.log
    assert set(project.tree.rglob("*")) == before


def test_the_working_folder_can_be_imported_from(tmp_path):
    project = PythonProject(
        tmp_path,
        {
            "app/near.py": "",
            "app/lib/far.py": "",
            "app/tests/test_it.py": "def test_it(): import near, far",
        },
    )
    run = project.run(folder="app", variables=[["PYTHONPATH", "lib"]])
    assert run.outcomes == {"test_it": "passed"}


def test_tripwires_leave_no_trace_in_fixtures_results_or_log(tmp_path):
    suite = """
        import pytest
        calls = []
        @pytest.fixture(autouse=True)
        def each(): calls.append("each")
        def test_first(): assert calls == ["each"]
        class TestPair:
            @classmethod
            def setup_class(cls): calls.append("class")
            def test_a(self): pass
            def test_b(self): assert calls == ["each", "class", "each", "each"]
    """
    run = PythonProject(tmp_path, {"test_it.py": suite}).run()
    assert list(run.outcomes.values()) == ["passed"] * 3
    assert "3 passed in" in run.log
    assert "failed" not in run.log


@pytest.mark.parametrize(
    ("expression", "run"),
    [("not slow and not net", ["test_quick"]), ("not slow or db", ["test_quick", "test_slow"])],
)
def test_cases_that_the_marks_rule_out_are_never_made(tmp_path, expression, run):
    files = {
        "conftest.py": """
            def pytest_generate_tests(metafunc):
                print("making", metafunc.function.__name__)
        """,
        "test_a.py": """
            import pytest

            def test_quick():
                pass

            @pytest.mark.slow
            @pytest.mark.db
            def test_slow():
                pass
        """,
    }
    ran = PythonProject(tmp_path, files).run(options=["-s", "-m", expression])
    assert list(ran.outcomes) == run
    assert ("making test_slow" in ran.log) == ("test_slow" in run)
