"""The files with which an exported task is graded: the referee, its rules and the verifier."""

import gzip
import io
import json
import os
import tarfile
from importlib.resources import files

from stress_stack.domain.files import INLINE_TESTS
from stress_stack.environment.image import PROJECT_FOLDER
from stress_stack.sandbox import inside
from stress_stack.sandbox.process import Limits
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Entry, Mode, Tree
from stress_stack.store.values import readable
from stress_stack.tasks.export.checkout import VERBATIM
from stress_stack.tasks.export.source import Source
from stress_stack.tasks.solution import MOST_PATCH_BYTES, made_folders, swept

PYTHON = "python3 -I -S"
UNRESOLVED = 3
"""The referee's exit status for that verdict."""


def referee(source: Source) -> Tree:
    record, start = source.record, source.input
    links = {path: entry for path, entry in start.entries.items() if entry.mode is Mode.LINK}
    restore = swept(source.verifier, record.language)
    laid = source.verifier.folder("files").edit({INLINE_TESTS: None}).entries
    laid = {**laid, **source.environment.folder(f"{PROJECT_FOLDER}/tree").entries}
    rules = {
        "restore": restore,
        "given": {p: e.digest for p, e in start.entries.items() if p in laid or restore.covers(p)},
        "laid": {path: entry.digest for path, entry in laid.items()},
        "tests": {test: label(test) for test in record.fail_to_pass + record.pass_to_pass},
        "links": {path: os.fsdecode(start.objects.get(e.digest)) for path, e in links.items()},
        "made_folders": made_folders(record.language),
        "user": inside.USER_ID,
        "variables": dict(inside.FIXED_VARIABLES),
        "seconds": record.timeout,
        "output_bytes": Limits().output_bytes,
        "patch_bytes": MOST_PATCH_BYTES,
    }
    return Tree.of(
        start.objects,
        {
            "referee.py": script("referee.py"),
            "rules.json": readable(rules),
            "attributes": VERBATIM,
            "verifier.tar.gz": archive(source.verifier),
        },
    )


def label(test: str) -> str:
    """The id itself if a line of a log can carry it, and else the id as a JSON string."""
    is_plain = test.isprintable() and test == test.strip() and ">>>>>" not in test
    if test and is_plain and not test.startswith('"'):
        return test
    return json.dumps(test).replace(">", r"\u003e")


def script(name: str) -> bytes:
    return (files(__package__) / "scripts" / name).read_bytes()


def executable(objects: Objects, text: str) -> Entry:
    return Entry(Mode.EXECUTABLE, objects.put(text.encode()))


def archive(tree: Tree) -> bytes:
    """The same bytes for the same tree. It unpacks as root's, for all to read."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for path, entry in tree.entries.items():
            member, content = tarfile.TarInfo(path), tree.objects.get(entry.digest)
            member.mode = 0o644 if entry.mode is Mode.FILE else 0o755
            if entry.mode is Mode.LINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(content)
            else:
                member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return gzip.compress(packed.getvalue(), mtime=0)
