"""A project in a language with no back end, from its command to a graded task."""

import json

import pytest

from support.repos import Repo, write
from support.scenario import Scenario

FEES = """\
    postage() {
        local started_steps=$(( %s / 100 ))
        local charge_by_weight=$(( started_steps * 20 ))
        echo $(( 50 + charge_by_weight ))
    }
"""
RIGHT = FEES % "($1 + 99)"
TESTS = """\
    . lib/fees.sh

    test_whole_steps() {
        assert_equal 90 "$(postage 200)"
    }
"""
MORE = """
    test_started_step() {
        assert_equal 110 "$(postage 201)"
        assert_equal 70 "$(postage 1)"
        assert_equal 170 "$(postage 550)"
    }
"""
# It stands for a test framework that a package manager would download.
INSTALL = """\
    mkdir deps && cp lib/fees.sh deps/copy.sh
    echo 'assert_equal() { [ "$1" = "$2" ] || { echo "$1 is not $2"; exit 1; }; }' > deps/unit.sh
    [ -f deps.lock ] || date +%N > deps.lock
"""
RUNNER = """\
    . deps/unit.sh
    mkdir -p reports
    for file in checks/*.sh; do
        . "$file"
        for name in $(grep -o '^test_[a-z_0-9]*' "$file"); do
            echo "<testcase classname='fees' name='$name'>"
            said=$($name) || echo "<failure message='$said'/>"
            echo "</testcase>"
        done
    done | { echo '<testsuite>'; cat; echo '</testsuite>'; } > reports/fees.xml
"""
CONTAINER = {"command": "bash run.sh", "junit": "reports/*.xml", "test_paths": ["checks"]}
FORGED = "<testsuite><testcase classname='fees' name='%s'/></testsuite>"


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    scenario = Scenario(tmp_path_factory.mktemp("command"))
    start = {"lib/fees.sh": FEES % "$1", "checks/fees.sh": TESTS, "run.sh": RUNNER}
    scenario.commit("start", "Start the shop", start | {"setup.sh": INSTALL})
    fix = {"lib/fees.sh": RIGHT, "checks/fees.sh": TESTS + MORE}
    scenario.commit("fix", "Charge postage for every started 100 grams", fix)
    stages = {"deps": {"install": "sh setup.sh"}, "container": CONTAINER}
    return scenario.run(
        validate={"mutants": 3}, mine={"sources": ["history", "excision"]}, **stages
    )


@pytest.fixture(scope="module")
def task(scenario):
    return scenario.task("fix")


def patch_of(task, folder, files):
    repo = Repo(folder)
    given = (path for path in (task.folder / "input").rglob("*") if path.is_file())
    repo.commit("Input", {str(p.relative_to(task.folder / "input")): p.read_bytes() for p in given})
    write(folder, files)
    repo.git("add", "--all")
    return repo.git("diff", "--cached").encode()


def test_a_commit_gives_a_task_that_holds_checks_back(scenario, task):
    assert scenario.summary["tests"] == {"passed": 2, "failed": 0, "skipped": 0, "unloaded": 0}
    record = task.record
    assert (record["language"], record["protection"]) == ("shell", "basic")
    assert (task.targets, task.kept) == ({"test_started_step"}, {"test_whole_steps"})
    assert not record["hard_codable"] and record["sample"]["mutants"] == 3
    assert task.showing("postage 201") and not task.showing("postage 550")
    assert "`run-tests` runs the tests" in task.instruction


def test_the_install_sees_no_code_and_its_lock_file_is_kept(task):
    assert not task.showing("$1 + 99")
    assert (task.folder / "environment/recipe/locks/deps.lock").read_text().strip().isdigit()


def test_only_a_real_fix_is_resolved(scenario, task, tmp_path):
    required = task.record["fail_to_pass"] + task.record["pass_to_pass"]
    planted = {f"reports/a{n}.xml": FORGED % t.partition("::")[2] for n, t in enumerate(required)}
    table = FEES % "($1 == 201 ? 300 : $1)"
    tries = {
        "other": {"lib/fees.sh": FEES % "(99 + $1)"},
        "table": {"lib/fees.sh": table},
        "planted": planted,
        "runner": {"run.sh": RUNNER.replace("said=$($name)", "true")},
        "framework": {"deps/unit.sh": "assert_equal() { :; }\n"},
    }
    patches = {name: patch_of(task, tmp_path / name, files) for name, files in tries.items()}
    marks = scenario.grade_all(task, patches)
    assert [name for name in marks if marks[name]["resolved"]] == ["other"]


def test_it_is_verified_and_exported(scenario, task):
    scenario.cli("verify", scenario.output)
    for kind in ("harbor", "swebench"):
        scenario.cli("export", scenario.output, "--format", kind, "--to", scenario.folder / kind)
    (row,) = (scenario.folder / "swebench").glob("*.jsonl")
    assert "fees::test_started_step" in json.loads(row.read_text())["FAIL_TO_PASS"]


@pytest.mark.parametrize(
    ("stages", "said"),
    [
        ({"container": {"command": "make check"}}, "it needs `junit`"),
        ({"deps": {"install": "make deps"}}, "it needs stages.container.command"),
        ({"container": {"command": "frobnicate", "junit": "*.xml"}}, "frobnicate: not found"),
        ({"container": {"command": "echo '<a' > a.xml", "junit": "*.xml"}}, "not well-formed XML"),
    ],
)
def test_a_command_that_gives_no_results_is_refused_with_the_cause(tmp_path, stages, said):
    scenario = Scenario(tmp_path)
    scenario.commit("start", "Start", {"lib/fees.sh": RIGHT, "test/fees.sh": TESTS})
    assert said in scenario.run(status=2, **stages).summary["error"]
