"""`stress-stack reduce`: reduce a file or folder while a command fails on it in the same way.

The user typed the command, so it runs on the host. The original is only ever read.
"""

import os
import re
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from threading import Event

from stress_stack.agents.processes import HostCommand, HostResult, run_on_host
from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted, did_you_mean, quote
from stress_stack.domain.text import decode
from stress_stack.hunt.generation.grammar import InputGrammar
from stress_stack.hunt.reduction.fallback_trees import syntax_for
from stress_stack.hunt.reduction.reducer import reduce
from stress_stack.hunt.reduction.search import Files, Reduction, ReductionBudget
from stress_stack.sandbox.process import Ending
from stress_stack.sandbox.scratch import stop_if_cancelled
from stress_stack.store.atomic import write_atomically

_PLACE = re.compile(r"\{(file|dir)\}")
_SIGNALLED = 128
_MOST_BYTES = 16 * 2**20
_MOST_FILES = 5000
_EXECUTABLE = 0o755
_PROGRESS_SECONDS = 2
_SHOWN_LINES = 5


@dataclass(frozen=True)
class OriginalInput:
    """The file or folder to reduce."""

    path: Path
    is_folder: bool
    files: Files
    programs: frozenset[str]

    @classmethod
    def read(cls, given: Path) -> "OriginalInput":
        path = given.resolve() if given.name in ("", "..") else given
        if not path.is_dir() and not path.is_file():
            raise InputError(f"{path}: no such file or folder.")
        places, size = {}, 0
        for file in _files_in(path) if path.is_dir() else [path]:
            places[file.name if file == path else file.relative_to(path).as_posix()] = file
            size += file.stat().st_size
            if size > _MOST_BYTES or len(places) > _MOST_FILES:
                hint = "Copy out the part that matters, and reduce that."
                raise InputError(f"{path} has more than 16 MiB or {_MOST_FILES:,} files.", hint)
        if not places:
            raise InputError(f"{path} holds no files.")
        files = {name: file.read_bytes() for name, file in places.items()}
        programs = frozenset(name for name, file in places.items() if os.access(file, os.X_OK))
        return cls(path, path.is_dir(), files, programs)

    def lay_out(self, files: Files, folder: Path) -> None:
        for name in files:
            self._write(files, name, folder / name)

    def place_for_result(self, wanted: Path | None) -> Path:
        """A path at which nothing exists yet."""
        if wanted is None:
            path = self.path
            stem, suffix = (path.name, "") if self.is_folder else (path.stem, path.suffix)
            marks = (f"reduced-{number}" if number > 1 else "reduced" for number in count(1))
            names = (path.with_name(f"{stem}.{mark}{suffix}") for mark in marks)
            return next(name for name in names if not os.path.lexists(name))
        if os.path.lexists(wanted):
            raise InputError(f"{wanted} exists, and is never replaced.", "Name another --output.")
        if wanted.resolve().is_relative_to(self.path.resolve()):
            raise InputError(f"{wanted} is inside {self.path}.", "Name another --output.")
        return wanted

    def save(self, files: Files, before: Files, output: Path) -> None:
        """Update `output` from the last result, `before`, writing only the files that changed."""
        for name in files:
            if files[name] is not before.get(name):
                self._write(files, name, output / name if self.is_folder else output)
        for name in before.keys() - files.keys():
            (output / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                if not any((output / parent).iterdir()):
                    (output / parent).rmdir()

    def _write(self, files: Files, name: str, path: Path) -> None:
        write_atomically(path, files[name])
        if name in self.programs:
            path.chmod(_EXECUTABLE)


@dataclass(frozen=True)
class ExpectedSymptom:
    """How the command must fail. Every field that is set must hold."""

    status: int | None = None
    """The exit status, as a shell reports it."""
    stderr: re.Pattern[str] | None = None
    hang: int | None = None
    """It is still running after so many seconds."""

    def shows_in(self, run: HostResult) -> bool:
        return (
            run.ending is (Ending.TIMED_OUT if self.hang else Ending.EXITED)
            and self.status in (None, run.status)
            and not (self.stderr and not self.stderr.search(decode(run.stderr)))
        )


def symptom_of(
    stderr: str | None, status: int | None, killer: str | None, hang: int | None, predicate: bool
) -> ExpectedSymptom:
    if sum([status is not None, killer is not None, hang is not None, predicate]) > 1:
        hint = "Give one of --exit-code, --signal, --hang and --predicate."
        raise InputError("A run ends in only one way.", hint)
    try:
        pattern = None if stderr is None else re.compile(stderr, re.MULTILINE)
    except re.error as error:
        hint = "Put a backslash before a bracket or other sign that is meant as it stands."
        raise InputError(f"--stderr is not a regular expression: {error}.", hint) from None
    if killer is not None:
        numbers = {each.name: each.value for each in signal.Signals}
        known = numbers | {str(number): number for number in numbers.values()}
        number = known.get(killer.upper()) or known.get(f"SIG{killer.upper()}")
        if not number:
            raise InputError(f"There is no signal {quote(killer)}.", did_you_mean(killer, numbers))
        status = _SIGNALLED + number
    return ExpectedSymptom(0 if predicate else status, pattern, hang)


@dataclass(frozen=True)
class ReproCommand:
    """The user's command. Each run gets its own copy of the input, in a temporary folder."""

    argv: tuple[str, ...]
    original: OriginalInput
    seconds: int
    cancel: Event = field(default_factory=Event)

    def check(self) -> None:
        if not self.argv:
            hint = "Give it last, as in: stress-stack reduce bad.json -- ./parser {file}"
            raise InputError("There is no command to run.", hint)
        program = self._words()[0]
        is_inside = self.original.is_folder and shutil.which(self.original.path / program)
        if not (_PLACE.search(program) or shutil.which(program) or is_inside):
            hint = "It is not read by a shell; for one, write: -- sh -c '...'"
            raise InputError(f"{quote(program)} is not a program that can be run.", hint)
        if self.original.is_folder and any("{file}" in word for word in self.argv):
            raise InputError("A folder has no one {file}.", "Write {dir}, or {dir}/NAME.")

    def run(self, files: Files) -> HostResult:
        words, original = self._words(), self.original
        is_named = any(map(_PLACE.search, words))
        with tempfile.TemporaryDirectory(prefix="reduce-", ignore_cleanup_errors=True) as scratch:
            original.lay_out(files, Path(scratch))
            places = {"dir": scratch, "file": str(Path(scratch, original.path.name))}
            argv = [_PLACE.sub(lambda found: places[found[1]], word) for word in words]
            folder = Path(scratch) if original.is_folder and not is_named else Path.cwd()
            if "/" in argv[0] and not (folder / argv[0]).exists():
                argv[0] = str(Path.cwd() / argv[0])
            stdin = b"" if is_named or original.is_folder else files[original.path.name]
            command = HostCommand(tuple(argv), folder, os.environ, self.seconds, stdin)
            return run_on_host(command, Redactor.of(), lambda: stop_if_cancelled(self.cancel))

    def _words(self) -> list[str]:
        """A word that names the original, or a path into it, means the copy."""
        real, words = self.original.path.resolve(), []
        for word in self.argv:
            path = Path(os.path.realpath(word))
            if not self.original.is_folder:
                words.append("{file}" if path == real else word)
            elif path.is_relative_to(real) and os.path.lexists(word):
                words.append(str("{dir}" / path.relative_to(real)))
            else:
                words.append(word)
        return words


@dataclass(frozen=True)
class ReductionOptions:
    grammar: InputGrammar | None
    syntax: str
    keep_valid: bool
    jobs: int
    budget: ReductionBudget


@dataclass(frozen=True)
class CommandReduction:
    reduction: Reduction
    repeats: bool
    """The result failed again, when it was run once more."""


def reduce_to(
    output: Path,
    repro: ReproCommand,
    symptom: ExpectedSymptom,
    method: ReductionOptions,
    say: Callable[[str], None],
) -> CommandReduction:
    """`output` holds the best so far, from the first run on."""
    original = repro.original
    repro.check()
    _check(method, original.files)
    symptom = _confirmed(repro, symptom, say)
    best, calls, said = Reduction(original.files, 0, False), count(), time.monotonic()
    original.save(original.files, {}, output)
    say(f"Reducing {size_of(best.files)}. The best so far is always in {output}.")

    def oracle(files: Files) -> bool:
        nonlocal said
        done = next(calls)
        if time.monotonic() - said >= _PROGRESS_SECONDS:
            said = time.monotonic()
            say(f"… {size_of(best.files)} after {counted(done, 'run')}")
        return symptom.shows_in(repro.run(files))

    def gained(reduction: Reduction) -> None:
        nonlocal best
        original.save(reduction.files, best.files, output)
        best = reduction

    try:
        result = reduce(original.files, oracle, progress=gained, **vars(method))
        repeats = symptom.shows_in(repro.run(result.files))
        if not repeats and method.jobs > 1 and result.files != original.files:
            say(
                "The result does not fail alone, as if runs share a file. Starting over with 1 job."
            )
            gained(Reduction(original.files, 0, False))
            alone = vars(replace(method, jobs=1))
            result = reduce(original.files, oracle, progress=gained, **alone)
            repeats = symptom.shows_in(repro.run(result.files))
        return CommandReduction(result, repeats)
    finally:
        repro.cancel.set()


def size_of(files: Files) -> str:
    size = counted(sum(map(len, files.values())), "byte")
    return f"{size} in {len(files):,} files" if len(files) > 1 else size


def _check(method: ReductionOptions, files: Files) -> None:
    syntax_for("", method.syntax)
    if method.keep_valid and not method.grammar:
        raise InputError("--keep-valid needs a --grammar.")
    for name, data in files.items() if method.keep_valid else ():
        if method.grammar and not method.grammar.accepts(data.decode(errors="replace")):
            raise InputError(f"The grammar does not accept {name}.", "Leave out --keep-valid.")


def _confirmed(
    repro: ReproCommand, symptom: ExpectedSymptom, say: Callable[[str], None]
) -> ExpectedSymptom:
    """With no symptom given, it is the status with which the original fails."""
    run = repro.run(repro.original.files)
    if symptom == ExpectedSymptom() and run.ending is Ending.EXITED and run.status:
        say(f"It {_ending_of(run)}, so that is kept. Add --stderr to tell such failures apart.")
        return replace(symptom, status=run.status)
    if symptom != ExpectedSymptom() and symptom.shows_in(run):
        return symptom
    tail = decode(run.stderr).splitlines()[-_SHOWN_LINES:]
    hint = "Check the command, and --stderr, --exit-code, --signal, --hang or --predicate."
    if run.ending is Ending.TIMED_OUT and not symptom.hang:
        hint = "Raise --timeout or, if the hang is the failure, give --hang."
    cause = f"{repro.original.path} does not show the failure: the command {_ending_of(run)}."
    raise InputError("\n  ".join([cause, *(line[:200] for line in tail)]), hint)


def _ending_of(run: HostResult) -> str:
    if run.ending is not Ending.EXITED:
        return run.ending.value
    names = {_SIGNALLED + each.value: f" ({each.name})" for each in signal.Signals}
    return f"exited with {run.status}{names.get(run.status, '')}"


def _files_in(folder: Path) -> Iterator[Path]:
    """A link to a file counts as that file. One to a folder is left out, as is git's own."""
    for parent, folders, names in folder.walk():
        folders[:] = sorted(set(folders) - {".git"})
        yield from (parent / name for name in sorted(names) if (parent / name).is_file())
