"""Splits, rewards and trajectories."""

import json
import shutil

import pytest

from support.evals import SOLVE, enter, evaluate
from support.model_server import by_turn, calls, model_server, says
from support.parcels import LABELS, PRICES, Parcels
from support.shipped import edit_record

TALK = ("export", "output", "--format", "trajectories", "--to")


@pytest.fixture
def parcels(tmp_path):
    parcels = Parcels(tmp_path)
    parcels.run()
    return parcels


def split(parcels, name, *flags, status=0):
    exporting = ("export", "output", "--format", "swebench", "--to", name, "--split", name)
    return parcels.cli(*exporting, *flags, status=status)


def copy_task(output, task, name, **origin):
    """Another task at the same function, which may be said to come from a commit."""
    shutil.copytree(output / "tasks" / task, output / "tasks" / name, symlinks=True)
    index = json.loads((output / "tasks.json").read_text())
    index["tasks"].append(
        next(each for each in index["tasks"] if each["id"] == task) | {"id": name}
    )
    (output / "tasks.json").write_text(json.dumps(index))

    def edit(record):
        record.update(id=name, commits=origin.pop("commits", []))
        record["provenance"].update(origin)

    edit_record(output, name, edit)


def test_tasks_that_share_a_function_or_a_commit_stay_on_one_side(parcels):
    copy_task(parcels.output, PRICES, "history-1", commit="1" * 40, parent="0" * 40)
    train, test = (set(split(parcels, name).json["tasks"]) for name in ("train", "test"))
    assert (train, test) == ({PRICES, "history-1"}, {LABELS})
    assert (
        "leaves no task" in split(parcels, "test", "--where", 'symbol == "shipping"', status=2).err
    )

    span = {"commit": "2" * 40, "parent": "0" * 40, "commits": ["2" * 40, "1" * 40]}
    copy_task(parcels.output, LABELS, "release-2", **span)
    assert "join its 4 tasks into one group" in split(parcels, "test", status=2).err


def test_trajectories_are_whole_conversations_with_their_rewards(parcels):
    assert "no attempt" in parcels.cli(*TALK, "talk.jsonl", status=2).err
    enter(parcels, {}, contenders={"bare": {"model": "made/up"}}, where="lines > 0", controls=True)
    with model_server() as server:
        server.always = by_turn(calls("bash", command=f"{SOLVE}echo written"), says("Done."))
        evaluate(parcels, env=server.variables)

    parcels.cli(*TALK, "talk.jsonl")
    file = parcels.folder / "talk.jsonl"
    rows = {row["task"]: row for row in map(json.loads, file.read_text().splitlines())}

    assert {task: row["reward"] for task, row in rows.items()} == {PRICES: 1, LABELS: 0}
    messages = rows[PRICES]["messages"]
    assert [m["role"] for m in messages] == ["system", "user", "assistant", "tool", "assistant"]
    assert messages[3]["tool_call_id"] == messages[2]["tool_calls"][0]["id"]
    assert rows[PRICES]["tools"][0]["function"]["name"] == "bash"

    sides = [
        parcels.cli(*TALK, "talk.jsonl", "--split", s).json["tasks"] for s in ("train", "test")
    ]
    assert sides == [split(parcels, name).json["tasks"] for name in ("train", "test")]
    file.write_text("mine")
    assert "not as stress-stack wrote it" in parcels.cli(*TALK, "talk.jsonl", status=2).err
    assert parcels.cli(*TALK, "folder").json["path"] == "folder/trajectories.jsonl"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("swebench", "--reward", "score"), "only for --format harbor or trajectories"),
        (("harbor", "--images", "$(id)"), "can't start an image's name"),
        (("harbor", "--test-share", "0.5"), "needs --split"),
        (("harbor", "--where", "solverate > 0"), 'Did you mean "solve_rate"?'),
    ],
)
def test_a_bad_choice_writes_nothing(parcels, flags, said):
    assert said in parcels.cli("export", "output", "--to", "out", "--format", *flags, status=2).err
    assert not (parcels.folder / "out").exists()
