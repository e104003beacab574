"""Packs the referee and the collector, each with the verdict rules that `grade` uses too."""

import gzip
import io
import json
import os
import tarfile
from importlib.resources import files

from stress_stack import runners
from stress_stack.sandbox import process_setup
from stress_stack.sandbox.process import Limits
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Entry, Mode, Tree
from stress_stack.store.values import readable
from stress_stack.tasks.export.image import VERBATIM
from stress_stack.tasks.export.source import TaskToExport
from stress_stack.tasks.grade import rules_of

PYTHON = "python3 -I -S -B"


def referee(task: TaskToExport) -> Tree:
    """The program that grades one task, with all that it needs to."""
    record = task.record
    settings = {
        "rules": rules_of(task)._asdict(),
        "targets": record.fail_to_pass,
        "others": record.pass_to_pass,
        "labels": {test: label(test) for test in record.fail_to_pass + record.pass_to_pass},
        "user": process_setup.USER_ID,
        "variables": dict(process_setup.FIXED_VARIABLES),
        "seconds": record.timeout,
        "output_bytes": Limits().output_bytes,
    }
    data = {
        "settings.json": readable(settings),
        "attributes": VERBATIM,
        "verifier.tar.gz": archive(task.verifier),
    }
    return program(task.objects, _script("referee.py")).edit(data)


def collector(objects: Objects) -> Tree:
    return program(objects, _script("collect.py"))


def program(objects: Objects, script: bytes) -> Tree:
    """A folder that `python3 FOLDER` runs, where stress-stack is not installed.

    It has the verdict rules under their own package's name, so the script imports them as we do.
    """
    content = {"__main__.py": script, "stress_stack/__init__.py": b""}
    for name in ("__init__.py", "restore.py", "verdict.py"):
        content[f"stress_stack/runners/{name}"] = (files(runners) / name).read_bytes()
    return Tree.of(objects, content)


def label(test: str) -> str:
    """The id itself if a line of a log can carry it, and else the id as a JSON string."""
    is_plain = test.isprintable() and test == test.strip() and ">>>>>" not in test
    if test and is_plain and not test.startswith('"'):
        return test
    return json.dumps(test).replace(">", r"\u003e")


def executable(objects: Objects, text: str) -> Entry:
    return Entry(Mode.EXECUTABLE, objects.put(text.encode()))


def archive(tree: Tree) -> bytes:
    """A .tar.gz that is the same for the same tree. Its files are root's, and all can read them."""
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


def _script(name: str) -> bytes:
    return (files(__package__) / "scripts" / name).read_bytes()
