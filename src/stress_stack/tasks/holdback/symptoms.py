"""For a task with injected faults: one failing check for each, as far from it as can be found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from stress_stack.domain.runner_protocol import Outcome
from stress_stack.environment.mutant_batches import UnreliableError
from stress_stack.tasks.gates.results import Rejected
from stress_stack.tasks.holdback.cases import TestCase
from stress_stack.tasks.holdback.shown_runs import ShownRuns, failing_part
from stress_stack.tasks.holdback.split import CheckSplit
from stress_stack.tasks.made_input import faults_alone
from stress_stack.tasks.observe import request_to_fail_fast
from stress_stack.tasks.validation_result import Gate


def symptoms(shown: ShownRuns, cases: Sequence[TestCase]) -> CheckSplit:
    """Mining has put the tests in order, with the furthest from the faults first."""
    order = {test: place for place, test in enumerate(shown.task.change.covering)}
    targets = [case for case in cases if case.is_target]
    targets.sort(key=lambda case: min(order.get(test, len(order)) for test in case.ids))
    split = CheckSplit(tuple(cases)).with_none_shown()
    for failures in _failures(shown, targets):
        failing = [case for case in targets if not failures.keys().isdisjoint(case.ids)]
        # One case would show only the first of two faults that it meets.
        case = next((case for case in failing if case in split.hidden), None)
        if case is None:
            split = split.showing(failing[:1])
        elif part := failing_part(shown.seen, case, failures):
            split = split.showing([case]).trimming({case: set(case.parts) - {part}})
        else:
            split = split.showing([case])
    return split


def _failures(shown: ShownRuns, targets: Sequence[TestCase]) -> Iterator[Mapping[str, int]]:
    """For the faults of each function alone: the tests that fail, each with its line."""
    task, seen = shown.task, shown.seen
    variants = list(faults_alone(task.language.syntax, task.change, task.solution).values())
    if len(variants) < 2:
        yield {r.id: r.failure_line for r in seen.input.results if r.outcome is Outcome.FAILED}
        return
    tests = {test for case in targets for test in case.ids} & seen.selectable
    request = replace(request_to_fail_fast(task, seen, tests), fail_fast=False, sources=())
    try:
        runs = shown.runs.variants("symptoms", task.solution, [request], variants, len(variants), 0)
    except UnreliableError:
        reason = "the reference failed its tests when they were run again"
        raise Rejected(Gate.DETERMINISTIC, reason) from None
    for run in runs:
        yield {t: run.failure_lines[t] for t, how in run.failures.items() if how is Outcome.FAILED}
