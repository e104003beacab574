"""The wrong solutions that a task's tests must reject, by name."""

import random

from stress_stack.domain.files import Files
from stress_stack.environment.splices import Variant
from stress_stack.tasks.validation.trial import Trial

_DRAWS_PER_MUTANT = 3


def trivial_bodies(trial: Trial) -> dict[str, Variant]:
    edits: dict[str, dict[str, bytes]] = {}
    for file in trial.fix.files:
        if functions := file.functions:
            for way, text in trial.language.syntax.trivial_bodies(file.after, functions).items():
                edits.setdefault(way, {})[file.path] = text
    return {way: _wrong(trial, way, files) for way, files in edits.items()}


def drawn_mutants(trial: Trial) -> dict[str, Variant]:
    """The sample, and then some to spare."""
    sources = trial.fix.sources
    every = [
        mutant
        for file in trial.fix.files
        for mutant in trial.language.syntax.mutants(file.path, file.after, file.added)
        # The input itself is known to fail, and would only flatter the tests.
        if mutant.apply(file.after) != file.before
    ]
    count = min(trial.strictness.mutants, len(every))
    variants: dict[str, Variant] = {}
    chance = random.Random(trial.change.id)
    sample = chance.sample(every, count)
    rest = [mutant for mutant in every if mutant not in sample]
    for mutant in sample + chance.sample(rest, min(len(rest), count * (_DRAWS_PER_MUTANT - 1))):
        name = f"{mutant.path}:{mutant.line}: {mutant.description}"
        while name in variants:
            name += ", again"
        edit = {mutant.path: mutant.apply(sources[mutant.path])}
        variants[name] = _wrong(trial, name, edit)
    return variants


def _wrong(trial: Trial, name: str, files: Files) -> Variant:
    return Variant.of(trial.fix.sources, files, f"A wrong solution: {name}")
