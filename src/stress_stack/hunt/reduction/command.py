"""An oracle made of a command that the user typed. It is theirs, so it runs on the host."""

import os
import re
import shutil
import signal
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from stress_stack.agents.processes import Finished, HostCommand, run_on_host
from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import InputError
from stress_stack.domain.suggestions import did_you_mean, quote
from stress_stack.hunt.reduction.originals import Original
from stress_stack.hunt.reduction.search import Files
from stress_stack.sandbox.process import Ending
from stress_stack.sandbox.scratch import stop_if_cancelled

_PLACE = re.compile(r"\{(file|dir)\}")
_SIGNALLED = 128


@dataclass(frozen=True)
class Symptom:
    """All that is set must hold."""

    status: int | None = None
    """As a shell reports it."""
    stderr: re.Pattern[str] | None = None
    hang: int | None = None
    """It is still running after so many seconds."""

    def shows_in(self, run: Finished) -> bool:
        return (
            run.ending is (Ending.TIMED_OUT if self.hang else Ending.EXITED)
            and self.status in (None, run.status)
            and not (self.stderr and not self.stderr.search(run.stderr.decode(errors="replace")))
        )


def symptom_of(
    stderr: str | None, status: int | None, killer: str | None, hang: int | None, predicate: bool
) -> Symptom:
    if sum([status is not None, killer is not None, hang is not None, predicate]) > 1:
        cure = "Give one of --exit-code, --signal, --hang and --predicate."
        raise InputError("A run ends in only one way.", cure)
    try:
        pattern = None if stderr is None else re.compile(stderr, re.MULTILINE)
    except re.error as error:
        cure = "Put a backslash before a bracket or other sign that is meant as it stands."
        raise InputError(f"--stderr is not a regular expression: {error}.", cure) from None
    if killer is not None:
        numbers = {each.name: each.value for each in signal.Signals}
        known = numbers | {str(number): number for number in numbers.values()}
        number = known.get(killer.upper()) or known.get(f"SIG{killer.upper()}")
        if not number:
            raise InputError(f"There is no signal {quote(killer)}.", did_you_mean(killer, numbers))
        status = _SIGNALLED + number
    return Symptom(0 if predicate else status, pattern, hang)


def ending_of(run: Finished) -> str:
    if run.ending is not Ending.EXITED:
        return run.ending.value
    names = {_SIGNALLED + each.value: f" ({each.name})" for each in signal.Signals}
    return f"exited with {run.status}{names.get(run.status, '')}"


@dataclass(frozen=True)
class Trial:
    """Each run gets a copy of its own, in a temporary folder."""

    argv: tuple[str, ...]
    original: Original
    seconds: int
    cancel: Event = field(default_factory=Event)

    def check(self) -> None:
        if not self.argv:
            cure = "Give it last, as in: stress-stack reduce bad.json -- ./parser {file}"
            raise InputError("There is no command to run.", cure)
        program = self._words()[0]
        is_inside = self.original.is_folder and shutil.which(self.original.path / program)
        if not (_PLACE.search(program) or shutil.which(program) or is_inside):
            cure = "It is not read by a shell; for one, write: -- sh -c '...'"
            raise InputError(f"{quote(program)} is not a program that can be run.", cure)
        if self.original.is_folder and any("{file}" in word for word in self.argv):
            raise InputError("A folder has no one {file}.", "Write {dir}, or {dir}/NAME.")

    def run(self, files: Files) -> Finished:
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
