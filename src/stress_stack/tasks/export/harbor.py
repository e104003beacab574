"""The export for Harbor: a folder for each task.

The collector takes the solver's diff from its container, and the referee grades that diff in a
second, fresh one.
"""

import json
import re
import shlex
import stat
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import quote
from stress_stack.sandbox.process import TREE
from stress_stack.sandbox.process_setup import USER
from stress_stack.store.objects import Objects
from stress_stack.store.patches import diff
from stress_stack.store.trees import Edit, Tree
from stress_stack.store.values import readable
from stress_stack.tasks.export.destination import Exported, check_destination, write_export
from stress_stack.tasks.export.image import BUILD_SCRIPT, build_context, build_script, image_name
from stress_stack.tasks.export.script_files import PYTHON, collector, executable, referee
from stress_stack.tasks.export.scripts.referee import SCORE_PREFIX, UNRESOLVED
from stress_stack.tasks.export.source import Reward, TaskChoice, TaskToExport, tasks_to_export

_PATCH = "/handover/solution.diff"
_COLLECTOR = "/opt/collector"
_SPARE_SECONDS = 300

_REGISTRY = "registry.json"
_IMAGE_LIST = "images.txt"
_DATASET = "stress-stack"
_PREFIX = re.compile(r"[a-z0-9]+([._-][a-z0-9]+)*(:[0-9]+)?(/[a-z0-9]+([._-][a-z0-9]+)*)*")

# The verifier and the collector run as root, the images' own user: `verifiers` refuses to be told.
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
{solver_image}workdir = "{tree}"
memory_mb = {memory}
build_timeout_sec = 3600
network_mode = "{setup_network}"

[verifier]
timeout_sec = {seconds}
environment_mode = "separate"

[verifier.environment]
{verifier_image}\
workdir = "{tree}"
memory_mb = {memory}
build_timeout_sec = 3600
network_mode = "no-network"

[[verifier.collect]]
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
chmod 700 /logs /tests || exit 2
results=$({PYTHON} /tests/referee {_PATCH})
case $? in
0) reward=1 ;;
{UNRESOLVED}) reward=0 ;;
*) exit 2 ;; # With no reward, Harbor reports an error.
esac
printf '%s\\n' "$results"
score=${{results##*"{SCORE_PREFIX}"}}
%REWARD%echo $reward >/logs/verifier/reward.txt
# Harbor prefers reward.json, and works out pass@k only for trials that have a single reward.
[ "${{STRESS_STACK_SCORE:-}}" = off ] && exit
case $reward in 0 | 1) reward=$reward.0 ;; esac
printf '{{"reward": %s, "score": %s}}\\n' "$reward" "$score" >/logs/verifier/reward.json
"""
_SOLVE = f"""\
#!/bin/sh
set -eu
cd {TREE}
git update-index -q --refresh
git apply --index --whitespace=nowarn /solution/solution.diff
"""


@dataclass(frozen=True)
class HarborOptions:
    online_setup: bool = False
    """Whether Harbor may use the network to install an agent, before that starts."""
    images: str | None = None
    """The start of the images' names. Without it, the harness builds the Dockerfiles itself."""
    reward: Reward = Reward.RESOLVED


def export_harbor(output: Path, to: Path, choice: TaskChoice, options: HarborOptions) -> Exported:
    """The solver has no network, or it could download the project's later release: the answer.

    Harbor itself lets an agent reach its model.
    """
    if options.images is not None and not _PREFIX.fullmatch(options.images.rstrip("/")):
        raise InputError(
            f"--images can't start an image's name: {quote(options.images)}.",
            "Write it in lower case, like registry.example.com/team.",
        )
    check_destination(output, to)
    with tempfile.TemporaryDirectory() as scratch:
        objects = Objects(Path(scratch))
        tasks = tasks_to_export(output, objects, choice)
        folders = {task.record.id: _task_folder(task, options) for task in tasks}
        content = Tree.of(objects, folders)
        if options.images:
            content = content.edit(_for_named_images(objects, folders, options.images))
        notes = write_export(to, "harbor", content)
    # Harbor copies these with their modes, for another user to run: the umask must not count.
    for name in folders:
        solution = to / name / "solution"
        for path in (solution, *solution.iterdir()):
            path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
    return Exported(tuple(folders), to, to / BUILD_SCRIPT if options.images else None, notes)


def _for_named_images(
    objects: Objects, folders: Mapping[str, Tree], prefix: str
) -> dict[str, Edit]:
    """A script that builds them, and the list of tasks by which `verifiers` finds those in git."""
    contexts = {
        image: f"{name}/{context}"
        for name, folder in folders.items()
        for context, image in _images(prefix, name, folder).items()
    }
    dataset = {
        "name": _DATASET,
        "version": Tree.of(objects, folders).digest[:12],
        "description": "Tasks made by stress-stack.",
        "tasks": [{"name": name, "path": name} for name in folders],
    }
    return {
        BUILD_SCRIPT: executable(objects, build_script(contexts)),
        _IMAGE_LIST: "".join(f"{image}\n" for image in contexts).encode(),
        _REGISTRY: readable([dataset]),
    }


def _images(prefix: str, task_id: str, folder: Tree) -> dict[str, str]:
    """By the folder that each is built from."""
    return {
        context: image_name(prefix.rstrip("/"), f"{task_id}-{role}", folder.folder(context))
        for context, role in (("environment", "solver"), ("tests", "verifier"))
    }


def _task_folder(task: TaskToExport, options: HarborOptions) -> Tree:
    objects = task.objects
    graded = "reward=$score\n" if options.reward is Reward.SCORE else ""
    test = executable(objects, _TEST.replace("%REWARD%", graded))
    folder = Tree.of(
        objects,
        {
            "instruction.md": task.shipped.instruction.encode(),
            "environment": build_context(task, _SOLVER_STEPS, {"collector": collector(objects)}),
            "tests": build_context(
                task, _VERIFIER_STEPS, {"referee": referee(task), "test.sh": test}
            ),
            "solution/solve.sh": executable(objects, _SOLVE),
            "solution/solution.diff": diff(task.input, task.solution),
        },
    )
    images = _images(options.images, task.record.id, folder) if options.images else {}
    config = _config(task, options.online_setup, images)
    return folder.edit({"task.toml": config.encode(errors="replace")})


def _config(task: TaskToExport, online_setup: bool, images: Mapping[str, str]) -> str:
    named = {context: f'docker_image = "{image}"\n' for context, image in images.items()}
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
        solver_image=named.get("environment", ""),
        verifier_image=named.get("tests", ""),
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
