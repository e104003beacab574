"""`stress-stack export`"""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import JsonFlag, note, note_each, show
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.evaluation.task_choice import chosen_tasks
from stress_stack.evaluation.trajectories import export_trajectories
from stress_stack.tasks.export.destination import Exported
from stress_stack.tasks.export.harbor import HarborOptions, export_harbor
from stress_stack.tasks.export.source import Reward, TaskChoice
from stress_stack.tasks.export.split import held_out
from stress_stack.tasks.export.swebench import export_swebench
from stress_stack.tasks.task import load_index

_TEST_SHARE = 0.2


class Format(StrEnum):
    HARBOR = "harbor"
    SWEBENCH = "swebench"
    TRAJECTORIES = "trajectories"


class Split(StrEnum):
    TRAIN = "train"
    TEST = "test"


def export(
    output: Annotated[Path, typer.Argument(metavar="OUTPUT_DIR", help="An output folder.")],
    kind: Annotated[
        Format, typer.Option("--format", help="The harness to write for, or the attempts' calls.")
    ],
    to: Annotated[
        Path, typer.Option(help="A folder. Except for harbor, it may be a .jsonl file instead.")
    ],
    where: Annotated[str | None, typer.Option(help="Only the tasks for which this holds.")] = None,
    split: Annotated[
        Split | None, typer.Option(help="Only this split. The two share no function or commit.")
    ] = None,
    test_share: Annotated[
        float | None,
        typer.Option(help="The share of the tasks in the test split.", show_default="0.2"),
    ] = None,
    reward: Annotated[
        Reward | None,
        typer.Option(help="Whether `reward` is 0 or 1, or the score.", show_default="resolved"),
    ] = None,
    base_image: Annotated[
        str | None,
        typer.Option(metavar="IMAGE", help="Build on this image.", show_default="each task's own"),
    ] = None,
    images: Annotated[
        str | None,
        typer.Option(metavar="PREFIX", help="Name each task's images, as `verifiers` needs."),
    ] = None,
    online_setup: Annotated[
        bool,
        typer.Option("--online-setup", help="Let Harbor use the network to install an agent."),
    ] = False,
    as_json: JsonFlag = False,
) -> None:

    for flag, value, kinds in (
        ("--online-setup", online_setup, [Format.HARBOR]),
        ("--images", images, [Format.HARBOR]),
        ("--reward", reward, [Format.HARBOR, Format.TRAJECTORIES]),
        ("--base-image", base_image, [Format.HARBOR, Format.SWEBENCH]),
    ):
        if value and kind not in kinds:
            raise InputError(f"{flag} is only for --format {' or '.join(kinds)}.", "Leave it out.")
    only = _chosen(output, where, split, test_share)
    choice, reward = TaskChoice(only, base_image), reward or Reward.RESOLVED
    if kind is Format.HARBOR:
        done = export_harbor(output, to, choice, HarborOptions(online_setup, images, reward))
    elif kind is Format.SWEBENCH:
        done = export_swebench(output, to, choice)
    else:
        done = export_trajectories(output, to, only, reward)
    note_each(done.notes)
    document = {
        "format": kind.value,
        "path": str(done.dataset),
        "build_script": str(done.build_script) if done.build_script else None,
        "tasks": list(done.tasks),
        "notes": list(done.notes),
    }
    show(as_json, document, _summary(kind, done))
    if kind is Format.HARBOR and not (online_setup or as_json):
        note("They have no network. For an agent that Harbor installs, add --online-setup.")


def _chosen(output: Path, where: str | None, split: Split | None, share: float | None) -> set[str]:
    if share is not None and not (split and 0 < share < 1):
        raise InputError("--test-share needs --split, and a number between 0 and 1.")
    every = {entry.id for entry in load_index(output).tasks}
    chosen = {task.id for task in chosen_tasks({"": output}, where)[""]} if where else every
    if split and every:
        test = held_out(output, share or _TEST_SHARE)
        if not (chosen := chosen & test if split is Split.TEST else chosen - test):
            raise InputError(f"--where leaves no task of the {split} split.", "Widen it.")
    return chosen


def _summary(kind: Format, done: Exported) -> str:
    tasks, dataset = counted(len(done.tasks), "task"), shlex.quote(str(done.dataset))
    if kind is Format.TRAJECTORIES:
        return f"The attempts at {tasks} are written to {done.dataset}."
    build = [f"sh {shlex.quote(str(done.build_script))}"] if done.build_script else []
    check = (
        f"harbor run -p {dataset} -a oracle"
        if kind is Format.HARBOR
        else f"python -m swebench.harness.run_evaluation -d {dataset} -p gold -id gold"
    )
    return "\n  ".join(
        [f"{tasks} written to {done.dataset}. To run the references:", *build, check]
    )
