"""A packaged project whose dependencies change over the years, and its output folder afterwards."""

import json
import shutil

import pytest

from support.package_index import package_index
from support.repos import write
from support.scenario import Scenario

PYPROJECT = """
    [build-system]
    requires = ["setuptools", "setuptools-scm"]
    build-backend = "setuptools.build_meta"

    [project]
    name = "post"
    dynamic = ["version"]
    dependencies = ["postal-scales"]

    [tool.setuptools_scm]
    write_to = "src/post/_version.py"
"""
RATES = "import postal_scales\n\ndef rate(parcel):\n    return postal_scales.{}(parcel){}\n"
RATE_TEST = "from post.rates import rate\ndef test_rate(): assert (rate(3), rate(5)) == {}\n"
ZONES = """\
def zone(address):
    without_spaces = address.replace(" ", "")
    leading_letters = without_spaces[:2]
    return leading_letters.upper()
"""
VERSION_TEST = """
    from post._version import version
    def test_version(): assert version == "2.5"
"""


@pytest.fixture(scope="module")
def index():
    with package_index() as index:
        old = {"postal_scales.py": "def weigh(parcel): return parcel\n"}
        new = {"postal_scales.py": "def mass(parcel): return parcel\n", "borrowed/areas.py": ZONES}
        index.publish("postal-scales", "1.0", old, day="2024-01-10")
        index.publish("postal-scales", "2.0", new, day="2025-01-10")
        yield index


@pytest.fixture(scope="module")
def scenario(tmp_path_factory, index):
    scenario = Scenario(tmp_path_factory.mktemp("environments"))
    scenario.env = {"PIP_EXTRA_INDEX_URL": index.url}
    # Its own store: a lock from an earlier run would name another index's files.
    scenario.store = scenario.folder / "store"
    rates, tests = "src/post/rates.py", "tests/test_rates.py"
    start = {
        "pyproject.toml": PYPROJECT,
        "src/post/__init__.py": "from post._version import version\n",
        "src/post/zones.py": "def zone(address):\n    return address\n",
        rates: RATES.format("weigh", ""),
    }
    scenario.commit("start", "Start", start, date="2024-02-01")
    files = {rates: RATES.format("weigh", " * 2"), tests: RATE_TEST.format((6, 10))}
    scenario.commit("old", "Double the rate", files, date="2024-03-01")
    files = {rates: RATES.format("mass", " * 2"), "tests/test_version.py": VERSION_TEST}
    scenario.commit("upgrade", "Follow the scales", {rates: files[rates]}, date="2025-02-01")
    files |= {rates: RATES.format("mass", " * 2 + 1"), tests: RATE_TEST.format((7, 11))}
    scenario.commit("new", "Charge one more for the stamp", files, date="2025-03-01")
    test = "from post.zones import zone\ndef test_zone(): assert zone('a b1') == 'AB'\n"
    files = {"src/post/zones.py": ZONES, "tests/test_zones.py": test}
    scenario.commit("installed copy", "Find the zone", files, date="2025-04-01")
    scenario.repo.git("tag", "v2.5")
    return scenario.run()


@pytest.fixture(scope="module")
def elsewhere(scenario, tmp_path_factory):
    """The moved output folder, and a way to run a command on it that starts from nothing."""
    folder = tmp_path_factory.mktemp("elsewhere")
    moved = shutil.copytree(scenario.output, folder / "moved", symlinks=True)

    def run(*arguments, status):
        options = {"cwd": folder, "store": folder / "store", "status": status}
        return scenario.cli(*arguments, "--json", **options).json

    return moved, run


def lock_of(task):
    return next(task.folder.glob("environment/**/requirements.lock")).read_text()


def test_an_old_commit_gets_the_environment_of_its_time(scenario):
    old, new = scenario.task("old"), scenario.task("new")
    assert [task.record["environment"]["as_of"] for task in (old, new)] == ["2024-06-30", None]
    assert "postal-scales==1.0" in lock_of(old)
    assert "postal-scales==2.0" in lock_of(new)


