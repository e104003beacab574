"""How much of a suite runs: the counts, the stop for too little, and what is tried for more."""

import json

import pytest

from support.package_index import package_index
from support.scenario import Scenario

SHOP = {"shop.py": "def total():\n    return 1\n"}
MIXED = {
    "tests/test_some.py": """
        import pytest, socket
        def test_fine(): pass
        def test_fine_too(): pass
        def test_wrong(): assert 1 == 2
        def test_online(): raise socket.gaierror(-3, "Temporary failure in name resolution")
        @pytest.mark.skip(reason="needs a printer")
        def test_printing(): pass
    """,
    "tests/test_rest.py": "import absent\n" + "".join(f"def test_{n}(): pass\n" for n in range(7)),
}
COUNTS = {"passed": 2, "failed": 2, "skipped": 1, "unloaded": 7}
WORKFLOW = """
    on: push
    jobs:
      test:
        runs-on: ubuntu-latest
        services:
          db:
            image: postgres:16-alpine
            env: {POSTGRES_USER: shop, POSTGRES_PASSWORD: secret, POSTGRES_DB: orders}
            ports: ["5433:5432"]
          cache:
            image: redis:7
        env:
          DATABASE_URL: postgres://shop:secret@localhost:5433/orders
          DEPLOY_KEY: ${{ secrets.KEY }}
        steps:
          - run: pytest
"""
WITH_SERVERS = """
    import os, subprocess
    import pytest
    from shop import total

    def said(*command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    def test_plain(): pass

    @pytest.mark.skipif("DATABASE_URL" not in os.environ, reason="needs PostgreSQL")
    def test_stored():
        query = f"select current_user, current_database(), {total()}"
        assert said("psql", "-At", os.environ["DATABASE_URL"], "-c", query) == "shop|orders|%d"
        assert said("redis-cli", "ping") == "PONG"
"""


def container(scenario, status=0, **keys):
    spec = {"version": 1, "target": {"repo": "project"}, "stages": {"container": keys}}
    (scenario.folder / "stress.yaml").write_text(json.dumps(spec))
    return scenario.cli("container", "--json", status=status).json


def test_a_suite_that_mostly_does_not_run_stops_the_run_with_the_reasons(tmp_path):
    scenario = Scenario(tmp_path)
    scenario.commit("start", "Start", SHOP | MIXED)
    stopped = container(scenario, status=2)
    assert stopped["tests"] == COUNTS
    assert "Only 16% of the suite passes" in stopped["error"]
    assert "7 unloaded, such as tests/test_rest.py: ModuleNotFoundError" in stopped["error"]
    assert "test_online: it needs the network" in stopped["error"]

    allowed = container(scenario, min_running=0.1)
    assert allowed["tests"] == COUNTS
    assert "2 failed, 1 skipped, 7 unloaded" in allowed["stages"]["container"]
    assert any("needs a printer" in note for note in allowed["notes"])


def test_a_test_that_breaks_a_limit_of_the_sandbox_hides_no_other(tmp_path):
    tests = """
        import threading, time
        def test_before(): pass
        def test_greedy():
            for _ in range(600):
                threading.Thread(target=time.sleep, args=(50,)).start()
                time.sleep(0.002)
            time.sleep(50)
        def test_after(): pass
    """
    scenario = Scenario(tmp_path)
    scenario.commit("start", "Start", SHOP | {"tests/test_shop.py": tests})
    ran = container(scenario)
    assert ran["tests"] == {"passed": 2, "failed": 1, "skipped": 0, "unloaded": 0}
    assert (
        "tests/test_shop.py::test_greedy: it is not run, as it goes past sandbox.processes."
        in ran["notes"]
    )


@pytest.mark.parametrize(("old", "new"), [("", "raise SystemError"), ("raise SystemError", "")])
def test_the_releases_of_the_commits_day_are_taken_only_if_more_tests_pass(tmp_path, old, new):
    scenario = Scenario(tmp_path)
    scenario.store = tmp_path / "store"
    tests = "import scales\ndef test_weight(): scales.weigh()\ndef test_broken(): assert False\n"
    files = {"requirements.txt": "postal-scales\n", "test_shop.py": tests}
    scenario.commit("start", "Start", SHOP | files, date="2025-06-01")
    with package_index() as index:
        for version, body, day in (("1.0", old, "2025-01-10"), ("2.0", new, "2026-01-10")):
            code = {"scales.py": f"def weigh():\n    pass\n    {body}\n"}
            index.publish("postal-scales", version, code, day=day)
        scenario.env = {"PIP_EXTRA_INDEX_URL": index.url}
        ran = container(scenario)
    assert ran["tests"]["passed"] == 1
    assert any("locked as of 2025-06-01" in note for note in ran["notes"]) == bool(new)


def test_the_servers_that_ci_declares_are_provided_and_go_with_the_task(tmp_path):
    scenario = Scenario(tmp_path)
    files = {".github/workflows/ci.yml": WORKFLOW, "test_shop.py": WITH_SERVERS % 1}
    scenario.commit("start", "Start", SHOP | files)
    fix = {"shop.py": "def total():\n    return 2\n", "test_shop.py": WITH_SERVERS % 2}
    scenario.commit("fix", "Count the stamp too", fix)
    scenario.run(validate={"mutants": 0, "repeats": 1, "allow_hard_coding": True})
    assert any("get PostgreSQL and Redis" in note for note in scenario.summary["notes"])
    task = scenario.task("fix")
    assert task.targets == {"test_stored"}
    pins = (task.folder / "environment/recipe/programs.lock").read_text()
    assert 'postgresql[version="==16.' in pins and "sha256=" in pins and "://" not in pins
    scenario.cli("grade", task.folder, "--patch", task.folder / "solution.diff")
