"""A workspace whose members each get a pytest of their own."""

import pytest

from support.python_runner import PythonProject


def member(name: str) -> dict[str, str]:
    return {
        f"packages/{name}/pytest.ini": f"[pytest]\npython_functions = {name}_*",
        f"packages/{name}/tests/__init__.py": f"NAME = {name!r}",
        f"packages/{name}/tests/test_it.py": f"""
            import os, tests
            def {name}_works(): assert tests.NAME == os.path.basename(os.getcwd()) == {name!r}
        """,
    }


A, B = "packages/a/tests/test_it.py::a_works", "packages/b/tests/test_it.py::b_works"
TOP = "tests/test_it.py::test_top"


@pytest.mark.parametrize(
    ("paths", "expected"),
    [([], [TOP, A, B]), (["packages"], [A, B]), (["packages/b/tests/test_it.py"], [B])],
)
def test_each_has_its_own_settings_and_its_own_tests_package(tmp_path, paths, expected):
    files = member("a") | member("b") | {"tests/test_it.py": "def test_top(): pass"}
    members = [["TEST_MEMBERS", "packages/a:packages/b:packages/gone:../outside"]]
    run = PythonProject(tmp_path, files).run(
        variables=members, paths=paths, required=expected, fail_fast=True
    )
    assert [result.id for result in run.report.results] == expected
    assert (run.status, run.report.load_errors) == (0, ())
