"""The fair gate: the task is one piece of work, it has other solutions, and its demands are known.

Which checks must be shown for it to be fair is decided in `holdback/`.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from stress_stack.domain.files import Role
from stress_stack.domain.prose import counted, listed
from stress_stack.domain.runner_protocol import Outcome, RunRequest
from stress_stack.domain.symbols import Symbol, Vocabulary
from stress_stack.domain.text import decode
from stress_stack.knowledge.coverage import CoverageMap
from stress_stack.store.trees import Edit, Tree
from stress_stack.tasks.code_change import changed_paths
from stress_stack.tasks.gates.demands import Novelty, vocabulary_of
from stress_stack.tasks.gates.results import (
    LEAST_PART,
    GatePass,
    Rejected,
    RequiredTests,
    not_applicable,
    passed,
)
from stress_stack.tasks.gates.sandbox_runs import Runs
from stress_stack.tasks.gates.verifier_integrity import Verifier, without_source_readers
from stress_stack.tasks.observe import Observations, request_for_tests
from stress_stack.tasks.prepare import PreparedTask
from stress_stack.tasks.validation_result import Gate, ShownExample

_GATE = Gate.FAIR
_MIXED = "it mixes unrelated work"


@dataclass(frozen=True)
class FairPass(GatePass):
    names: frozenset[str]
    """The new names that the targets use, which the statement must give."""


def fair(
    task: PreparedTask,
    seen: Observations,
    tests: RequiredTests,
    runs: Runs,
    verifier: Verifier,
    experiments: int = 0,
) -> FairPass:
    """`experiments` counts the variations of the fix's choices that decided what is shown."""
    reworded = _reworded_sources(task)
    request = verifier.request(task, seen, tests)
    left = _passed_by_another_solution(task, tests, reworded, request, runs)
    found = ["a reworded reference passes"] if reworded else []
    names = _names_in_tests(task, seen, left.targets)
    if names:
        found.append(f"it states {counted(len(names), 'new name')}")
    if experiments:
        found.append(f"{counted(experiments, 'other choice')} of a text, number or order tried")
    if found and (lost := left.lost_since(tests)):
        found.append(f"{counted(lost, 'test')} set aside")
    detail = "; ".join(found) or "the fix has nothing to rename, and its tests need nothing new"
    if task.policy.must_be_cohesive and seen.coverage is None:
        detail += "; with no coverage for each test, unrelated work in it would not be seen"
    return FairPass(passed(detail) if found else not_applicable(detail), left, names)


def screen_targets(
    task: PreparedTask, seen: Observations, tests: RequiredTests, runs: Runs
) -> frozenset[str]:
    """The targets that the gates are likely to keep. No other should be shown to a solver."""
    tests = without_source_readers(task, seen, without_private_names(task, seen, tests))
    reworded = _reworded_sources(task)
    if not reworded or not task.language.runner.selects_tests:
        return tests.targets
    tree = task.solution.edit(reworded).edit(task.split.carried(task.input, task.solution))
    report = runs.tests("screen-fair", tree, request_for_tests(task, seen, tests.targets))
    # If none passes, a later gate says why.
    return tests.targets & report.having(Outcome.PASSED) or tests.targets


def without_private_names(
    task: PreparedTask, seen: Observations, tests: RequiredTests
) -> RequiredTests:
    """Set aside each test that reaches for a private name which a solver can't know."""
    novelty = Novelty.of(task.language.syntax, task.fix, task.input, task.split)
    private = {name for name in novelty.names if task.language.is_private(name)}
    used = _vocabularies(task, seen, tests.targets) if private else {}
    unfair = {test for test, words in used.items() if private & novelty.names_in(words)}
    return tests.set_aside(unfair, _GATE, "it uses a new private name")


def _names_in_tests(
    task: PreparedTask, seen: Observations, tests: Collection[str]
) -> frozenset[str]:
    novelty = Novelty.of(task.language.syntax, task.fix, task.input, task.split)
    used = _vocabularies(task, seen, tests).values() if novelty.names else ()
    return frozenset(name for words in used for name in novelty.names_in(words))


def names_to_state(
    task: PreparedTask, names: frozenset[str], start: Tree, examples: Iterable[ShownExample]
) -> frozenset[str]:
    """Where code was only taken out, the names in the checks that are shown need no telling."""
    if not task.policy.shares_base_tree:
        return names
    tests = (decode(start[path]) for path in start if task.layout.role(path) is Role.TEST)
    quoted = (each.example.code for each in examples)
    return names.difference(re.findall(r"\w+", "\n".join([*tests, *quoted])))


