"""The export for SWE-bench: a row for each task, and build contexts for the images they name."""

import base64
import json
import re
import string
import tempfile
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from stress_stack.backends.language import language
from stress_stack.domain.files import INLINE_TESTS, Digest, Restore
from stress_stack.store.atomic import write_atomically
from stress_stack.store.objects import Objects, digest_of
from stress_stack.store.patches import diff
from stress_stack.store.trees import Edit, Tree
from stress_stack.tasks.export.destination import (
    Exported,
    check_destination,
    check_own_file,
    write_export,
)
from stress_stack.tasks.export.image import (
    BUILD_SCRIPT,
    build_context,
    build_script,
    commit_id,
    image_name,
    is_utf8,
)
from stress_stack.tasks.export.script_files import (
    PYTHON,
    archive,
    executable,
    label,
    referee,
)
from stress_stack.tasks.export.scripts.referee import UNRESOLVED
from stress_stack.tasks.export.source import TaskChoice, TaskToExport, tasks_to_export

_ROWS = "instances.jsonl"
_IMAGES = "images"
_ROWS_ID = "rows.id"
# The harness pulls an image that it lacks, and nobody can publish one under this name.
_REGISTRY = "stress-stack.invalid"
_FILE_START = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_INDEX_LINE = re.compile(rb"^index (\w+)\.\.(\w+).*\n", re.MULTILINE)
_LINE_LENGTHS = (string.ascii_uppercase + string.ascii_lowercase).encode()

_STEPS = """
COPY patch /usr/local/bin/patch
RUN chmod 755 /usr/local/bin/patch
# The harness keeps a container up with `tail`, which ignores SIGTERM, and would wait 15 s for it.
STOPSIGNAL SIGKILL
"""
_PATCH_PROGRAM = """\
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
# This script holds the tests, and the user that runs a solution must not read them.
chmod go= "$0" 2> /dev/null
folder=$(mktemp -d)
base64 -d <<'END-OF-REFEREE' | tar -xz -C "$folder"
{payload}END-OF-REFEREE
results=$({python} "$folder")
status=$?
[ $status = 0 ] || [ $status = {unresolved} ] || echo '>>>>> Tests Errored'
echo '>>>>> Start Test Output'
printf '%s\\n' "$results"
[ $status = 0 ]
echo '>>>>> End Test Output'
"""


@dataclass(frozen=True)
class SweBenchRow:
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
    """It is used for every language, since the parser for pytest cuts an id at its first space."""
    eval_type: str = "pass_and_fail"


@dataclass(frozen=True)
class ReferencePatches:
    """A task's reference solution as two patches, which survive being JSON text."""

    patch: str
    test_patch: str
    """The changes to what the verifier restores. It applies before `patch`, or after."""


def export_swebench(output: Path, to: Path, choice: TaskChoice) -> Exported:
    """`to` is the file of rows if it is named like one, and else a folder."""
    is_file = to.suffix in (".json", ".jsonl")
    file = to if is_file else to / _ROWS
    folder = to.with_name(f"{to.name}.{_IMAGES}") if is_file else to / _IMAGES
    check_destination(output, folder if is_file else to)
    if is_file:
        check_own_file(file, folder / _ROWS_ID)
    with tempfile.TemporaryDirectory() as scratch:
        objects = Objects(Path(scratch))
        tasks = list(tasks_to_export(output, objects, choice))
        rows, images = _dataset(objects, tasks)
        document = _document(rows, file.suffix)
        if is_file:
            # The old rows go first, so that they never outlast the record that they are ours.
            file.unlink(missing_ok=True)
            content = images.edit({_ROWS_ID: digest_of(document).encode()})
            notes = write_export(folder, "swebench", content)
            write_atomically(file, document)
        else:
            content = Tree.of(objects, {_ROWS: document, _IMAGES: images})
            notes = write_export(to, "swebench", content)
    return Exported(tuple(row.instance_id for row in rows), file, folder / BUILD_SCRIPT, notes)


