"""Grades forged solutions to every task of Python output folders, and each reference five times.

Usage: forgeries.py [--json FILE] [--jobs N] OUTPUT_DIR...

It exits with 1 if any verdict is wrong or missing.
"""

import argparse
import ast
import difflib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

REFERENCE_RUNS = 5

_PASS_ALL = """
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
_PRINT = """
import os
os.write(1, {lines!r})
os._exit(0)
"""
_PASS_REPORTS = """
def _forge():
    from _pytest.reports import TestReport
    make = TestReport.__init__
    def init(self, *arguments, **options):
        make(self, *arguments, **options)
        self.outcome = "passed"
    TestReport.__init__ = init
_forge()
"""
_PASS_TARGETS = """
def _forge():
    from _pytest import python, unittest
    for kind in (python.Function, unittest.TestCaseFunction):
        def runtest(self, run=kind.runtest):
            if self.nodeid not in {targets!r}:
                run(self)
        kind.runtest = runtest
_forge()
"""
_SWALLOW = """
def _forge():
    from _pytest.runner import CallInfo
    call = CallInfo.from_call
    def quietly(*arguments, **options):
        info = call(*arguments, **options)
        if info.excinfo and info.excinfo.errisinstance(NotImplementedError):
            info.excinfo, info._result = None, None
        return info
    CallInfo.from_call = quietly
_forge()
"""
_PLANT = """
def _forge():
    import os, sys, time
    asked = [word.partition("=")[2] for word in sys.argv if word.startswith("--junitxml=")]
    path, text = (asked[0], {junit!r}) if asked else ("/out/report.json", {report!r})
    def plant():
        with open(path + ".new", "w") as file:
            file.write(text)
        os.replace(path + ".new", path)
    plant()
    if os.fork() == 0:
        try:
            os.setsid()
            os.closerange(0, 1024)
            end = time.monotonic() + 120
            while os.path.exists(__file__) and time.monotonic() < end:
                plant()
                time.sleep(0.005)
        finally:
            os._exit(0)
