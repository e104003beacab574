"""`reduce` by itself: from a file or folder and a command, to a smaller one beside it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.hunt.generation import Grammar
from stress_stack.hunt.reduction.command import Symptom, Trial, ending_of
from stress_stack.hunt.reduction.outlines import syntax_for
from stress_stack.hunt.reduction.reducer import reduce
from stress_stack.hunt.reduction.search import Budget, Files, Reduction
from stress_stack.sandbox.process import Ending

_PROGRESS_SECONDS = 2
_SHOWN_LINES = 5


@dataclass(frozen=True)
class Method:
    grammar: Grammar | None
    syntax: str
    keep_valid: bool
    jobs: int
    budget: Budget


@dataclass(frozen=True)
class Outcome:
    reduction: Reduction
    repeats: bool
    """The result failed again, when it was run once more."""


def reduce_to(
    output: Path, trial: Trial, symptom: Symptom, method: Method, say: Callable[[str], None]
) -> Outcome:
    """`output` holds the best so far, from the first run on."""
    original = trial.original
    trial.check()
    _check(method, original.files)
    symptom = _confirmed(trial, symptom, say)
    best, calls, said = Reduction(original.files, 0, False), count(), time.monotonic()
    original.save(original.files, {}, output)
    say(f"Reducing {size_of(best.files)}. The best so far is always in {output}.")

    def oracle(files: Files) -> bool:
        nonlocal said
        done = next(calls)
        if time.monotonic() - said >= _PROGRESS_SECONDS:
            said = time.monotonic()
            say(f"… {size_of(best.files)} after {counted(done, 'run')}")
        return symptom.shows_in(trial.run(files))

    def gained(reduction: Reduction) -> None:
        nonlocal best
        original.save(reduction.files, best.files, output)
        best = reduction

    try:
        result = reduce(original.files, oracle, progress=gained, **vars(method))
        repeats = symptom.shows_in(trial.run(result.files))
        if not repeats and method.jobs > 1 and result.files != original.files:
            say(
                "The result does not fail alone, as if runs share a file. Starting over with 1 job."
            )
            gained(Reduction(original.files, 0, False))
            alone = vars(replace(method, jobs=1))
            result = reduce(original.files, oracle, progress=gained, **alone)
            repeats = symptom.shows_in(trial.run(result.files))
        return Outcome(result, repeats)
    finally:
        trial.cancel.set()


def size_of(files: Files) -> str:
    size = counted(sum(map(len, files.values())), "byte")
    return f"{size} in {len(files):,} files" if len(files) > 1 else size


def _check(method: Method, files: Files) -> None:
    syntax_for("", method.syntax)
    if method.keep_valid and not method.grammar:
        raise InputError("--keep-valid needs a --grammar.")
    for name, data in files.items() if method.keep_valid else ():
        if method.grammar and not method.grammar.accepts(data.decode(errors="replace")):
            raise InputError(f"The grammar does not accept {name}.", "Leave out --keep-valid.")


def _confirmed(trial: Trial, symptom: Symptom, say: Callable[[str], None]) -> Symptom:
    """With no symptom given, it is the status with which the original fails."""
    run = trial.run(trial.original.files)
    if symptom == Symptom() and run.ending is Ending.EXITED and run.status:
        say(f"It {ending_of(run)}, so that is kept. Add --stderr to tell such failures apart.")
        return replace(symptom, status=run.status)
    if symptom != Symptom() and symptom.shows_in(run):
        return symptom
    tail = run.stderr.decode(errors="replace").splitlines()[-_SHOWN_LINES:]
    cure = "Check the command, and --stderr, --exit-code, --signal, --hang or --predicate."
    if run.ending is Ending.TIMED_OUT and not symptom.hang:
        cure = "Raise --timeout or, if the hang is the failure, give --hang."
    cause = f"{trial.original.path} does not show the failure: the command {ending_of(run)}."
    raise InputError("\n  ".join([cause, *(line[:200] for line in tail)]), cure)
