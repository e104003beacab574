"""The no_leak gate: neither the input nor the environment holds the fix.

The statement is searched in `statement.py`, once it has been written.
"""

import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from stress_stack.domain.text import decode
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import TargetTests
from stress_stack.tasks.code_change import Fix
from stress_stack.tasks.gates.moved_code import moved_code, renamed
from stress_stack.tasks.gates.results import Rejected, not_applicable, passed
from stress_stack.tasks.gates.sandbox_runs import Runs
from stress_stack.tasks.prepare import PreparedTask
from stress_stack.tasks.validation_result import Gate, GateResult

_GATE = Gate.NO_LEAK
_MOST_UNPACKED = 64 * 2**20
_UNREADABLE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(OSError, EOFError, RuntimeError, ValueError),
)


def no_leak(task: PreparedTask, shipped_input: Tree, runs: Runs) -> GateResult:
    if task.policy.target_tests is TargetTests.REMOVED:  # Otherwise `screen_input` has done this.
        _check_input(task, shipped_input)
    if not task.leaks.lines:
        return not_applicable("the fix adds no line that could be searched for")
    for path, found in runs.search(task.leaks.sought, task.language.suffixes).items():
        if task.leaks.is_copied_in(path, found):
            raise Rejected(_GATE, "the environment holds a copy of the answer", path)
    # It gives no count of files, since on bubblewrap a task's record would then vary with the host.
    return passed("the fix is not in the statement, input, project layer or any installed source")


def screen_moves(task: PreparedTask) -> None:
    """It comes before any run, since a rename's tests may fail in ways that hide the reason."""
    tests = task.split.changed_tests(task.input, task.solution)
    before, after = _words(task.parent, tests), _words(task.solution, tests)
    written = task.fix
    if task.parent.digest != task.input.digest:  # A stub of a new name would hide a rename.
        syntax, inline = task.language.syntax, task.language.inline
        written = Fix.between(syntax, task.parent, task.solution, task.layout, inline)
    if moved := moved_code(task.fix, task.stubs, after) or renamed(written, after, before - after):
        raise Rejected(_GATE, "it renames or moves code that the input has", moved)


def screen_input(task: PreparedTask) -> None:
    """Search the input early, unless tests that may hold the copy are yet to be taken out of it."""
    if task.policy.target_tests is not TargetTests.REMOVED:
        _check_input(task, task.input)


def _words(tree: Tree, paths: Iterable[str]) -> Counter[str]:
    texts = (decode(tree.get(path, b"")) for path in paths)
    return Counter(word for text in texts for word in re.findall(r"\w+", text))


def _check_input(task: PreparedTask, tree: Tree) -> None:
    if path := task.leaks.twin_in_fixed_file() or _copy_in(task, tree):
        raise Rejected(_GATE, "the input holds a copy of the answer", path)


def _copy_in(task: PreparedTask, tree: Tree) -> str | None:
    fixed = {file.after for file in task.fix.files if file.added}
    for path, content in tree.items():
        for name, text in _unpacked(path, content):
            found = {line for line in task.leaks.sought if line in text}
            if text in fixed or task.leaks.is_copied_in(name, found):
                return name
            if _is_compiled_copy(task, name, text):
                return name
    return None


def _is_compiled_copy(task: PreparedTask, path: str, content: bytes) -> bool:
    """Bytecode that the base tree has committed holds the fix. An old commit's predates it."""
    if not task.policy.shares_base_tree or b"\0" not in content[:1024]:
        return False
    stem = PurePosixPath(path).name.partition(".")[0]
    return any(
        stem == PurePosixPath(file.path).stem and symbol.name.rpartition(".")[2].encode() in content
        for file in task.fix.files
        for symbol in file.functions
    )


def _unpacked(path: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    """A file and, if it is an archive such as a committed wheel, the files in it."""
    yield path, content
    budget = _MOST_UNPACKED
    try:
        if content.startswith(b"PK\3\4"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                for entry in archive.infolist():
                    if (budget := budget - entry.file_size) < 0:
                        return
                    yield f"{path}/{entry.filename}", archive.read(entry)
        elif path.endswith((".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar")):
            with tarfile.open(fileobj=io.BytesIO(content)) as tar:
                for member in tar:
                    if (budget := budget - member.size) < 0:
                        return
                    if member.isfile() and (file := tar.extractfile(member)):
                        yield f"{path}/{member.name}", file.read()
    except _UNREADABLE:
        return  # Projects keep broken and encrypted archives as test data.