def screen_cohesion(task: PreparedTask, seen: Observations, targets: frozenset[str]) -> None:
    """Reject a change that is several pieces of work, by which of its parts each target runs."""
    if not task.policy.must_be_cohesive or seen.coverage is None:
        return
    parts = _joined(_parts(task, seen.coverage, targets))
    tested = [part for part in parts if part.is_tested]
    if len(tested) > 1:
        apart = " | ".join(listed(sorted(part.names), 2) for part in tested[:4])
        raise Rejected(_GATE, _MIXED, f"no target test runs more than one of: {apart}")
    # With no tested part, the tests reach the code in a way that tracing misses: a subprocess.
    untested = [part for part in parts if not part.is_tested and part.statements >= LEAST_PART]
    if tested and untested:
        names = listed(sorted(name for part in untested for name in part.names))
        raise Rejected(_GATE, _MIXED, f"no target test runs its change to {names}")


def _reworded_sources(task: PreparedTask) -> dict[str, bytes]:
    """The fix's files as another solver might have written them."""
    reworded = task.language.syntax.paraphrase(task.input, task.solution, task.fix.paths)
    for file in task.fix.files:
        if file.new_symbols:
            source = reworded.get(file.path, file.after)
            reworded[file.path] = _moved_down(source, file.new_symbols[0])
    return reworded


def _moved_down(source: bytes, first: Symbol) -> bytes:
    """Another solution is of another length, so no test or id may follow line numbers."""
    mark = BOM_UTF8 if source.startswith(BOM_UTF8) else b""
    lines = source.removeprefix(mark).split(b"\n")
    lines.insert(first.start - 1, b"")
    return mark + b"\n".join(lines)


def _passed_by_another_solution(
    task: PreparedTask,
    tests: RequiredTests,
    reworded: dict[str, bytes],
    request: RunRequest,
    runs: Runs,
) -> RequiredTests:
    """It has only the change's code and data, since a solver can't know of other files."""
    start, solution, layout = task.input, task.solution, task.layout
    if not reworded and not changed_paths(start, solution, layout, Role.OTHER, Role.DOCS):
        return tests
    sources = (*changed_paths(start, solution, layout, Role.SOURCE), *task.data_files)
    edits: dict[str, Edit] = {path: solution.entries.get(path) for path in sources}
    edits |= {path: text for path, text in reworded.items() if layout.role(path) is Role.SOURCE}
    report = runs.tests(_GATE, start.edit(edits), request, files=task.verifier_files)
    if report.tampering:
        reason = "another correct solution is taken for tampering"
        raise Rejected(_GATE, reason, "; ".join(report.tampering)[:300])
    failing = tests.ids - report.having(Outcome.PASSED)
    return tests.set_aside(failing, _GATE, "it fails on another correct solution")


def _vocabularies(
    task: PreparedTask, seen: Observations, tests: Collection[str]
) -> dict[str, Vocabulary]:
    """By test. The rows of one table share a definition, which is read once."""
    results = [seen.reference.by_id[test] for test in tests]
    definitions = {(result.path, result.line): result for result in results}
    read = {
        place: vocabulary_of(task.language.syntax, task.solution, result, task.split)
        for place, result in definitions.items()
    }
    return {result.id: read[result.path, result.line] for result in results}


@dataclass(frozen=True)
class _Part:
    """Changed functions that belong together."""

    names: frozenset[str]
    statements: int
    is_tested: bool
    ties: frozenset[str]
    """Two parts belong together if they share a test, a class, a name or a new word."""


def _parts(task: PreparedTask, coverage: CoverageMap, targets: frozenset[str]) -> list[_Part]:
    """One for each changed function."""
    syntax = task.language.syntax
    old_words: set[str] = set()
    for file in task.fix.files:
        old = syntax.vocabulary(file.old_code)
        old_words |= old.names | old.texts
    parts = []
    for file in task.fix.files:
        for symbol in file.functions:
            body = set(range(symbol.body_start, symbol.end + 1))
            tests = coverage.tests(file.path, body) & targets
            words = syntax.vocabulary(
                file.after, file.added & {*body, *range(symbol.start, symbol.body_start)}
            )
            owner, _, name = symbol.name.rpartition(".")
            ties = {f"test {test}" for test in tests} | {f"name {name}"}
            ties |= {f"class {file.path} {owner}"} if owner else set()
            ties |= {f"word {word}" for word in (words.names | words.texts) - old_words}
            statements = len(file.added & body & coverage.statements(file.path))
            parts.append(_Part(frozenset({symbol.name}), statements, bool(tests), frozenset(ties)))
    return parts


def _joined(parts: list[_Part]) -> list[_Part]:
    groups: list[_Part] = []
    for part in parts:
        for group in [group for group in groups if group.ties & part.ties]:
            groups.remove(group)
            part = _Part(
                part.names | group.names,
                part.statements + group.statements,
                part.is_tested or group.is_tested,
                part.ties | group.ties,
            )
        groups.append(part)
    return groups
