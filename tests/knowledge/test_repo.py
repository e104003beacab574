"""Hygiene, testgen and the copy of the repository, through the real command line."""

import json
import shutil
import subprocess
import sys

import pytest

from support.product import cli
from support.repos import Repo

PROJECT = '[project]\nname = "shop"\nversion = "1.0"\nrequires-python = ">=3.9"\n'
PRICES = '''
    import os
    import datetime


    def shipping(weight: int, express: bool = False) -> int:
        """What a parcel costs to send."""
        if weight < 0:
            raise ValueError('a weight is never negative')
        cost = 5
        if weight > 20:
            cost += weight * 2
        if express:
            cost *= 3
        return cost


    def initials(name):
        """
        >>> initials('ada lovelace')
        'A.L'
        """
        return '.'.join(word[0].upper() for word in name.split(' '))


    def next_year():
        return datetime.date.today().year + 1


    def save(name: str):
        with open(name, 'w') as file:
            return file.write('saved') + 1


    def unknown():
        return undefined_name
'''
FILES = {
    "pyproject.toml": PROJECT,
    "shop/__init__.py": "from shop.prices import shipping\n",
    "shop/prices.py": PRICES,
    "shop/banner.py": "import sys\nBANNER='shop'\n",
    "tests/test_prices.py": """
        from shop import shipping

        def test_shipping():
            assert shipping(1)==5
            assert shipping(30, express=True)>100
    """,
    "tests/test_banner.py": """
        from pathlib import Path

        def test_release_script_can_find_the_banner():
            assert "BANNER='shop'" in Path("shop/banner.py").read_text()
    """,
}
SPEC = (
    "version: 1\nquotas:\n  total: 1\nstages:\n  validate:\n    min_strength: 0\n    mutants: 1\n"
)


def repository(folder, files):
    repo = Repo(folder)
    repo.commit("Start", files)
    return repo.root


def report(root, name):
    return json.loads((root / ".stress_stack" / name).read_text())


def python(*arguments, cwd):
    command = [sys.executable, "-B", "-m", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    root = repository(tmp_path_factory.mktemp("shop"), FILES | {"stress.yaml": SPEC})
    cli("apply", cwd=root)
    return root


def test_the_copy_is_lint_clean_and_ruff_does_look_at_it(shop, tmp_path):
    copy = shop / "output/repo"

    assert python("ruff", "check", "--no-cache", cwd=copy).returncode == 0
    assert python("ruff", "format", "--no-cache", "--check", cwd=copy).returncode == 0
    assert "shop/prices.py" in python("ruff", "check", "--show-files", cwd=copy).stdout


def test_findings_are_either_fixed_or_suppressed(shop):
    found = report(shop, "hygiene/report.json")
    fixed, suppressed = (
        {(f["path"], f["rule"]) for f in found[k]} for k in ("fixed", "suppressed")
    )

    assert ("shop/prices.py", "F401") in fixed - suppressed
    assert {("shop/prices.py", "F821"), ("shop/__init__.py", "F401")} <= suppressed - fixed
    assert found["remaining"] == []
    assert "| F821 | 0 | 1 | 0 |" in (shop / "output/repo/HYGIENE.md").read_text()


def test_only_the_change_that_broke_a_test_is_reverted(shop):
    test = "tests/test_banner.py::test_release_script_can_find_the_banner"

    assert report(shop, "hygiene/report.json")["reverted"] == [
        {"path": "shop/banner.py", "undone": "formatting", "tests": [test]}
    ]
    assert (shop / "output/repo/shop/banner.py").read_text().strip() == "BANNER='shop'"
    assert '"a weight is never negative"' in (shop / "output/repo/shop/prices.py").read_text()


def test_tasks_keep_the_repository_s_own_text(shop):
    (solution,) = shop.glob("output/tasks/*/solution")

    assert (solution / "shop/prices.py").read_text() == (shop / "shop/prices.py").read_text()
    assert not list(solution.rglob("*generated*"))


def test_each_generated_test_kills_a_mutant_that_the_suite_misses(shop, tmp_path):
    found = report(shop, "knowledge/testgen.json")
    copy = shutil.copytree(shop, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "output"))
    shutil.copy(shop / "output/repo/tests/test_prices_generated.py", copy / "tests")
    source = (copy / "shop/prices.py").read_text()

    assert found["killed_after"] > found["killed_before"]
    assert python("pytest", cwd=copy).returncode == 0
    for test in found["tests"]:
        mutant = test["confirmed"]
        mutated = source[: mutant["start"]] + mutant["replacement"] + source[mutant["end"] :]
        (copy / "shop/prices.py").write_text(mutated)
        lines = python("pytest", "-q", "--tb=no", cwd=copy).stdout.splitlines()
        failed = [line.split()[1] for line in lines if line.startswith("FAILED")]
        assert test["id"] in failed
        assert all("generated" in name for name in failed)


