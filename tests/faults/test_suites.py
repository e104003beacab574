"""Suites that plain pytest finds only by name, lists in any order, or names anew in each run."""

import json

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


def test_a_row_that_is_named_by_the_clock_does_not_cost_the_task(tmp_path):
    scenario = Scenario(tmp_path)
    table = """
        import time
        import pytest
        from fees import fee

        @pytest.mark.parametrize("price", [0, time.time_ns()])
        def test_positive(price): assert fee(price) > 0
    """
    fees = "def fee(price):\n    return {}\n"
    scenario.commit("start", "Add fees", {"fees.py": fees.format(5), "test_fees.py": table})
    more = "".join(f"        def test_{n}(): assert fee({n}00) == {n + 7}\n" for n in (1, 2, 3))
    fix = {"fees.py": fees.format("7 + price // 100"), "test_fees.py": table.rstrip(" ") + more}
    scenario.commit("fix", "Charge by the price", fix)
    task = scenario.run().task("fix")
    assert (task.targets, task.kept) == ({"test_1", "test_2", "test_3"}, set())
    baseline = json.loads(
        (scenario.repo.root / ".stress_stack/container/baseline.json").read_text()
    )
    assert (baseline["tests"]["passed"], baseline["tests"]["failed"]) == (4, 1)
