"""Finding the tests that can reject any of several wrong solutions, with all their faults at once.

A test that passes with all the faults is taken to pass with each. If one fault hides another, a
mutant counts as accepted, which can cost a task and never ships a weak one.
"""

from collections.abc import Sequence
from dataclasses import replace

from stress_stack.domain.files import Files
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.environment.mutant_batches import Splice, Variant
from stress_stack.tasks.gates.sandbox_runs import Runs
from stress_stack.tasks.observe import Observations, request_for_tests, with_short_timeout
from stress_stack.tasks.prepare import PreparedTask

_MOST_FILES = 12


def noticing(
    task: PreparedTask,
    seen: Observations,
    tests: frozenset[str],
    variants: Sequence[Variant],
    runs: Runs,
) -> frozenset[str]:
    """Those of `tests` that may fail on a variant. It is all of them, if joining saves no run."""
    trees = joined(task.fix.sources, variants)
    if variants and len(trees) == len(variants):
        return tests
    request = with_short_timeout(request_for_tests(task, seen, tests), seen)
    found: set[str] = set()
    for files in trees:
        report = runs.tests("strong-joint", task.solution.edit(files), request, wrong_code=True)
        found |= tests - report.having(Outcome.PASSED)
    return frozenset(found)


def some_of_each_file(seen: Observations, tests: frozenset[str]) -> frozenset[str]:
    """The first test of a few files. Tests in one file are likely to fail for one reason."""
    firsts = {seen.reference.by_id[test].path: test for test in sorted(tests, reverse=True)}
    chosen = sorted(firsts.values())
    return frozenset(chosen[:: -(-len(chosen) // _MOST_FILES)])


def joined(sources: Files, variants: Sequence[Variant]) -> list[dict[str, bytes]]:
    """The changed files of a few trees that have every variant's changes. No two share a line."""
    groups: list[list[Splice]] = []
    for variant in variants:
        for group in groups:
            if not any(_meet(sources, old, new) for old in group for new in variant.splices):
                group += variant.splices
                break
        else:
            groups.append(list(variant.splices))
    return [_applied(sources, group) for group in groups]


def _meet(sources: Files, one: Splice, other: Splice) -> bool:
    if one.path != other.path:
        return False
    source = sources[one.path]
    first, second = sorted((one, other), key=lambda splice: splice.head)
    return b"\n" not in source[len(source) - first.tail : second.head]


def _applied(sources: Files, splices: list[Splice]) -> dict[str, bytes]:
    """From the top down, since a splice's end is counted from the end of its file."""
    files: dict[str, bytes] = {}
    for splice in sorted(splices, key=lambda splice: splice.head):
        old = files.get(splice.path, sources[splice.path])
        moved = replace(splice, head=splice.head + len(old) - len(sources[splice.path]))
        files |= Variant((moved,)).files({splice.path: old})
    return files
