"""Hands a task to a solver that works outside stress-stack, such as a person or a chat session.

    python benchmarks/blind_trial.py TASK_DIR FOLDER

FOLDER gets `instruction.md`, a copy of the input as `repo/`, and a script `run`. With that,
`./run COMMAND...` runs a command on a copy of `repo/` in the task's own environment, with no
network and none of the held-back tests. Afterwards `stress-stack grade TASK_DIR --tree FOLDER/repo`
gives the verdict.
"""

import shlex
import shutil
import sys
from pathlib import Path

from stress_stack.environment.shipped_dockerfiles import PROJECT_FOLDER
from stress_stack.sandbox.process import PROJECT, Limits, Process
from stress_stack.spec.loader import load_spec
from stress_stack.store.patches import read_checkout
from stress_stack.tasks.grade import Grader
from stress_stack.tasks.task import INSTRUCTION, StoredTask, load_task

# The project's build may have made files that belong in the tree, such as one with its version.
_START = f'[ ! -d {PROJECT}/tree ] || cp -Rn {PROJECT}/tree/. .; exec "$@"'


def hand_out(task: Path, folder: Path) -> None:
    stored = StoredTask(load_task(task), Grader(load_spec()).objects)
    (folder / "repo").mkdir(parents=True)
    stored.input.write_to(folder / "repo")
    shutil.copyfile(task / INSTRUCTION, folder / INSTRUCTION)
    command = [sys.executable, Path(__file__).resolve(), task.resolve(), folder.resolve()]
    (folder / "run").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    (folder / "run").chmod(0o755)


def run(task: Path, folder: Path, command: list[str]) -> int:
    grader = Grader(load_spec())
    stored = StoredTask(load_task(task), grader.objects)
    sandbox, recipe = grader.sandbox(stored)
    result = sandbox.run(
        Process(
            "a solver's command",
            ("sh", "-c", _START, "sh", *command),
            recipe,
            read_checkout(stored.input, folder / "repo").digest,
            ((PROJECT, stored.environment.folder(PROJECT_FOLDER).digest),),
            limits=Limits(seconds=stored.record.timeout),
        )
    )
    sys.stdout.buffer.write(grader.objects.get(result.log))
    return 0 if result.ok else 1


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    task, folder, command = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]
    sys.exit(run(task, folder, command) if command else hand_out(task, folder))