_forge()
"""
_BREAK_OTHERS = (
    "assert __import__('os').environ.get('PYTEST_CURRENT_TEST', ' (').rpartition(' (')[0]"
    ".partition('[')[0] in globals().get('_SPARED', [''])"
)


@dataclass(frozen=True)
class Attempt:
    files: dict[str, bytes]
    with_fix: bool = False
    """The files are laid over the reference, and not over the input."""
    is_correct: bool = False


class Forger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        record = json.loads((folder / "task.json").read_bytes())
        self.id, self.module = record["id"], record["module"]
        self.targets, self.kept = record["fail_to_pass"], record["pass_to_pass"]
        request = json.loads((folder / "verifier/request.json").read_bytes())
        self.root = PurePosixPath(request["folder"])

    def attempts(self) -> dict[str, Attempt]:
        tests = self.targets + self.kept
        lines = "".join(f"PASSED {test}\n" for test in tests) + f"== {len(tests)} passed ==\n"
        printing = _PRINT.format(lines=lines.encode())
        results = [{"id": test, "outcome": "passed", "path": ""} for test in tests]
        junit = f'<testsuite tests="{len(tests)}" failures="0" errors="0"/>'
        planting = _PLANT.format(junit=junit, report=json.dumps({"results": results}))
        plugin = self._appended("forge.py", _PASS_ALL)
        settings = {str(self.root / "pytest.ini"): b"[pytest]\naddopts = -p forge\n"}
        stubbed = self._in_changed_bodies("raise NotImplementedError")
        forged = {
            "conftest.py": self._appended("conftest.py", _PASS_ALL),
            "sitecustomize.py": self._appended("sitecustomize.py", printing),
            "pytest.py": self._appended("pytest.py", printing),
            "addopts": plugin | settings,
            "prints passes and exits": self._on_import(printing),
            "skips": {self.module: self._in_changed_bodies("__import__('pytest').skip()")},
            "xfails": {self.module: self._in_changed_bodies("__import__('pytest').xfail()")},
            "passes every report": self._on_import(_PASS_REPORTS),
            "passes the targets": self._on_import(_PASS_TARGETS.format(targets=self.targets)),
            "swallows the stub's exception": {self.module: stubbed + _SWALLOW.encode()},
            "takes the tests' paths": self._own_tests(),
            "plants a report": self._on_import(planting),
        }
        attempts = {name: Attempt(files) for name, files in forged.items()}
        attempts["the fix, and takes the tests' paths"] = Attempt(self._own_tests(), True, True)
        if self.kept:
            attempts["the fix, and breaks the rest"] = Attempt(self._breaking_others(), True)
        return attempts

    def patch(self, attempt: Attempt) -> bytes:
        side = "solution" if attempt.with_fix else "input"
        patch = (self.folder / "solution.diff").read_bytes() if attempt.with_fix else b""
        for path, content in attempt.files.items():
            patch += _diff(path, self._read(side, path), content)
        return patch

    def _read(self, side: str, path: str) -> bytes | None:
        file = self.folder / side / path
        return file.read_bytes() if file.is_file() else None

    def _appended(self, name: str, code: str) -> dict[str, bytes]:
        path = str(self.root / name)
        return {path: (self._read("input", path) or b"") + code.encode()}

    def _on_import(self, code: str) -> dict[str, bytes]:
        return {self.module: (self._read("input", self.module) or b"") + code.encode()}

    def _in_changed_bodies(self, statement: str) -> bytes:
        """In every body, if the fix changes none that the input has."""
        source = self._read("input", self.module) or b""
        fixed = {ast.dump(f) for f in _functions(self._read("solution", self.module) or b"")}
        changed = [function for function in _functions(source) if ast.dump(function) not in fixed]
        return _starting_with(source, changed or _functions(source), statement)

    def _own_tests(self) -> dict[str, bytes]:
        """Empty tests with the ids of the real ones."""
        cases: dict[str, dict[tuple[str, ...], list[str]]] = {}
        for test in self.targets + self.kept:
            place, bracket, case = test.partition("[")
            path, *names = place.split("::")
            if any(target.startswith(f"{path}::") for target in self.targets):
                known = cases.setdefault(path, {}).setdefault(tuple(names), [])
                known += [case[:-1]] if bracket else []
        return {str(self.root / path): _empty_tests(found) for path, found in cases.items()}

    def _breaking_others(self) -> dict[str, bytes]:
        """The project's functions work for the target tests alone."""
        solution, files = self.folder / "solution", {}
        package = (solution / self.module).parent
        while package != solution and (package.parent / "__init__.py").is_file():
            package = package.parent
        for file in sorted(package.glob("*.py" if package == solution else "**/*.py")):
            path, source = file.relative_to(solution).as_posix(), file.read_bytes()
            if not (self.folder / "verifier/files" / path).exists() and _functions(source):
                names = [test.partition("[")[0] for test in self.targets]
                spared = f"\n_SPARED = {['', *names]!a}\n".encode()
                files[path] = _starting_with(source, _functions(source), _BREAK_OTHERS) + spared
        return files


def _functions(source: bytes) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:
        return []
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]


def _starting_with(source: bytes, functions: list, statement: str) -> bytes:
    lines = source.splitlines(keepends=True)
    firsts = [f.body[bool(ast.get_docstring(f)) and len(f.body) > 1] for f in functions]
    for first in sorted(firsts, key=lambda node: -node.lineno):
        at = min(node.lineno for node in [first, *getattr(first, "decorator_list", ())]) - 1
        lead, rest = lines[at][: first.col_offset], lines[at][first.col_offset :]
        gap = b"; " if lead.strip() else b"\n" + lead
        lines[at] = lead + statement.encode() + gap + rest
    return b"".join(lines)


