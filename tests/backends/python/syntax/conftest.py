import subprocess
import sys
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path

import pytest

from stress_stack.backends.python.syntax.dialect import syntax as python_syntax
from stress_stack.syntax.protocol import Syntax


@pytest.fixture(scope="session")
def syntax() -> Syntax:
    return python_syntax()


@pytest.fixture(scope="session")
def load() -> Callable[[bytes | str], dict]:
    """Runs a module's source, and gives its names."""

    def load(source: bytes | str) -> dict:
        names = {"__name__": "sample"}
        exec(compile(source, "sample.py", "exec", dont_inherit=True), names)
        return names

    return load


@pytest.fixture
def run_in(tmp_path: Path) -> Callable[[Mapping[str, bytes], str], str]:
    """Runs a script in a tree, and gives what it printed or the last line of its error."""
    numbers = count()

    def run_in(files: Mapping[str, bytes], script: str) -> str:
        root = tmp_path / str(next(numbers))
        for path, source in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(source)
        command = [sys.executable, "-S", "-B", "-c", script]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
        return done.stderr.splitlines()[-1] if done.returncode else done.stdout.strip()

    return run_in
