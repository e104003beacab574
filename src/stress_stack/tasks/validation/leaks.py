"""The no_leak gate: search all that a solver can see for the fix's own lines."""

import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from stress_stack.domain.errors import SandboxError
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.environment.test_runs import log_tail
from stress_stack.sandbox.process import OUTPUTS, PROJECT, Limits, Process, Recipe
from stress_stack.store.trees import Entry, Mode, Tree
from stress_stack.tasks.fix import Fix
from stress_stack.tasks.validation.moves import moved_code, renamed
from stress_stack.tasks.validation.trial import Trial
from stress_stack.tasks.validation.verdict import (
    Gate,
    GateResult,
    Rejected,
    not_applicable,
    passed,
)

_SEARCH = "/opt/search"
_MOST_UNPACKED = 64 * 2**20
_UNREADABLE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(OSError, EOFError, RuntimeError, ValueError),
)
# find fails over any folder that it may not read, so a control file shows that it worked.
_LIST = f"""
touch "/tmp/control$1"; shift
find / \\( -path /proc -o -path /sys -o -path /dev \\) -prune -o -type f \\( "$@" \\) -print0 \\
  > {OUTPUTS}/found 2> /dev/null
test -s {OUTPUTS}/found
"""
# grep exits with 1 for no match, which xargs reports as 123 like any error: hence the control line.
_GREP = f"""
{{ cat {_SEARCH}/files; find {PROJECT} {_SEARCH}/lines -type f -print0; }} |
  LC_ALL=C xargs -0 grep -saoHZ -F -f {_SEARCH}/lines | LC_ALL=C sort -u > {OUTPUTS}/found
grep -aq '^{_SEARCH}/lines' {OUTPUTS}/found
"""


def screen_moves(trial: Trial) -> None:
    """It needs no run, and a rename's tests may fail in ways that would hide the reason."""
    tests = trial.split.changed_tests(trial.input, trial.solution)
    before, after = _words(trial.parent, tests), _words(trial.solution, tests)
    written = trial.fix
    if trial.parent.digest != trial.input.digest:  # A stub of a new name would hide a rename.
        syntax, inline = trial.language.syntax, trial.split.inline
        written = Fix.between(syntax, trial.parent, trial.solution, trial.layout, inline)
    moved = moved_code(trial.fix, trial.change.stubs, after)
    if moved := moved or renamed(written, after, before - after):
        raise Rejected(Gate.NO_LEAK, "it renames or moves code that the input has", moved)


def _words(tree: Tree, paths: Iterable[str]) -> Counter[str]:
    texts = (tree.get(path, b"").decode(errors="replace") for path in paths)
    return Counter(word for text in texts for word in re.findall(r"\w+", text))


def screen_leaks(trial: Trial) -> None:
    """It needs no run. Where tests are to be hidden, the input is not final yet."""
    if not trial.change.hide_tests:
        _check_tree(trial)


def no_leak(trial: Trial) -> GateResult:
    answer = trial.answer
    for line in answer.lines_in(trial.statement):
        if not any(line.encode() in content for content in trial.input.values()):
            raise Rejected(Gate.NO_LEAK, "the statement would hold a line of the fix", line)
    if trial.change.hide_tests:  # else the screen has searched this very input
        _check_tree(trial)
    if not answer.lines:
        return not_applicable("the fix adds no line that could be searched for")
    trial.context.say("no_leak")
    environment = trial.environment
    files = trial.context.get(
        ListSources(environment.recipe, trial.language.suffixes, environment.limits)
    )
    lines = trial.objects.put(b"\n".join(sorted(answer.sought)) + b"\n")
    hits = trial.context.get(
        SearchMounts(
            environment.recipe, environment.project_layer, files, lines, environment.limits
        )
    )
    found: dict[str, set[bytes]] = defaultdict(set)
    for hit in trial.objects.get(hits).split(b"\n"):
        name, _, match = hit.partition(b"\0")
        found[os.fsdecode(name)] |= {line for line in answer.sought if line in match}
    for path, present in found.items():
        if not path.startswith(_SEARCH) and answer.is_copied_in(path, present):
            raise Rejected(Gate.NO_LEAK, "the environment holds a copy of the answer", path)
    # The files are not counted: on bubblewrap, a task's record would vary with the host.
    return passed("the fix is not in the statement, input, project layer or any installed source")


@dataclass(frozen=True)
class ListSources(Step[Digest]):
    """Every source file that a sandbox shows: the environment's, and the toolchain's own."""

    kind = "list-sources"

    recipe: Recipe
    suffixes: tuple[str, ...]
    limits: Limits

    def run(self, context: Context) -> Digest:
        tests = [word for suffix in self.suffixes for word in ("-o", "-name", f"*{suffix}")][1:]
        empty = Tree.of(context.objects, {}).digest
        argv = ("sh", "-c", _LIST, "sh", self.suffixes[0], *tests)
        return _found(
            context, Process("list sources", argv, self.recipe, empty, limits=self.limits)
        )


@dataclass(frozen=True)
class SearchMounts(Step[Digest]):
    kind = "search-mounts"

    recipe: Recipe
    project_layer: Digest
    files: Digest
    lines: Digest
    limits: Limits

    def run(self, context: Context) -> Digest:
        inputs = {"files": Entry(Mode.FILE, self.files), "lines": Entry(Mode.FILE, self.lines)}
        mounts = ((PROJECT, self.project_layer), (_SEARCH, Tree.of(context.objects, inputs).digest))
        empty = Tree.of(context.objects, {}).digest
        argv = ("sh", "-c", _GREP)
        process = Process("search for leaks", argv, self.recipe, empty, mounts, limits=self.limits)
        return _found(context, process)


def _found(context: Context, process: Process) -> Digest:
    result = context.run(process)
    if not result.ok:
        log = log_tail(context.objects, result.log)
        raise SandboxError(f"Could not {process.description}: {result.ending.value}.\n{log}")
    return Tree(context.objects, result.outputs).entries["found"].digest


def _check_tree(trial: Trial) -> None:
    if path := _leak_in_tree(trial):
        raise Rejected(Gate.NO_LEAK, "the input holds a copy of the answer", path)


def _leak_in_tree(trial: Trial) -> str | None:
    if twin := trial.answer.twin_in_fixed_file():
        return twin
    fixed = {file.after for file in trial.fix.files if file.added}
    for path, content in trial.input.items():
        for name, text in _unpacked(path, content):
            present = {line for line in trial.answer.sought if line in text}
            if text in fixed or trial.answer.is_copied_in(name, present):
                return name
            if _is_compiled_copy(trial, name, text):
                return name
    return None


def _is_compiled_copy(trial: Trial, path: str, content: bytes) -> bool:
    """Committed bytecode of the base tree has the body that was cut. An old commit's has none."""
    if not trial.change.covering or b"\0" not in content[:1024]:
        return False
    stem = PurePosixPath(path).name.partition(".")[0]
    return any(
        stem == PurePosixPath(file.path).stem and symbol.name.rpartition(".")[2].encode() in content
        for file in trial.fix.files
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
        return  # projects keep broken and encrypted archives as test data
