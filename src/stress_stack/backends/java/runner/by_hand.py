"""`run-tests`, with which a solver runs the tests that it can see."""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path

from stress_stack.runners.main import run

from .model import TREE

_USAGE = """\
usage: run-tests [FILE_OR_FOLDER...] [-JVM_OPTION...]
Compiles the project and runs these of its tests, or else all of them, with no network."""


def main(arguments: list[str]) -> int:
    options = [word for word in arguments if word.startswith("-")]
    paths = [Path(word).resolve() for word in arguments if word not in options]
    if {"-h", "--help"} & {*options} or not all(path.exists() for path in paths):
        print(_USAGE)
        return 2
    with tempfile.TemporaryDirectory() as out:
        request = Path(out, "request.json")
        fields = {"paths": [os.path.relpath(path, TREE) for path in paths], "options": options}
        request.write_text(json.dumps(fields))
        if status := run([TREE, out], str(request)):
            return status
        report = json.loads(Path(out, "report.json").read_text())
    outcomes = {result["outcome"] for result in report["results"]}
    return int(bool(report["load_errors"] or outcomes - {"passed", "skipped"} or not outcomes))
