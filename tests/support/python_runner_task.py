"""A small task for the Python kit to grade: `calc.double` is to be written."""

from support.python_runner import Bench, write

TESTS = {
    "tests/conftest.py": "import calc",
    "tests/test_plain.py": """
        import calc
        def test_other(): pass
        def test_target(): assert calc.double(2) == 4
    """,
    "tests/test_close.py": """
        import pytest
        import calc
        def test_target():
            answer = calc.double(2)
            assert answer == pytest.approx(4)
    """,
    "tests/test_case.py": """
        import unittest
        import calc
        class Case(unittest.TestCase):
            def test_target(self):
                with self.subTest():
                    answer = calc.double(2)
                    self.assertEqual(answer, 4)
    """,
}
PLAIN = "tests/test_plain.py::test_target"
CLOSE = "tests/test_close.py::test_target"
CASE = "tests/test_case.py::Case::test_target"
RESTORE = {"folders": ["tests"], "names": ["conftest.py", "pytest.ini"]}


def bench_with(tmp_path, solution, tests=TESTS):
    bench = Bench(tmp_path, {**tests, **solution})
    write(bench.verifier / "files", tests)
    return bench


def grade(bench, target, **changes):
    request = {"required": [target], "targets": [target], "paths": [target.split("::")[0]]}
    return bench.run(**{**request, "restore": RESTORE, "allowed_alterations": [], **changes})