def test_no_generated_test_reads_the_clock_or_writes_a_file(shop):
    found = report(shop, "knowledge/testgen.json")
    text = (shop / "output/repo/tests/test_prices_generated.py").read_text()

    assert {test["symbol"].partition("::")[2] for test in found["tests"]} == {
        "shipping",
        "initials",
    }
    assert [test["name"].startswith("test_next_year") for test in found["dropped"]] == [True]
    assert text.startswith('"""Generated by stress-stack.')
    assert "from shop import shipping" in text


def test_the_image_requires_the_generated_tests_too(shop):
    request = json.loads((shop / "output/repo/.environment/verifier/request.json").read_text())
    generated = {test["id"] for test in report(shop, "knowledge/testgen.json")["tests"]}

    assert generated < set(request["required"])


def test_turning_both_off_reruns_no_task_step(shop, tmp_path):
    root = shutil.copytree(shop, tmp_path / shop.name, ignore=shutil.ignore_patterns("output"))
    cli("run", ".", "--skip", "hygiene,testgen", cwd=root)
    steps = {step["id"]: step["status"] for step in report(root, "pipeline_run.json")["steps"]}

    assert steps["validate"] == "cached"
    assert not {"hygiene", "testgen"} & steps.keys()
    assert (root / "output/repo/shop/prices.py").read_text() == (
        root / "shop/prices.py"
    ).read_text()
    assert not list((root / "output/repo").rglob("*generated.py"))


def test_settings_that_ruff_refuses_cost_only_the_hygiene(tmp_path):
    root = repository(tmp_path, FILES | {"ruff.toml": 'required-version = "==0.0.1"\n'})
    ran = cli("hygiene", cwd=root)

    assert "is not linted: ruff refused the repository" in ran.out + ran.err


def test_a_unittest_suite_gets_unittest_tests_in_its_own_habits(tmp_path):
    files = {
        "pyproject.toml": PROJECT,
        "shop/__init__.py": """
            class Basket:
                def __init__(self, owner):
                    self.owner = owner
                    self.total = 0

                def add(self, price):
                    self.total += price

                def refund(self, price):
                    self.total -= price
        """,
        "checks/basket_test.py": """
            import unittest

            import shop as sh

            class BasketTest(unittest.TestCase):
                def test_it_runs(self):
                    basket = sh.Basket("Ada")
                    basket.add(40)
                    self.assertIsNone(basket.refund(15))
        """,
    }
    root = repository(tmp_path, files)
    cli("testgen", cwd=root)
    path = root / ".stress_stack/knowledge/generated_tests/checks/shop_generated_test.py"
    text = path.read_text()

    assert "import shop as sh\n" in text
    assert "(unittest.TestCase):" in text
    assert 'subject = sh.Basket("Ada")' in text
    assert "self.assertEqual(subject.total, " in text


def test_a_project_that_ends_the_screening_costs_only_the_generated_tests(tmp_path):
    conftest = "import os\n\ndel os.fork\n"
    root = repository(tmp_path, FILES | {"tests/conftest.py": conftest})
    ran = cli("testgen", cwd=root)

    assert "No tests were generated: trying mutants ended with status" in ran.out + ran.err
    assert "unsupported" in report(root, "knowledge/testgen.json")
