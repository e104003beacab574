"""SWE-bench's rows, and the build contexts of the images that they name."""

import base64
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from stress_stack.store.objects import Objects
from stress_stack.store.trees import Edit, Tree
from stress_stack.tasks.export.checkout import commit_id
from stress_stack.tasks.export.image import build_context
from stress_stack.tasks.export.judging import (
    PYTHON,
    UNRESOLVED,
    archive,
    executable,
    label,
    referee,
)
from stress_stack.tasks.export.reference import split_reference
from stress_stack.tasks.export.source import Source

BUILD_SCRIPT = "build.sh"
# The harness pulls an image that it lacks, and nobody can publish one under this name.
_REGISTRY = "stress-stack.invalid"

_STEPS = """
COPY patch /usr/local/bin/patch
RUN chmod 755 /usr/local/bin/patch
"""
_PATCH = """\
#!/bin/sh
# SWE-bench gives `patch` a prediction that git refused. As root, that could write into .git, and
# so choose what the harness's next git command runs.
case $* in
*--batch*" -i /tmp/patch.diff") ;;
*) exec /usr/bin/patch "$@" ;;
esac
# Without --binary, a diff only says that a binary file differs, which no tool can apply.
rest=$(mktemp) || exit 2
LC_ALL=C awk '
  /^diff / { if (!stub) printf "%s", part; part = ""; stub = 0 }
  /^Binary files .* differ/ {
    print "discarded: " $0 > "/dev/stderr"; stub = part !~ /\\n@@ /; next
  }
  { part = part $0 "\\n" }
  END { if (!stub) printf "%s", part }' /tmp/patch.diff >"$rest"
# The harness has just tried `git apply --reject`, which applies all that it can.
if grep -aq '^Binary files .* differ' /tmp/patch.diff; then
  git apply --reverse --check --recount "$rest" 2>/dev/null && exit
fi
exec git apply --verbose --recount "$rest"
"""
_EVAL = """\
#!/bin/bash
set -uxo pipefail
set +x
exec 2>&1
folder=$(mktemp -d)
base64 -d <<'END-OF-REFEREE' | tar -xz -C "$folder"
{payload}END-OF-REFEREE
results=$({python} "$folder/referee.py")
status=$?
[ $status = 0 ] || [ $status = {unresolved} ] || echo '>>>>> Tests Errored'
echo '>>>>> Start Test Output'
printf '%s\\n' "$results"
[ $status = 0 ]
echo '>>>>> End Test Output'
"""
_BUILD = """\
#!/bin/sh
# Builds the images that the rows name. Any arguments are passed to each `docker build`.
set -eu
here=$(dirname "$0")
"""


@dataclass(frozen=True)
class Row:
    repo: str
    instance_id: str
    base_commit: str
    patch: str
    test_patch: str
    problem_statement: str
    hints_text: str
    created_at: str
    version: str
    FAIL_TO_PASS: str
    PASS_TO_PASS: str
    environment_setup_commit: str
    image: str
    eval_script: str
    log_parser: str = "parse_log_jest_json"
    """For every language: the parser for pytest cuts an id at its first space."""
    eval_type: str = "pass_and_fail"


def dataset(objects: Objects, sources: Sequence[Source]) -> tuple[list[Row], Tree]:
    rows, build = [], _BUILD
    images: dict[str, Edit] = {}
    for source in sources:
        context = build_context(source, _STEPS, {"patch": executable(objects, _PATCH)})
        name = "-".join(re.findall(r"[a-z0-9]+", source.record.id.lower()))
        image = f"{_REGISTRY}/{name}:{context.digest[:12]}"
        folder = f"{name}-{context.digest[:12]}" if name in images else name
        images[folder] = context
        build += f'docker build "$@" --tag {image} "$here/{folder}"\n'
        rows.append(_row(source, image))
    return rows, Tree.of(objects, {**images, BUILD_SCRIPT: executable(objects, build)})


def document(rows: Sequence[Row], suffix: str) -> bytes:
    """ASCII only: the loader reads in the locale's encoding, and splits at any line separator."""
    if suffix == ".json":
        return json.dumps([asdict(row) for row in rows], indent=2).encode() + b"\n"
    return "".join(json.dumps(asdict(row)) + "\n" for row in rows).encode()


def _row(source: Source, image: str) -> Row:
    record, commit = source.record, commit_id(source.input)
    reference = split_reference(source)
    payload = base64.encodebytes(archive(referee(source))).decode()
    place = re.split(r"[/:]+", record.provenance.repository.rstrip("/").removesuffix(".git"))
    return Row(
        repo="/".join(place[-2:]),
        instance_id=record.id,
        base_commit=commit,
        patch=reference.patch,
        test_patch=reference.test_patch,
        problem_statement=source.instruction,
        hints_text="",
        created_at=f"{record.provenance.date}T00:00:00Z",
        version=source.environment.digest[:12],
        FAIL_TO_PASS=json.dumps([label(test) for test in record.fail_to_pass]),
        PASS_TO_PASS=json.dumps([label(test) for test in record.pass_to_pass]),
        environment_setup_commit=commit,
        image=image,
        eval_script=_EVAL.format(payload=payload, python=PYTHON, unresolved=UNRESOLVED),
    )
