"""Which edits to stress-stack repeat which half of validation."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import stress_stack

DIGESTS = """
from stress_stack.engine.code_digest import code_digest
for name in ("gates.step", "statement.step", "validate"):
    print(name, code_digest(f"stress_stack.tasks.{name}"))
"""


def digests_after_editing(folder, pattern):
    files = [file for file in (folder / "stress_stack/tasks").glob(pattern) if file.is_file()]
    assert files
    for file in files:
        file.write_text(file.read_text() + "# edited\n")
    command = [sys.executable, "-B", "-c", DIGESTS]
    printed = subprocess.check_output(command, cwd=folder, text=True)
    return dict(map(str.split, printed.splitlines()))


@pytest.fixture(scope="module")
def edit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(stress_stack.__file__).parent, folder / "stress_stack", ignore=skipped)
    return partial(digests_after_editing, folder)


@pytest.mark.parametrize(
    ("pattern", "repeated"),
    [
        ("statement/*.py", {"statement.step", "validate"}),
        ("sources/*.py", {"statement.step", "validate"}),
        ("gates/statement.py", {"statement.step", "validate"}),
        ("gates/strong.py", {"gates.step", "validate"}),
    ],
)
def test_new_wording_repeats_no_gate_but_those_on_the_statement(edit, pattern, repeated):
    before, after = edit(pattern), edit(pattern)
    assert {name for name in before if before[name] != after[name]} == repeated
