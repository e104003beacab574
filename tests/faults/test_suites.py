"""Suites that plain pytest finds only by name, or lists in the file system's order."""

import pytest

from support.scenario import Scenario

SUITE = """
    import os
    import unittest

    import pytest
    from sums import total

    CASES = os.path.join(os.path.dirname(__file__), "test", "cases")

    @pytest.mark.parametrize("name", os.listdir(CASES), ids=range(20))
    def test_listed(name, request):
        assert request.node.name == f"test_listed[{int(name)}]"

    def test_walked():
        names = next(os.walk(CASES))[2]
        assert names == sorted(names)

    class Totals(unittest.TestCase):
        def test_total(self):
            self.assertEqual(total([2, 3, 4]), 9)
            self.assertEqual(total([]), 0)
"""
SUMS = """
    def total(numbers):
        found = 0
        for number in numbers:
            found += number
        return found
"""


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    scenario = Scenario(tmp_path_factory.mktemp("suites"))
    cases = {f"test/cases/{number:02}": "" for number in range(20)}
    scenario.commit("start", "Add sums", {"sums.py": SUMS, "tests.py": SUITE, **cases})
    return scenario.run(mine={"sources": ["excision"]}).task("total")


def test_a_unittest_file_with_an_old_fashioned_name_is_run(task):
    assert task.own_targets == {"tests.py::Totals::test_total"}


def test_folders_are_listed_in_one_order_in_every_run(task):
    assert task.kept == {"test_walked", *(f"test_listed[{number}]" for number in range(20))}
