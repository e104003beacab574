"""The tree, variables, clock and services that tests run with."""

import os
import sys
from pathlib import Path

import pytest

from support.python_runner import PythonProject, install, write

SUM = {
    "calc.py": "def combine(a, b): return a + b",
    "test_calc.py": "from calc import combine\ndef test_it(): assert combine(2, 1) == 3",
}


def names(folder):
    return [path.name for path in folder.iterdir()]


def test_restoring_follows_no_link_and_keeps_modes(tmp_path):
    project = PythonProject(
        tmp_path,
        {
            "tests/test_mine.py": "",
            "a/conftest.py": "",
            "a/kept.py": "",
            "a/stray.pyc": "",
            "run/x": "",
        },
    )
    outside = tmp_path / "outside"
    write(outside, {"conftest.py": "", "inner/file": "", "given.txt": "theirs"})
    for name in ("data", "linked", "unrelated"):
        (project.tree / name).symlink_to(outside)
    files = project.verifier / "files"
    write(files, {"tests/test_it.py": "def test_it(): pass", "data/given.txt": "ours", "run": ""})
    (files / "run").chmod(0o555)
    (files / "link").symlink_to("nowhere")
    restore = {"folders": ["tests", "linked/inner"], "names": ["conftest.*"]}
    assert project.run(restore=restore).outcomes == {"test_it": "passed"}
    assert sorted(path.name for path in outside.rglob("*")) == [
        "conftest.py", "file", "given.txt", "inner",
    ]  # fmt: skip
    assert (outside / "given.txt").read_text() == "theirs"
    assert (project.tree / "data/given.txt").read_text() == "ours"
    assert names(project.tree / "a") == ["kept.py"]
    assert names(project.tree / "tests") == ["test_it.py"]
    assert os.access(project.tree / "run", os.X_OK)
    assert (project.tree / "link").readlink() == Path("nowhere")


def test_generated_files_are_laid_over_the_restored_tree(tmp_path):
    project = PythonProject(tmp_path, {**SUM, "calc.py": ""})
    write(tmp_path / "layer", {"calc.py": SUM["calc.py"]})
    module = project.verifier / "runner/workspace.py"
    module.write_text(module.read_text().replace("/opt/project/tree", str(tmp_path / "layer")))
    assert project.run(restore={"names": ["calc.py"]}).outcomes == {"test_it": "passed"}


@pytest.mark.skipif(
    Path("/testbed").is_dir(), reason="the test runner would take /testbed as its tree"
)
def test_the_current_folder_is_the_tree_only_if_it_has_the_sources(tmp_path):
    project = PythonProject(tmp_path, {**SUM, "docs/page": ""})
    restore = {"folders": ["docs"], "names": []}
    for sources in ([], ["other.py"]):
        refused = project.start(sources=sources, restore=restore)
        assert (refused.returncode, (project.tree / "docs").exists()) == (2, True)
        assert "Name the tree" in refused.stdout
    if not Path("/out").is_dir():
        project.variables["TMPDIR"] = str(tmp_path)
        assert (
            project.start(sources=["calc.py"], required=["test_calc.py::test_it"]).returncode == 0
        )
        assert len(list(tmp_path.glob("run-*/report.json"))) == 1


@pytest.mark.parametrize(
    "request_", [{"format_version": 2}, {"restore": {"folders": ["../out"]}}, {"paths": 3}]
)
def test_a_bad_request_leaves_no_report(tmp_path, request_):
    project = PythonProject(tmp_path, SUM)
    write(project.out, {"report.json": "{}"})
    refused = project.start(project.tree, project.out, **request_)
    assert (refused.returncode, names(project.out)) == (2, [])
    assert "request.json" in refused.stdout


@pytest.mark.parametrize("cached", [False, True])
def test_an_edit_of_the_same_size_and_time_is_seen(tmp_path, cached):
    project = PythonProject(tmp_path, SUM)
    if cached:
        (tmp_path / "cache").mkdir()
        project.variables["KIT_CACHE"] = str(tmp_path / "cache")
        assert project.run().outcomes == {"test_it": "passed"}
        assert names(tmp_path / "cache")
    assert project.plain().returncode == 0
    source = project.tree / "calc.py"
    before = source.stat()
    source.write_text(SUM["calc.py"].replace("+", "-"))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.plain().returncode == 0
    assert project.run().outcomes == {"test_it": "failed"}


