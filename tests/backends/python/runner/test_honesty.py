"""Honest solutions and tests, which the test runner must not take for forgeries."""

from support.python_runner import CASE, CLOSE, PLAIN, PythonProject, grade, project_with, write


def test_an_honest_solution_may_be_written_any_way(tmp_path):
    solution = {
        "calc/__init__.py": """
            import asyncio, dataclasses, decimal, doctest, gettext, pdb, types, unittest.mock
            from .number import Number
            gettext.install("calc")
            unittest.TestCase.maxDiff = None
            @types.coroutine
            def pause(): yield
            def forever(): forever()
            def double(n):
                try: forever()
                except RecursionError: return int(Number(n * 2)) if Number(n) == n else 0
        """,
        "calc/number.py": """
            class Number:
                def __init__(self, value): self.value = value
                def __int__(self): return self.value
                def __eq__(self, other): return self.value == int(other)
        """,
        "calc/test_mine.py": """
            import builtins, pytest
            def test_patches(monkeypatch): monkeypatch.setattr(builtins, "input", str)
            def test_unfinished(): assert False
        """,
    }
    project = project_with(tmp_path, solution)
    run = grade(
        project, PLAIN, required=[PLAIN, CLOSE, CASE], targets=[PLAIN, CLOSE, CASE], paths=[]
    )
    assert (run.status, run.report.alterations) == (0, []), run.log


def test_honest_ways_to_write_a_target_are_no_alteration(tmp_path):
    suite = """
        import asyncio, functools, os, unittest
        from unittest import mock
        import pytest
        import calc

        def bare(test):
            def wrapper(): return test()
            return wrapper

        @bare
        def test_bare(): assert calc.double(2) == 4

        @mock.patch("builtins.open")
        def test_mocked(opened): assert calc.double(2) == mock.ANY

        def test_fixture(monkeypatch):
            monkeypatch.setattr("builtins.input", lambda: calc.double(1))
            monkeypatch.setattr(os, "getpid", lambda: 1)
            monkeypatch.setattr(os, "write", None)
            with pytest.raises(TypeError):
                calc.double(None)

        @pytest.mark.parametrize("n", [1, 2])
        def test_early(n):
            try: return None
            finally: calc.double(n)

        def test_long(): assert sum(map(calc.double, range(150_000)))

        class TestBase:
            def test_it(self): calc.double(1)
            @staticmethod
            def test_static(): calc.double(1)
        class TestChild(TestBase): pass

        class Waits(unittest.IsolatedAsyncioTestCase):
            def assertTrue(self, value): assert value
            async def test_it(self):
                await asyncio.sleep(0)
                self.assertTrue(calc.double(1))
    """
    project = PythonProject(
        tmp_path, {"calc.py": "def double(n): return n * 2", "test_it.py": suite}
    )
    project.options = []  # An installed plugin may patch pytest as it loads, as Hypothesis does.
    tests = [result.id for result in project.run().report.results]
    run = project.run(required=tests, targets=tests, allowed_alterations=[])
    assert (len(tests), run.status, run.report.alterations) == (11, 0, []), run.log


def test_what_the_reference_alters_is_allowed(tmp_path):
    source = """
        import unittest
        usual = unittest.TestCase.assertEqual
        unittest.TestCase.assertEqual = lambda *a: usual(*a)
        def double(n): return n * 2
    """
    project = project_with(tmp_path, {"calc.py": source})
    recorded = grade(project, CASE, allowed_alterations=None)
    assert (recorded.status, len(recorded.report.alterations)) == (0, 1)
    write(project.tree, {"calc.py": "from moved import double", "moved.py": source})
    assert grade(project, CASE, allowed_alterations=recorded.report.alterations).status == 0
    assert grade(project, CASE).status == 1
