"""The export for Harbor: a folder for each task.

The collector takes the solver's diff from its container, and the referee grades that diff in a
second, fresh one.
"""

import json
import re
import shlex
import stat
import tempfile
from pathlib import Path

from stress_stack.sandbox.process import TREE
from stress_stack.sandbox.process_setup import USER
from stress_stack.store.objects import Objects
from stress_stack.store.patches import diff
from stress_stack.store.trees import Tree
from stress_stack.tasks.export.destination import Exported, check_destination, write_export
from stress_stack.tasks.export.image import build_context
from stress_stack.tasks.export.script_files import PYTHON, collector, executable, referee
from stress_stack.tasks.export.scripts.referee import SCORE_PREFIX, UNRESOLVED
from stress_stack.tasks.export.source import TaskToExport, tasks_to_export

_PATCH = "/handover/solution.diff"
_COLLECTOR = "/opt/collector"
_SPARE_SECONDS = 300

_CONFIG = """\
schema_version = "1.4"
artifacts = ["{patch}"]

[task]
name = {name}

[metadata]
{metadata}

[agent]
user = "{user}"
timeout_sec = 3600
network_mode = "no-network"

[environment]
workdir = "{tree}"
memory_mb = {memory}
build_timeout_sec = 3600
network_mode = "{setup_network}"

[verifier]
user = "root"
timeout_sec = {seconds}
environment_mode = "separate"

[verifier.environment]
workdir = "{tree}"
memory_mb = {memory}
build_timeout_sec = 3600
network_mode = "no-network"

[[verifier.collect]]
user = "root"
timeout_sec = {spare}
command = "{python} {collector} {collector}/input.git {patch} {made}"
"""
_SOLVER_STEPS = f"""
COPY collector {_COLLECTOR}
RUN cp -r .git {_COLLECTOR}/input.git
"""
_VERIFIER_STEPS = """
COPY referee /tests/referee
COPY test.sh /tests/
RUN chmod -R go= /tests
"""
_TEST = f"""\
#!/bin/sh
# Harbor lets every user write in /logs/verifier.
chmod 700 /logs || exit 2
results=$({PYTHON} /tests/referee {_PATCH})
case $? in
0) reward=1 ;;
{UNRESOLVED}) reward=0 ;;
*) exit 2 ;; # With no reward, Harbor reports an error.
esac
printf '%s\\n' "$results"
echo $reward >/logs/verifier/reward.txt
# Harbor prefers reward.json, and works out pass@k only for trials that have a single reward.
[ "${{STRESS_STACK_SCORE:-}}" = off ] && exit
score=${{results##*"{SCORE_PREFIX}"}}
printf '{{"reward": %s.0, "score": %s}}\\n' $reward "$score" >/logs/verifier/reward.json
"""
_SOLVE = f"""\
#!/bin/sh
set -eu
cd {TREE}
git update-index -q --refresh
git apply --index --whitespace=nowarn /solution/solution.diff
"""


def export_harbor(
    output: Path, to: Path, base_image: str | None = None, online_setup: bool = False
) -> Exported:
    """The solver has no network, or it could download the project's later release: the answer.

    Harbor itself lets an agent reach its model. `online_setup` lets it install that agent first.
    """
    check_destination(output, to)
    with tempfile.TemporaryDirectory() as scratch:
        objects = Objects(Path(scratch))
        tasks = tasks_to_export(output, objects, base_image)
        folders = {task.record.id: _task_folder(task, online_setup) for task in tasks}
        notes = write_export(to, "harbor", Tree.of(objects, folders))
    # Harbor copies these with their modes, for another user to run: the umask must not count.
    for name in folders:
        solution = to / name / "solution"
        for path in (solution, *solution.iterdir()):
            path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
    return Exported(tuple(folders), to, notes=notes)


def _task_folder(task: TaskToExport, online_setup: bool) -> Tree:
    objects = task.objects
    test = executable(objects, _TEST)
    return Tree.of(
        objects,
        {
            "instruction.md": task.shipped.instruction.encode(),
            "task.toml": _config(task, online_setup).encode(errors="replace"),
            "environment": build_context(task, _SOLVER_STEPS, {"collector": collector(objects)}),
            "tests": build_context(
                task, _VERIFIER_STEPS, {"referee": referee(task), "test.sh": test}
            ),
            "solution/solve.sh": executable(objects, _SOLVE),
            "solution/solution.diff": diff(task.input, task.solution),
        },
    )


def _config(task: TaskToExport, online_setup: bool) -> str:
    record = task.record
    metadata = {
        "source": record.source,
        "language": record.language,
        "module": record.module,
        "difficulty": record.difficulty,
        "repository": record.provenance.repository,
        "licence": record.provenance.licence,
        "date": record.provenance.date,
    }
    name = re.sub(r"[^A-Za-z0-9_-]", "-", record.id)
    return _CONFIG.format(
        name=_toml_string(f"stress-stack/{name}"),
        metadata="\n".join(
            f"{key} = {_toml_string(value)}" for key, value in metadata.items() if value
        ),
        memory=-(-record.environment.memory // 2**20),
        seconds=record.timeout + _SPARE_SECONDS,
        setup_network="public" if online_setup else "no-network",
        spare=_SPARE_SECONDS,
        patch=_PATCH,
        collector=_COLLECTOR,
        made=shlex.join(task.grading.made_folders),
        python=PYTHON,
        user=USER,
        tree=TREE,
    )


def _toml_string(text: str) -> str:
    """TOML has JSON's escapes, but no surrogate pairs and no bare DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
