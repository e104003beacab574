"""The strong gate: wrong solutions must fail."""

import math
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

from stress_stack.domain.prose import counted, listed
from stress_stack.domain.testing import Outcome, RunRequest
from stress_stack.environment.splices import Variant
from stress_stack.environment.test_runs import TestRun
from stress_stack.environment.variants import UnreliableError, judge_variants
from stress_stack.tasks.candidate import Source
from stress_stack.tasks.validation.reach import found_to_reach, known_to_reach
from stress_stack.tasks.validation.trial import Trial
from stress_stack.tasks.validation.verdict import (
    Gate,
    GateResult,
    Rejected,
    Sample,
    not_applicable,
    passed,
)
from stress_stack.tasks.validation.wrong_solutions import drawn_mutants, trivial_bodies

_FIRST_TRY = 12
_LARGE_SUITE = 500


def screen_strength(trial: Trial) -> None:
    """The other gates only take tests away, so what is weak with all of them can go at once."""
    tests = trial.after.having(Outcome.PASSED) & trial.restored(trial.after)
    with suppress(UnreliableError):  # an unsteady test, which those gates will set aside
        _judge(trial, tests - trial.unsteady)


def strong(trial: Trial) -> GateResult:
    tests = trial.targets | trial.kept
    trial.wrong = {name: run for name, run in trial.wrong.items() if _stands(trial, run, tests)}
    try:
        trial.sample = sample = _judge(trial, tests)
    except UnreliableError:
        reason = "the reference failed its tests when they were run again"
        raise Rejected(Gate.DETERMINISTIC, reason) from None
    built = [run for run in trial.wrong.values() if _is_built(trial, run)]
    for number, run in enumerate(built, 1):
        trial.evidence[f"strong-{number:02}"] = run
    if not built:
        return not_applicable("the fix has no body to empty and no line to mutate")
    killed = f"{sample.mutants - len(sample.survivors)} of {counted(sample.mutants, 'mutant')}"
    return passed(f"the tests reject {killed}, and all {sample.trivial_bodies} trivial bodies")


def _judge(trial: Trial, tests: Collection[str]) -> Sample:
    """A wrong solution that can't be built says nothing of the tests, so another is drawn."""
    bodies, draws = trivial_bodies(trial), drawn_mutants(trial)

    def usable(names: Collection[str]) -> list[str]:
        return [n for n in names if n not in trial.wrong or _is_built(trial, trial.wrong[n])]

    def accepted(names: Collection[str]) -> list[str]:
        return [name for name in names if name in trial.wrong and trial.wrong[name].accepted]

    while True:
        trivial, mutants = usable(bodies), usable(draws)[: trial.strictness.mutants]
        allowed = math.floor(len(mutants) * (1 - trial.strictness.min_strength) + 1e-9)
        if accepted(trivial):
            reason = "its tests accept a trivial body"
            raise Rejected(Gate.STRONG, reason, listed(accepted(trivial)))
        if len(survivors := accepted(mutants)) > allowed:
            detail = f"at least {len(survivors)} of {len(mutants)}: {'; '.join(survivors)}"
            raise Rejected(Gate.STRONG, "its tests accept too many mutants of the fix", detail)
        pending = {n: (bodies | draws)[n] for n in trivial + mutants if n not in trial.wrong}
        if not pending:
            return Sample(len(trivial), len(mutants), tuple(survivors))
        if trial.change.source is Source.MUTATION and not bodies.keys().isdisjoint(pending):
            # Judged apart and with no regard to targets, so a function's faults share the runs.
            pending = {name: pending[name] for name in pending if name in bodies}
        _try(trial, tests, pending, allowed - len(survivors), set(bodies))


def _try(
    trial: Trial, tests: Collection[str], pending: dict[str, Variant], allowed: int, vital: set[str]
) -> None:
    """If one of `vital` is accepted, or more than `allowed` of the others, the rest can wait."""
    trial.context.say(f"strong: {counted(len(pending), 'wrong solution')}")
    judges = known_to_reach(trial, tests)
    is_shared = trial.change.source is Source.MUTATION and vital.issuperset(pending)
    run = partial(_runs, trial, trial.covering if is_shared else trial.targets)
    near = (trial.covering | trial.targets).intersection(judges)
    if near and len(judges) - len(near) >= _LARGE_SUITE:
        with suppress(UnreliableError):
            runs = run(near, pending, len(pending), 0)
            trial.wrong |= {name: runs[name] for name in runs if not runs[name].accepted}
            pending = {name: pending[name] for name in runs if runs[name].accepted}
            # Each of these would cost a run of the whole suite.
            if len(pending) > 1 and trial.change.source is not Source.EXCISION:
                judges = found_to_reach(trial, judges, pending.values())
    leading = len(vital.intersection(pending))
    try:
        trial.wrong |= run(judges, pending, allowed, leading)
    except UnreliableError:  # they may pass only among the others
        if len(judges) == len(tests):
            raise
        trial.wrong |= run(tests, pending, allowed, leading)


def _runs(
    trial: Trial,
    likely: set[str],
    tests: Collection[str],
    wrong: dict[str, Variant],
    allowed: int,
    vital: int,
) -> dict[str, TestRun]:
    ladder, tree = _ladder(trial, likely, tests), trial.solution.digest
    variants = list(wrong.values())
    runs = judge_variants(
        trial.context, trial.environment, tree, ladder, variants, allowed, vital, trial.build_cache
    )
    return dict(zip(wrong, runs, strict=False))


def _is_built(trial: Trial, run: TestRun) -> bool:
    report = run.load(trial.objects)
    outcomes = {result.outcome for result in report.results} - {Outcome.PASSED}
    if run.accepted or outcomes - {Outcome.UNBUILT}:
        return True
    known = {error.path for error in trial.after.load_errors}
    return not outcomes and all(e.path in known or not e.path for e in report.load_errors)


def _stands(trial: Trial, run: TestRun, tests: set[str]) -> bool:
    """Whether these tests, which are among those that it met, would come to the same verdict."""
    results = run.load(trial.objects).results
    failed = {result.id for result in results if result.outcome is not Outcome.PASSED}
    is_moot = run.accepted or not _is_built(trial, run)
    return is_moot or bool(failed & tests) or not (failed or trial.aside)


def _ladder(trial: Trial, likely: set[str], tests: Collection[str]) -> tuple[RunRequest, ...]:
    """A few likely tests from one file, then the covering tests, then all."""
    targets = sorted(likely.intersection(tests))
    files = Counter(trial.after.by_id[test].path for test in targets)
    few = [test for test in targets if trial.after.by_id[test].path == files.most_common(1)[0][0]]
    covering = trial.covering.intersection(tests).union(targets)
    rungs = [few[:_FIRST_TRY]] if few else []
    if len(few[:_FIRST_TRY]) < len(covering) < len(tests) / 2:
        rungs.append(sorted(covering))
    requests = (trial.only(rung) for rung in (*rungs, tests))
    strict = (replace(r, required=r.tests or (), fail_fast=True, sources=()) for r in requests)
    return tuple(dict.fromkeys(trial.impatient(request, trial.after) for request in strict))