def test_a_copy_of_the_answer_in_an_installed_package_is_found(scenario):
    disposition = scenario.disposition("installed copy")
    assert (disposition["status"], disposition["gate"]) == ("rejected", "no_leak")
    assert disposition["detail"].endswith("site-packages/borrowed/areas.py")


def test_the_version_comes_from_a_tag_that_the_task_does_not_have(scenario):
    assert "test_version" in scenario.task("new").kept


def test_what_installing_writes_is_in_no_tree_and_no_diff(scenario):
    task = scenario.task("new")
    assert list(task.folder.glob("environment/**/_version.py"))
    assert b"_version.py b/src" not in task.reference
    for side in ("input", "solution"):
        assert [path.name for path in (task.folder / side / "src").iterdir()] == ["post"]
        assert not (task.folder / side / "src/post/_version.py").exists()
    untouched = scenario.cli("grade", task.folder, "--tree", task.folder / "input", status=1)
    assert "is empty" in untouched.out


def test_verify_rebuilds_from_the_lock_and_names_what_has_rotted(scenario, index, elsewhere):
    moved, run = elsewhere
    index.publish("postal-scales", "3.0", {"postal_scales.py": "raise ImportError\n"})
    withdrawn = index.releases["postal-scales"].pop(0)
    try:
        found = run("verify", moved, status=1)
    finally:
        index.releases["postal-scales"].insert(0, withdrawn)
    health = {task["id"]: task["status"] for task in found["tasks"]}
    old, new = (scenario.task(name).folder.name for name in ("old", "new"))
    assert (health, found["altered"]) == ({old: "rotted", new: "sound"}, [])


def test_verify_names_each_altered_file_and_grade_refuses_the_task(scenario, tmp_path):
    moved = shutil.copytree(scenario.output, tmp_path / "moved", symlinks=True)
    old, new = (f"tasks/{scenario.task(name).folder.name}" for name in ("old", "new"))
    changes = {
        f"{old}/verifier/files/tests/test_rates.py": "def test_rate(): pass",
        f"{new}/instruction.md": None,
        f"{new}/input/hint.txt": "add one",
        "repo/src/post/zones.py": "",
    }
    write(moved, changes)
    found = scenario.cli("verify", moved, "--json", status=1).json
    assert {change.partition(" ")[0] for change in found["altered"]} == set(changes)
    assert {task["status"] for task in found["tasks"]} == {"altered"}
    refused = scenario.cli("grade", moved / old, "--patch", moved / old / "solution.diff", status=2)
    assert "test_rates.py was changed" in refused.err

    (moved / "manifest.json").unlink()
    found = scenario.cli("verify", moved, "--json", status=1).json
    assert "manifest.json is missing" in found["altered"]


def test_a_machine_that_lacks_a_service_gives_an_error_and_no_verdict(tmp_path):
    scenario = Scenario(tmp_path)
    test = "from ping import ping\ndef test_ping(): assert (ping(2), ping(5)) == (3, 6)\n"
    scenario.commit("start", "Start", {"ping.py": "def ping(n):\n    return n\n"})
    scenario.commit(
        "fix", "Count on", {"ping.py": "def ping(n):\n    return n + 1\n", "test_it.py": test}
    )
    service = {"name": "clock", "command": "sleep 600", "ready": "true"}
    task = scenario.run(container={"services": [service]}).task("fix")
    # As it would be on a machine without the program, with a manifest to match.
    request = task.folder / "verifier/request.json"
    text = request.read_text().replace("sleep 600", "no-such-server").replace('"true"', '"false"')
    request.write_text(text)
    manifest = json.loads((task.folder / "manifest.json").read_bytes())
    digest = scenario.repo.git("hash-object", request).strip()
    manifest["files"]["verifier/request.json"] = f"100644 {digest}"
    (task.folder / "manifest.json").write_text(json.dumps(manifest))
    mark = scenario.grade_all(task, {"right": task.reference}, status=2)["right"]
    assert (mark["status"], "clock" in mark["reason"]) == ("error", True)
