"""One comparison over several folders and imported attempts, and what it says of the tasks."""

import json
import shutil

import pytest

from support.evals import SOLVE, enter, evaluate, lines, rates, shell, stored
from support.parcels import FILES, LABELS, PRICES, SHIPPING, Parcels
from support.repos import Repo, write
from support.shipped import edit_task

BOTH = {"right": shell(SOLVE), "idle": shell("true")}


def several(parcels, names):
    """Copies of the output, with tasks that are worded apart, as other repositories' are."""
    for name in names:
        copy = shutil.copytree(parcels.output, parcels.folder / "all" / name, symlinks=True)
        for task in (PRICES, LABELS):
            edit_task(copy, task, "instruction.md", lambda text, name=name: f"{text}\n{name}\n")
    return parcels.folder / "all"


def test_a_folder_that_holds_several_is_one_comparison_with_one_report(parcels):
    home = several(parcels, "ab")
    enter(parcels, BOTH, where="lines > 0")

    summary = evaluate(parcels, home).json

    assert rates(summary) == {"right": (0.5, 4), "idle": (0, 4)}
    assert list(summary["scores"][0]["by"]["repository"]) == ["a", "b"]
    assert [t["task"] for t in summary["by_task"] if t["spread"]] == [f"a/{PRICES}", f"b/{PRICES}"]
    assert json.loads((home / "evaluation.json").read_text())["scores"] == summary["scores"]
    assert f'id="attempt/idle/b/{PRICES}/1"' in (home / "report.html").read_text()
    assert rates(json.loads((home / "a/evaluation.json").read_text()))["right"] == (0.5, 2)

    shutil.copytree(home / "a", parcels.folder / "copy", symlinks=True)
    again = evaluate(parcels, home / "a", "copy", home / "b", home / "a")
    assert again.json["attempts"] == {"made": 0, "earlier": 8, "missing": 0}
    assert "another folder holds the same: 2 tasks" in again.err
    assert rates(evaluate(parcels, home, "--task", f"b/{PRICES}").json)["right"] == (1, 1)


def test_one_budget_covers_all_folders_and_a_foreign_summary_is_kept(parcels):
    home = several(parcels, "ab")
    paid = shell("""echo '{"cost": 1}'""") | {"report": {"cost_field": "cost"}}
    enter(parcels, {"paid": paid}, where="lines > 0", max_cost=2)
    write(parcels.folder, {"mine/evaluation.json": "[1]"})

    assert "not a summary" in evaluate(parcels, home, "--to", "mine", status=2).err
    summary = evaluate(parcels, home, status=1).json

    assert summary["attempts"] == {"made": 2, "earlier": 0, "missing": 2}
    assert {task["task"][0] for task in summary["by_task"]} == {"a", "b"}


def predict(parcels, name, model, patches):
    rows = [
        {"instance_id": task, "model_name_or_path": model, "model_patch": patch}
        for task, patch in patches.items()
    ]
    (parcels.folder / name).write_text("\r\n".join(map(json.dumps, rows)), encoding="utf-8-sig")


def test_predictions_join_the_comparison_once_however_often_they_are_imported(parcels):
    fix = (parcels.output / "tasks" / PRICES / "solution.diff").read_text()
    enter(parcels, {"idle": shell("true")}, where="lines > 0")
    predict(parcels, "one.jsonl", "org/model", {PRICES: fix, LABELS: None})
    predict(parcels, "two.jsonl", "org/model", {PRICES: ""})
    predict(parcels, "clash.jsonl", "idle", {PRICES: fix})

    assert rates(evaluate(parcels, "--import", "one.jsonl").json) == {"org/model": (0.5, 2)}
    files = [word for name in ("one", "two", "clash") for word in ("--import", f"{name}.jsonl")]
    assert evaluate(parcels, *files).json["attempts"] == {"made": 2, "earlier": 2, "missing": 0}
    (parcels.folder / "one.jsonl").rename(parcels.folder / "moved.jsonl")
    assert evaluate(parcels, "--import", "moved.jsonl").json["attempts"]["made"] == 0
    summary = evaluate(parcels).json

    assert rates(summary) == {"idle": (0, 2), "org/model": (0.25, 2), "idle (imported)": (1, 1)}
    assert len(summary["comparisons"]) == 3 and "made elsewhere" in summary["notes"][0]
    assert rates(evaluate(parcels, "--contender", "org/model").json) == {"org/model": (0.25, 2)}
    (told,) = parcels.cli("explain", f"org/model/{PRICES}/2").json["attempts"]
    assert "empty" in told["reason"]


def test_a_second_folder_with_the_same_tasks_brings_its_own_contenders(parcels):
    fix = (parcels.output / "tasks" / PRICES / "solution.diff").read_text()
    enter(parcels, {"idle": shell("true")})
    shutil.copytree(parcels.output, parcels.folder / "copy", symlinks=True)
    early, late = (f"{'runs/' * 40}checkpoint-{step}" for step in (100, 200))
    for name, model, patch in (("early.jsonl", early, fix), ("late.jsonl", late, "")):
        predict(parcels, name, model, {PRICES: patch})
        evaluate(parcels, "copy", "--import", name)

    summary = evaluate(parcels, "output", "copy", "--to", "both").json

    assert rates(summary) == {"idle": (0, 1), early: (1, 1), late: (0, 1)}
    assert len(summary["by_task"]) == 1
    patches = parcels.folder.glob(f"copy/*/runs*/{PRICES}/1/patch.diff")
    assert sorted(path.read_text() for path in patches) == ["", fix]
    assert "return" in (parcels.folder / "both/report.html").read_text().partition("100/")[2]


