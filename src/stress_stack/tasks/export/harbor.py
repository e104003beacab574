"""Harbor's task folders. The solver's diff is graded in a second, fresh container."""

import json
import re
import shlex
from collections.abc import Sequence

from stress_stack.sandbox.inside import USER
from stress_stack.sandbox.process import TREE
from stress_stack.store.objects import Objects
from stress_stack.store.patches import diff
from stress_stack.store.trees import Tree
from stress_stack.tasks.export.image import build_context
from stress_stack.tasks.export.judging import PYTHON, UNRESOLVED, executable, referee, script
from stress_stack.tasks.export.source import Source
from stress_stack.tasks.solution import made_folders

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
command = "{python} {collector}/collect.py {collector}/input.git {patch} {made}"
"""
_SOLVER_STEPS = f"""
COPY collect.py {_COLLECTOR}/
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
{PYTHON} /tests/referee/referee.py {_PATCH}
case $? in
0) echo 1 >/logs/verifier/reward.txt ;;
{UNRESOLVED}) echo 0 >/logs/verifier/reward.txt ;;
*) exit 2 ;; # With no reward, Harbor reports an error.
esac
"""
_SOLVE = f"""\
#!/bin/sh
set -eu
cd {TREE}
git update-index -q --refresh
git apply --index --whitespace=nowarn /solution/solution.diff
"""


def dataset(objects: Objects, sources: Sequence[Source], online_setup: bool = False) -> Tree:
    """With a network, a solver could download the project's later release, and so the answer.

    Harbor itself lets an agent reach its model. `online_setup` lets it install that agent first.
    """
    tasks = {source.record.id: _task(objects, source, online_setup) for source in sources}
    return Tree.of(objects, tasks)


def _task(objects: Objects, source: Source, online_setup: bool) -> Tree:
    collector = script("collect.py")
    test = executable(objects, _TEST)
    return Tree.of(
        objects,
        {
            "instruction.md": source.instruction.encode(),
            "task.toml": _config(source, online_setup).encode(errors="replace"),
            "environment": build_context(source, _SOLVER_STEPS, {"collect.py": collector}),
            "tests": build_context(
                source, _VERIFIER_STEPS, {"referee": referee(source), "test.sh": test}
            ),
            "solution/solve.sh": executable(objects, _SOLVE),
            "solution/solution.diff": diff(source.input, source.solution),
        },
    )


def _config(source: Source, online_setup: bool) -> str:
    record = source.record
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
        name=_string(f"stress-stack/{name}"),
        metadata="\n".join(f"{key} = {_string(value)}" for key, value in metadata.items() if value),
        memory=-(-record.environment.memory // 2**20),
        seconds=record.timeout + _SPARE_SECONDS,
        setup_network="public" if online_setup else "no-network",
        spare=_SPARE_SECONDS,
        patch=_PATCH,
        collector=_COLLECTOR,
        made=shlex.join(made_folders(record.language)),
        python=PYTHON,
        user=USER,
        tree=TREE,
    )


def _string(text: str) -> str:
    """TOML has JSON's escapes, but no surrogate pairs and no bare DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
