"""Runs the Python test runner, or plain pytest, on a small project.

KIT_PYTHON names another interpreter to do it with; that one needs pytest and coverage.
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from textwrap import dedent

from uv import find_uv_bin

from stress_stack.backends.python import LANGUAGE as PYTHON
from stress_stack.domain.runner_protocol import (
    FileCoverage,
    LoadError,
    Outcome,
    RunReport,
    TestResult,
)

_DESCRIBE = """
import json, os, sys, coverage, pluggy, pytest
sites = [entry for entry in sys.path if entry.endswith("-packages")]
sites += [os.path.dirname(module.__path__[0]) for module in (pytest, pluggy, coverage)]
print(json.dumps([os.path.realpath(sys.executable), "%d.%d" % sys.version_info[:2], sites]))
"""
# Installed beside pytest, and slow to start.
_UNUSED = ["-pno:hypothesispytest", "-pno:anyio"]


@cache
def _interpreter() -> tuple[str, str, list[str]]:
    python = os.environ.get("KIT_PYTHON", sys.executable)
    return tuple(json.loads(subprocess.check_output([python, "-c", _DESCRIBE])))


def install(folder: Path, *requirements: str) -> Path:
    """A folder of real packages, for `PythonProject.use`."""
    target = folder / "site-packages"
    options = ["--quiet", "--system-certs", "--python", _interpreter()[0], "--target", target]
    subprocess.run([find_uv_bin(), "pip", "install", *options, *requirements], check=True)
    return target


def write(root: Path, files: dict[str, str]) -> None:
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(dedent(text).lstrip("\n"), encoding="utf-8")


@dataclass(frozen=True)
class Run:
    status: int
    log: str
    report: RunReport

    @property
    def outcomes(self) -> dict[str, str]:
        """By the part of each id after its file."""
        return {r.id.partition("::")[2]: r.outcome.value for r in self.report.results}

    def result(self, name: str) -> TestResult:
        (found,) = [r for r in self.report.results if r.id.endswith(f"::{name}")]
        return found


class PythonProject:
    """A tree, a verifier, and an environment that has the tree after its own packages."""

    def __init__(self, root: Path, files: dict[str, str]) -> None:
        self.tree, self.verifier, self.out = root / "tree", root / "verifier", root / "out"
        self.tree.mkdir()
        write(self.tree, files)
        for path, content in PYTHON.runner.files().items():
            (self.verifier / path).parent.mkdir(parents=True, exist_ok=True)
            (self.verifier / path).write_bytes(content)
        executable, version, sites = _interpreter()
        self.python = root / "env/bin/python"
        self.packages = root / f"env/lib/python{version}/site-packages"
        write(root, {"env/pyvenv.cfg": f"home = {Path(executable).parent}\n"})
        write(self.packages, {"project.pth": "\n".join([*dict.fromkeys(sites), str(self.tree)])})
        self.python.parent.mkdir()
        self.python.symlink_to(executable)
        self.options = list(_UNUSED)
        self.variables = {"PATH": os.environ["PATH"], "KIT_PYTHON": str(self.python)}

    def use(self, packages: Path) -> "PythonProject":
        write(self.packages, {"more.pth": str(packages)})
        return self

    def start(self, *arguments: object, **request: object) -> subprocess.CompletedProcess[str]:
        request["patience"] = request.pop("test_timeout", None)  # Its name in request.json.
        request["options"] = [*self.options, *request.get("options", [])]
        (self.verifier / "request.json").write_text(json.dumps(request))
        return self._execute("sh", self.verifier / "run.sh", *arguments)

    def run(self, **request: object) -> Run:
        process = self.start(self.tree, self.out, **request)
        assert process.returncode in (0, 1), process.stdout
        fields = json.loads((self.out / "report.json").read_text(encoding="ascii"))
        fields["results"] = tuple(
            TestResult(**{**r, "outcome": Outcome(r["outcome"])}) for r in fields["results"]
        )
        fields["load_errors"] = tuple(LoadError(**error) for error in fields["load_errors"])
        fields["coverage"] = tuple(FileCoverage(**file) for file in fields["coverage"])
        return Run(process.returncode, process.stdout, RunReport(**fields))

    def plain(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return self._execute(self.python, "-m", "pytest", *self.options, *arguments)

    def _execute(self, *argv: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [str(argument) for argument in argv],
            cwd=self.tree,
            env=self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=120,
        )


# A small task to grade: `calc.double` is to be written.
TESTS = {
    "tests/conftest.py": "import calc",
    "tests/test_plain.py": """
        import calc
        def test_other(): pass
        def test_target(): assert calc.double(2) == 4
    """,
    "tests/test_close.py": """
        import pytest
        import calc
        def test_target():
            answer = calc.double(2)
            assert answer == pytest.approx(4)
    """,
    "tests/test_case.py": """
        import unittest
        import calc
        class Case(unittest.TestCase):
            def test_target(self):
                with self.subTest():
                    answer = calc.double(2)
                    self.assertEqual(answer, 4)
    """,
}
PLAIN = "tests/test_plain.py::test_target"
CLOSE = "tests/test_close.py::test_target"
CASE = "tests/test_case.py::Case::test_target"
RESTORE = {"folders": ["tests"], "names": ["conftest.py", "pytest.ini"]}


def project_with(tmp_path, solution, tests=TESTS):
    project = PythonProject(tmp_path, {**tests, **solution})
    write(project.verifier / "files", tests)
    return project


def grade(project, target, **changes):
    request = {"required": [target], "targets": [target], "paths": [target.split("::")[0]]}
    return project.run(**{**request, "restore": RESTORE, "allowed_alterations": [], **changes})
