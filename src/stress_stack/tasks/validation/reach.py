"""Which tests could notice a fault in the fix's functions."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from stress_stack.domain.testing import Outcome
from stress_stack.environment.splices import Variant
from stress_stack.knowledge.coverage import CoverageMap
from stress_stack.tasks.candidate import Source
from stress_stack.tasks.validation.trial import Trial


def known_to_reach(trial: Trial, tests: Collection[str]) -> Collection[str]:
    """A test that never runs a function, and passes with its body cut, sees no fault in it."""
    if trial.change.source is not Source.EXCISION:
        return tests
    return _without(tests, trial.before.having(Outcome.PASSED) - trial.covering)


def found_to_reach(
    trial: Trial, tests: Collection[str], variants: Iterable[Variant]
) -> Collection[str]:
    """The same, for one run of the suite. All tests, if a variant differs outside the bodies."""
    sources = trial.fix.sources
    edits = _cut(trial, sources)
    if any(_cut(trial, sources | variant.files(sources)) != edits for variant in variants):
        return tests
    cut = trial.solution.edit(
        {file.path: edits[file.path] for file in trial.fix.files if file.functions}
    )
    request = replace(trial.impatient(trial.suite, trial.after), cover=trial.fix.paths)
    report = trial.run("strong-reach", cut, request, wrong_code=True)
    coverage, runners = CoverageMap(report), set(trial.covering)
    for file in trial.fix.files:
        names = {symbol.name for symbol in file.functions}
        for symbol in trial.language.syntax.outline(file.path, cut[file.path]) if names else ():
            if symbol.name in names:
                runners |= coverage.tests(file.path, range(symbol.body_start, symbol.end + 1))
    return tests if "" in runners else _without(tests, report.having(Outcome.PASSED) - runners)


def _without(tests: Collection[str], blind: set[str]) -> Collection[str]:
    return {test for test in tests if test not in blind} or tests


def _cut(trial: Trial, sources: dict[str, bytes]) -> dict[str, bytes]:
    cut = dict(sources)
    for file in trial.fix.files:
        for symbol in file.functions:
            cut[file.path] = trial.language.syntax.cut(cut[file.path], symbol)
    return cut