def split_reference(task: TaskToExport) -> ReferencePatches:
    start, solution = task.input, task.solution
    restore = task.request.restore or Restore((), ())
    laid = task.verifier.folder("files").entries
    has_inline_tests = any(path.startswith(f"{INLINE_TESTS}/") for path in laid)
    inline = language(task.record.language).inline if has_inline_tests else None
    fix: dict[str, Edit] = {}
    for path in start.differences(solution):
        if path in laid or restore.covers(path):
            continue
        fix[path] = solution.entries.get(path)
        if inline and f"{INLINE_TESTS}/{path}.json" in laid and path in start and path in solution:
            fix[path] = inline.graft(solution[path], start[path])
    fixed = start.edit(fix)
    return ReferencePatches(_text_diff(start, fixed), _text_diff(fixed, solution))


def _dataset(objects: Objects, tasks: Sequence[TaskToExport]) -> tuple[list[SweBenchRow], Tree]:
    rows, folders = [], {}
    images: dict[str, Edit] = {}
    for task in tasks:
        context = build_context(task, _STEPS, {"patch": executable(objects, _PATCH_PROGRAM)})
        image = image_name(_REGISTRY, task.record.id, context)
        name, _, tag = image.rpartition("/")[2].partition(":")
        folders[image] = f"{name}-{tag}" if name in images else name
        images[folders[image]] = context
        rows.append(_row(task, image))
    return rows, Tree.of(
        objects, {**images, BUILD_SCRIPT: executable(objects, build_script(folders))}
    )


def _document(rows: Sequence[SweBenchRow], suffix: str) -> bytes:
    """It is ASCII, since SWE-bench reads in the locale's encoding and splits at any line end."""
    if suffix == ".json":
        return json.dumps([asdict(row) for row in rows], indent=2).encode() + b"\n"
    return "".join(json.dumps(asdict(row)) + "\n" for row in rows).encode()


def _row(task: TaskToExport, image: str) -> SweBenchRow:
    record, commit = task.record, commit_id(task.input)
    reference = split_reference(task)
    payload = base64.encodebytes(archive(referee(task))).decode()
    place = re.split(r"[/:]+", record.provenance.repository.rstrip("/").removesuffix(".git"))
    return SweBenchRow(
        repo="/".join(place[-2:]),
        instance_id=record.id,
        base_commit=commit,
        patch=reference.patch,
        test_patch=reference.test_patch,
        problem_statement=task.shipped.instruction,
        hints_text="",
        created_at=f"{record.provenance.date}T00:00:00Z",
        version=task.environment.digest[:12],
        FAIL_TO_PASS=json.dumps([label(test) for test in record.fail_to_pass]),
        PASS_TO_PASS=json.dumps([label(test) for test in record.pass_to_pass]),
        environment_setup_commit=commit,
        image=image,
        eval_script=_EVAL.format(payload=payload, python=PYTHON, unresolved=UNRESOLVED),
    )


def _text_diff(before: Tree, after: Tree) -> str:
    """A file whose hunks are not UTF-8 is given as a binary patch."""
    files = _FILE_START.split(diff(before, after))
    return b"".join(f if is_utf8(f) else _as_binary(before.objects, f) for f in files).decode()


def _as_binary(objects: Objects, patch: bytes) -> bytes:
    index = next(_INDEX_LINE.finditer(patch))
    old, new = (objects.get(Digest(d.decode())) if d.strip(b"0") else b"" for d in index.groups())
    return patch[: index.end()] + b"GIT binary patch\n" + _literal(new) + _literal(old)


def _literal(content: bytes) -> bytes:
    """A whole file in git's binary patch format: deflated, then in base 85."""
    packed, width = zlib.compress(content), len(_LINE_LENGTHS)
    pieces = (packed[at : at + width] for at in range(0, len(packed), width))
    lines = (b"%c%s\n" % (_LINE_LENGTHS[len(p) - 1], base64.b85encode(p, pad=True)) for p in pieces)
    return b"literal %d\n%s\n" % (len(content), b"".join(lines))
