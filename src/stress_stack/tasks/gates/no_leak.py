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
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath

from stress_stack.domain.files import Role
from stress_stack.domain.prose import listed
from stress_stack.domain.symbols import Symbol
from stress_stack.domain.text import decode
from stress_stack.store.trees import Tree
from stress_stack.tasks.code_change import Fix
from stress_stack.tasks.gates.moved_code import moved_code, renamed
from stress_stack.tasks.gates.results import Rejected, UnfitFunctions, not_applicable, passed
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
    _check_files(task, shipped_input)
    if not task.leaks.lines:
        return not_applicable("the fix adds no line that could be searched for")
    marks = {function.id: _mark_of(function) for function in task.fix.functions}
    sought = task.leaks.sought.union(marks.values())
    for path, found in runs.search(sought, task.language.suffixes).items():
        _check_found(task, "the environment", path, found)
        if bundled := [name for name, mark in marks.items() if mark in found]:
            reason = "the environment holds a copy of the answer"
            detail = f"an installed package has bundled {listed(bundled)}"
            raise UnfitFunctions(_GATE, reason, detail, bundled)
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
    # A release moves code as a matter of course, and a feature's short functions resemble others.
    whole = task.policy.allows_untested_parts or len(task.change.cut) > 1
    if moved := moved_code(task.fix, task.stubs, after, whole) or renamed(
        written, after, before - after
    ):
        raise Rejected(_GATE, "it renames or moves code that the input has", moved)


def screen_input(task: PreparedTask) -> None:
    """Search the input early, but for any tests that may yet be taken out of it."""
    if path := task.leaks.twin_in_fixed_file():
        raise Rejected(_GATE, "the input holds a copy of the answer", path)
    # In a commit, a new function that is much like its neighbour is only the project's way.
    if task.policy.cuts_bodies and (twins := task.leaks.functions_with_twins()):
        raise UnfitFunctions(_GATE, "the input holds a copy of the answer", twins[0], twins)
    tests = (path for path in task.input if task.layout.role(path) is Role.TEST)
    _check_files(task, task.input.edit(dict.fromkeys(tests)))


def _mark_of(function: Symbol) -> bytes:
    """How a recipe lists a definition that some package has compiled into its own code."""
    return f"irremovable copy: {function.shown_name.partition('.')[0]};".encode()


def _words(tree: Tree, paths: Iterable[str]) -> Counter[str]:
    texts = (decode(tree.get(path, b"")) for path in paths)
    return Counter(word for text in texts for word in re.findall(r"\w+", text))


def _check_files(task: PreparedTask, tree: Tree) -> None:
    fixed = {file.after for file in task.fix.files if file.added}
    for path, content in tree.items():
        for name, text in _unpacked(path, content):
            if text in fixed or _is_compiled_copy(task, name, text):
                raise Rejected(_GATE, "the input holds a copy of the answer", name)
            _check_found(task, "the input", name, {n for n in task.leaks.sought if n in text})


def _check_found(task: PreparedTask, where: str, path: str, found: Collection[bytes]) -> None:
    reason = f"{where} holds a copy of the answer"
    if task.leaks.is_copied_in(path, found):
        raise Rejected(_GATE, reason, path)
    if functions := task.leaks.functions_copied_in(found):
        raise UnfitFunctions(
            _GATE, reason, f"{path} has the code of {listed(functions)}", functions
        )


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
