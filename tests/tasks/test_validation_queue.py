"""The order in which candidates are validated."""

import pytest

from support.scenario import Scenario

PROJECT = {"pyproject.toml": '[project]\nname = "rates"\nversion = "1"\n', "rates/__init__.py": ""}


def change(name, lines, passes):
    steps = "".join(f"    total += weight * {step}\n" for step in range(lines))
    expected = 2 * sum(range(lines)) if passes else -1
    return {
        f"rates/{name}.py": f"def {name}(weight):\n    total = 0\n{steps}    return total\n",
        f"tests/test_{name}.py": f"from rates.{name} import {name}\n\n"
        f"def test_{name}():\n    assert {name}(2) == {expected}\n",
    }


@pytest.fixture
def rates(tmp_path):
    """Three larger commits, which are ranked first and whose tests fail, and a small sound one."""
    rates = Scenario(tmp_path)
    rates.commit("start", "Start", PROJECT)
    for month, name in enumerate(("air", "rail", "road"), 1):
        files = change(name, 30, passes=False)
        rates.commit(name, f"Add the rate by {name}", files, date=f"2026-0{month}-02")
    gone = {f"tests/test_{name}.py": None for name in ("air", "rail", "road")}
    rates.commit("tidy", "Drop the tests that fail", gone, date="2026-04-01")
    rates.commit("sea", "Add the rate by sea", change("sea", 6, passes=True), date="2026-05-02")
    return rates


@pytest.mark.parametrize("jobs", [1, 3])
def test_commits_as_old_as_those_that_cannot_run_wait(rates, jobs):
    rates.run("--jobs", jobs, "--force", "validate", total=1)
    assert rates.task("sea").targets == {"test_sea"}
    statuses = {name: rates.disposition(name)["status"] for name in ("air", "rail", "road")}
    assert statuses == {"air": "untried", "rail": "rejected", "road": "rejected"}


def test_those_that_waited_are_tried_if_the_quotas_need_them(rates):
    rates.run(total=2, status=1)
    assert rates.disposition("air")["gate"] == "pass_after"
