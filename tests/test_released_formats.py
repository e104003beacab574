"""What a released version stored opens whole with today's code.

`released/89fd427.tar.xz` is what that commit left in a small repository of our own, in the user's
settings folder and in two exports. `released/make.sh` made it, and shows what it holds.
"""

import hashlib
import json
import os
import shutil
import tarfile
from decimal import Decimal
from pathlib import Path

import pytest

from support.product import cli
from support.repos import write
from support.sandboxes import require

ARCHIVE = Path(__file__).parent / "released/89fd427.tar.xz"
EXCISION = "excision-limits-clamp"
TICKET_NOTE, JOURNAL_NOTE = "A lone page should count as one.", "Try letters next."


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The checkout, as if the released version had run in this folder."""
    require("bwrap")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
        for member in filter(tarfile.TarInfo.isfile, archive):
            path = tmp_path / member.name
            if b"@FOLDER@" in (content := path.read_bytes()):
                path.write_bytes(content.replace(b"@FOLDER@", os.fsencode(tmp_path)))
            # A receipt knows a file by its time, which tarfile would round.
            changed = int(Decimal(member.pax_headers.get("mtime", member.mtime)) * 10**9)
            os.utime(path, ns=(changed, changed))
    # The release names a record of trust by the digest of its spec's path.
    for record in list((tmp_path / "config/stress-stack/trusted").iterdir()):
        spec = json.dumps(json.loads(record.read_text())["spec"])
        record.rename(record.with_stem(hashlib.sha256(spec.encode()).hexdigest()[:32]))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "stress-stack tests")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tests@stress-stack.invalid")
    return tmp_path / "shop"


def contents(folder, *globs):
    found = (path for glob in globs for path in folder.glob(glob) if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in found}


def task_ids(shop):
    return sorted(task.name for task in (shop / "output/tasks").iterdir())


def test_its_tasks_are_verified_and_graded(shop):
    verified = cli("verify", "output", "--json", cwd=shop).json
    assert verified["altered"] == []
    assert {task["id"]: task["status"] for task in verified["tasks"]} == dict.fromkeys(
        task_ids(shop), "sound"
    )
    task = shop / "output/tasks" / EXCISION
    cli("grade", task, "--patch", task / "solution.diff", cwd=shop)
    shutil.copytree(task / "input", solver := shop.parent / "solver")
    write(solver, {"shop/limits.py": "def clamp(x, low, high):\n    return x\n"})
    wrong = cli("grade", task, "--tree", solver, "--json", cwd=shop, status=1).json
    assert list(wrong["failed"]) == ["tests/test_limits.py::test_clamp"]


@pytest.mark.parametrize("harness", ["harbor", "swebench"])
def test_its_tasks_are_exported_over_its_own_export(shop, harness):
    arguments = ("--format", harness, "--to", shop.parent / harness, "--json")
    exported = cli("export", "output", *arguments, cwd=shop).json
    assert sorted(exported["tasks"]) == task_ids(shop)
    assert (len(exported["tasks"]), exported["notes"]) == (2, [])


def test_its_attempts_count_and_are_reported(shop):
    output = shop / "output"
    stored = json.loads((output / "evaluation.json").read_text())
    lines = (output / "results.jsonl").read_text()
    (output / "report.html").unlink()
    cli("report", cwd=shop)
    page = (output / "report.html").read_text()
    for shown in (*task_ids(shop), "idle", "oracle", "not enough values to unpack"):
        assert shown in page

    write(output, {"proposal.diff": "mine"})
    again = cli("eval", "--json", cwd=shop).json
    assert [p.read_text() for p in output.glob(".stress-stack/kept/*/proposal.diff")] == ["mine"]
    assert again["attempts"] == {"made": 0, "earlier": 6, "missing": 0}
    assert (output / "results.jsonl").read_text() == lines

    def rates(summary):
        return {score["contender"]: score["overall"]["solve_rate"] for score in summary["scores"]}

    assert rates(again) == rates(stored)


def test_apply_over_its_output_loses_nothing(shop):
    only_copies = ("output/results.jsonl", "output/attempts/**/*", ".stress_stack/hunts/**/*")
    before = contents(shop, *only_copies, "output/evaluation.json")
    applied = cli("apply", "--json", cwd=shop).json
    assert contents(shop, *only_copies, "output/evaluation.json") == before
    assert not (shop / "output/.stress-stack/kept").exists()
    assert sorted(applied["task_ids"]) == task_ids(shop) != []
    assert cli("verify", "output", "--json", cwd=shop).json["altered"] == []


def test_its_lessons_open_and_take_another(shop):
    def listed():
        return {e["text"]: e for e in cli("lessons", "list", "--json", cwd=shop).json["lessons"]}

    lessons = listed()
    keys = ("status", "scope", "paths", "roles", "seen", "stale")
    assert {text: [lesson[key] for key in keys] for text, lesson in lessons.items()} == {
        "Pages are counted from one.": ["accepted", "repository", ["shop/pages.py"], [], 2, False],
        "Keep each function short.": ["pending", "repository", [], ["implement"], 1, False],
        "Write commit subjects in the imperative.": ["accepted", "all", [], [], 1, False],
    }
    pinned = lessons["Pages are counted from one."]["id"]
    assert "A span of 0-0 was tried." in cli("lessons", "show", pinned, cwd=shop).out
    cli("lessons", "add", "Round prices last.", cwd=shop)
    cli("lessons", "add", "Never push to main.", "--global", cwd=shop)
    after = listed()
    assert len(after) == 5
    assert {text: after[text] for text in lessons} == lessons


def test_its_hunt_goes_on_with_its_bug_and_the_users_notes(shop):
    folder = shop / ".stress_stack/hunts/pages"
    (stored,) = json.loads((folder / "state.json").read_text())["bugs"]
    inputs = contents(folder, "bugs/*/repro", "bugs/*/original")
    replayed = cli("hunt", "--replay", stored["fingerprint"], "--json", cwd=shop, status=1).json
    assert replayed["failure"]["title"] == stored["failure"]["title"]

    bug, *new = cli("hunt", "--no-fix", "--json", cwd=shop, status=1).json["bugs"]
    assert {each["profile"] for each in new} == {"atheris"}
    assert (bug["fingerprint"], bug["status"]) == (stored["fingerprint"], "open")
    assert bug["duplicates"] > stored["duplicates"]
    assert contents(folder, "bugs/*/repro", "bugs/*/original").items() > inputs.items()
    assert TICKET_NOTE in Path(bug["ticket"]).read_text()
    journal = (folder / "journal.md").read_text()
    assert all(text in journal for text in ("Round 1:", "Round 2:", JOURNAL_NOTE))


def test_its_work_run_goes_on_under_its_record_of_trust(shop):
    assert cli("gate", "--status", "--json", cwd=shop).json["passed"]
    waiting = cli("work", "status", "--json", cwd=shop).json
    assert (waiting["id"], waiting["state"], waiting["stop"]) == ("greet", "approval", "gate")
    again = cli("work", "reject", "--feedback", "Greet twice", "--json", cwd=shop).json
    assert again["events"][:2] == waiting["events"]
    assert cli("work", "approve", "--json", cwd=shop).json["state"] == "done"
    assert (shop / "NOTES").read_text() == "hello\nhello\n"