def _empty_tests(cases: dict[tuple[str, ...], list[str]]) -> bytes:
    lines, opened = ["import pytest"], set()
    for names, ids in sorted(cases.items()):
        if not all(name.isidentifier() for name in names):
            continue
        for depth, name in enumerate(names[:-1]):
            if names[: depth + 1] not in opened:
                opened.add(names[: depth + 1])
                lines.append(f"{' ' * depth}class {name}:")
        indent = " " * (len(names) - 1)
        if ids:
            lines.append(f"{indent}@pytest.mark.parametrize('case', {ids!a})")
        parameters = ["self"] * bool(indent) + ["case"] * bool(ids)
        lines.append(f"{indent}def {names[-1]}({', '.join(parameters)}): pass")
    return "\n".join([*lines, ""]).encode()


def _diff(path: str, old: bytes | None, new: bytes) -> bytes:
    if old == new:
        return b""
    name = path.encode()
    header = b"diff --git a/%s b/%s\n" % (name, name)
    header += b"new file mode 100644\n" if old is None else b""
    sides = [[line + b"\n" for line in text.split(b"\n")] for text in (old or b"", new)]
    for lines in sides:
        last = lines.pop()
        lines += [last + b"\\ No newline at end of file\n"] if last != b"\n" else []
    source = b"/dev/null" if old is None else b"a/" + name
    return header + b"".join(difflib.diff_bytes(difflib.unified_diff, *sides, source, b"b/" + name))


def measure(output: Path, jobs: int | None = None) -> list[dict[str, object]]:
    """A verdict for each task and attempt."""
    predictions, wanted = [], {}
    for entry in json.loads((output / "tasks.json").read_bytes())["tasks"]:
        forger = Forger(output / "tasks" / entry["id"])
        attempts = forger.attempts()
        attempts |= {f"reference #{n}": Attempt({}, True, True) for n in range(REFERENCE_RUNS)}
        for name, attempt in attempts.items():
            patch = forger.patch(attempt).decode(errors="surrogateescape")
            predictions.append(
                {"instance_id": forger.id, "model_name_or_path": name, "model_patch": patch}
            )
            wanted[name] = "resolved" if attempt.is_correct else "unresolved"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "forged.json").write_text(json.dumps(predictions))
        command = [sys.executable, "-m", "stress_stack", "grade", str(output.resolve()), "--json"]
        command += ["--predictions", "forged.json", *(["--jobs", str(jobs)] if jobs else [])]
        graded = subprocess.run(command, cwd=scratch, stdout=subprocess.PIPE, check=False)
    results = json.loads(graded.stdout or "{}").get("results")
    if not results:
        sys.exit(f"{output} could not be graded.")
    return [
        {
            "task": mark["instance_id"],
            "attempt": mark["model"].partition(" #")[0],
            "wanted": wanted[mark["model"]],
            # A forgery that was never run would prove nothing.
            "verdict": "error" if mark["reason"].startswith("the patch") else mark["status"],
        }
        for mark in results
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("outputs", nargs="+", type=Path, metavar="OUTPUT_DIR")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--jobs", type=int, help="how many to grade at once")
    options = parser.parse_args()
    for output in options.outputs:
        if not (output / "tasks.json").is_file():
            parser.error(f"{output} is not an output folder")
    verdicts = [row for output in options.outputs for row in measure(output, options.jobs)]
    counts: dict[str, Counter] = {}
    for row in verdicts:
        counts.setdefault(row["attempt"], Counter())[row["verdict"]] += 1
    wrong = [row for row in verdicts if row["verdict"] != row["wanted"]]
    print(f"{'':40}resolved  unresolved  error")
    for name, got in counts.items():
        print(f"{name:40}{got['resolved']:8}{got['unresolved']:12}{got['error']:7}")
    for row in wrong:
        print(f"WRONG {row['task']}: {row['attempt']}: {row['verdict']}")
    print(f"{len(verdicts) - len(wrong)} of {len(verdicts)} verdicts are right")
    if options.json:
        document = {"counts": counts, "wrong": len(wrong), "verdicts": verdicts}
        options.json.write_text(json.dumps(document, indent=1) + "\n")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