def test_conditions_and_variables(tmp_path):
    suite = """
        import datetime, os, pickle, time
        from datetime import date
        AT_IMPORT = date.today()
        def test_variables():
            assert (os.environ["SHADE"], os.environ["PYTHONHASHSEED"]) == ("red", "7")
            assert not {"CI", "PYTHONPATH", "KIT_CACHE", "KIT_PYTHON"} & set(os.environ)
            assert time.timezone == -9 * 3600
            if os.path.isdir("/usr/share/zoneinfo/Etc"):
                assert os.path.isfile("/usr/share/zoneinfo/" + os.environ["TZ"])
        def test_calendar():
            real = os.stat(__file__).st_mtime
            now = datetime.datetime.now()
            for moment in (
                time.time(), time.time_ns() / 1e9, now.timestamp(), time.mktime(time.localtime()),
                time.mktime(AT_IMPORT.timetuple()), datetime.datetime.today().timestamp(),
            ):
                assert 398 < (moment - real) / 86400 < 401
            assert int(time.strftime("%Y")) > time.localtime(real).tm_year
        def test_types():
            now = datetime.datetime.now(tz=datetime.timezone.utc)
            assert type(now) is type(now + datetime.timedelta(1)) is datetime.datetime
            assert repr(now).startswith("datetime.datetime(")
            assert pickle.loads(pickle.dumps((now, time.time))) == (now, time.time)
            class Timer: clock = time.time
            assert Timer().clock()
    """
    project = PythonProject(tmp_path, {"test_it.py": suite})
    project.variables.update(CI="1", PYTHONPATH="/nowhere", TZ="UTC")
    conditions = {"hash_seed": 7, "time_zone": "JST-9", "days_ahead": 400}
    run = project.run(conditions=conditions, variables=[["SHADE", "red"]])
    assert list(run.outcomes.values()) == ["passed"] * 3, run.log
    assert project.run().outcomes["test_calendar"] == "failed"


@pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc")
def test_a_service_is_awaited_outlives_a_crash_and_is_ended(tmp_path):
    suite = """
        import os
        def test_crash(): os._exit(1)
        def test_served(): os.kill(int(open("pid").read()), 0)
    """
    project = PythonProject(tmp_path, {"test_it.py": suite})
    command = "sleep 0.3; echo $$ > pid; exec sleep 100"
    run = project.run(services=[{"name": "db", "command": command, "ready": "test -s pid"}])
    assert run.outcomes == {"test_crash": "crashed", "test_served": "passed"}
    assert not Path("/proc", (project.tree / "pid").read_text().strip()).exists()


def test_a_service_that_fails_is_a_load_error_with_its_log(tmp_path):
    service = {"name": "db", "command": "echo no disk >&2; exit 4", "ready": "false"}
    report = PythonProject(tmp_path, SUM).run(services=[service]).report
    assert [(error.path, error.message) for error in report.load_errors] == [
        ("", "the service db exited with status 4\nno disk")
    ]
    assert report.results == ()


@pytest.mark.parametrize(
    ("package", "freeze"),
    [
        ("time-machine", "time_machine.travel(THEN, tick=False)"),
        ("freezegun", "freezegun.freeze_time(THEN)"),
    ],
)
def test_another_date_beside_a_library_that_sets_the_clock(tmp_path, package, freeze):
    suite = f"""
        import datetime, os, time, {freeze.partition(".")[0]}
        THEN = datetime.datetime(2001, 2, 3, tzinfo=datetime.timezone.utc)
        def test_frozen():
            with {freeze}:
                assert time.time() == THEN.timestamp()
                assert datetime.datetime.now(THEN.tzinfo) == THEN
                assert (datetime.date.today(), time.strftime("%Y")) == (THEN.date(), "2001")
        def test_ahead_again():
            for now in (time.time(), datetime.datetime.now().timestamp()):
                assert 399 < (now - os.stat(__file__).st_mtime) / 86400 < 401
    """
    files = {"test_it.py": suite, "pytest.ini": "[pytest]\nfilterwarnings = error"}
    project = PythonProject(tmp_path, files).use(install(tmp_path, package))
    run = project.run(conditions={"days_ahead": 400})
    assert list(run.outcomes.values()) == ["passed"] * 2, run.log


def test_a_build_comes_first_and_its_failure_stops_no_test(tmp_path):
    project = PythonProject(tmp_path, {"test_it.py": "def test_it(): open('made').close()"})
    run = project.run(variables=[["TEST_BUILD", "touch made; exit 4"]])
    assert run.outcomes == {"test_it": "passed"}
    assert "status 4" in run.report.notes[0]