def test_a_bad_import_is_refused_whole(parcels):
    predict(parcels, "odd.jsonl", "m", {PRICES: "", "excision-labels-lable": ""})
    (parcels.folder / "empty").mkdir()
    write(parcels.folder, {"job/one/result.json": '{"id": "1"}', "job/one/agent/log": ""})

    for path, said in (
        ("odd.jsonl", f'Did you mean "{LABELS}"?'),
        ("empty", "is not a Harbor job"),
        ("job", "task_name: Field required"),
        ("gone.jsonl", "Can't read"),
    ):
        assert said in evaluate(parcels, "--import", path, status=2).err
    assert not lines(parcels)


def test_tasks_are_selected_by_what_was_measured_and_explained(parcels):
    enter(parcels, BOTH, where="lines > 0")
    exporting = ("export", "output", "--format", "harbor", "--to", "out", "--where")
    assert "No task has a solve rate yet" in parcels.cli(*exporting, "solve_rate < 1", status=2).err
    evaluate(parcels)

    assert parcels.cli(*exporting, "solve_rate > 0 and solve_rate < 1").json["tasks"] == [PRICES]
    assert parcels.cli(*exporting, "spread == 0").json["tasks"] == [LABELS]
    assert not (parcels.folder / "out" / PRICES).exists()
    more = evaluate(parcels, "--where", "spread > 0", "--attempts", 2).json
    assert (more["tasks"], more["attempts"]["made"]) == (1, 2)

    told = parcels.cli("explain", "right").json
    assert told["contenders"][0]["overall"] == stored(parcels)["scores"][0]["overall"]
    (attempt,) = parcels.cli("explain", f"right/{LABELS}").json["attempts"]
    assert attempt["patch"].startswith(str(parcels.output)) and "is empty" in attempt["reason"]
    assert len(parcels.cli("explain", PRICES).json["attempts"]) == 4


# Its last test demands what the docstring does not say.
PRICE_TESTS = (
    "from parcels.prices import shipping\n"
    + "".join(
        f"\ndef test_at_{weight}():\n    assert shipping({weight}) == {price}\n"
        for weight, price in {1: 5, 20: 5, 21: 64, 30: 82}.items()
    )
    + "\ndef test_half():\n    assert shipping(20.5) == 63\n"
)
NEARLY = SHIPPING.replace("weight <= 20", "weight <= 20 or weight == 20.5")


@pytest.fixture
def strict(tmp_path):
    parcels = Parcels(tmp_path)
    Repo(tmp_path / "project").commit("Test more", FILES | {"tests/test_prices.py": PRICE_TESTS})
    return parcels


def test_a_check_that_all_near_misses_fail_is_set_aside_and_their_patches_graded_anew(strict):
    counting = f"cat > parcels/prices.py <<'END'\n{NEARLY}END\necho $$ $(date +%N)"
    settings = {"contenders": {"near": {"harness": "near"}}, "attempts": 2}
    settings["where"] = 'symbol == "shipping"'
    own = {"harnesses": {"near": shell(counting)}, "eval": settings}
    strict.spec(**own)
    strict.run()
    (suspect,) = evaluate(strict).json["suspect_checks"]
    assert (suspect["test"], suspect["failed"]) == ("tests/test_prices.py::test_half", 2)
    transcript = strict.output / lines(strict)[-1]["transcript"]
    before = transcript.read_bytes()
    patch = transcript.with_name("patch.diff").read_text()
    predict(strict, "theirs.jsonl", "theirs", {PRICES: patch})
    assert rates(evaluate(strict, "--import", "theirs.jsonl").json)["theirs"] == (0, 1)

    exclude = [
        f"{PRICES}::{suspect['test']}",
        f"{PRICES}::no_such",
        LABELS,
        "excision-lables-label",
    ]
    strict.spec(**own, stages={"select": {"exclude": exclude}}, quotas={"total": "all"})
    ran = strict.run()

    assert ran["task_ids"] == [PRICES]
    assert [note for note in ran["notes"] if "exclude" in note] == [
        f'stages.select.exclude: {PRICES} has no test "no_such" in its task.json.',
        f'stages.select.exclude: there is no task "{exclude[-1]}". Did you mean "{LABELS}"?',
    ]
    summary = evaluate(strict).json
    assert rates(summary)["theirs"] == (1, 1)
    assert rates(summary)["near"] == (1, 1) and not summary["suspect_checks"]
    assert transcript.read_bytes() == before
    assert strict.cli("verify", "output").status == 0


def test_folders_of_one_repository_count_as_one(parcels):
    home = several(parcels, "ab")
    for name in "ab":
        index = json.loads((home / name / "tasks.json").read_text())
        for entry in index["tasks"]:
            entry["provenance"]["repository"] = "git@example.com:shop/parcels.git"
        (home / name / "tasks.json").write_text(json.dumps(index))
    enter(parcels, BOTH)

    assert evaluate(parcels, home, "--dry-run").json["repositories"] == 1
