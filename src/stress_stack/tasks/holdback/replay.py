"""Which held-back checks a table of all that a solver can see would fail."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from stress_stack.domain.files import Role
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.domain.symbols import LiteralValue, TestPart
from stress_stack.store.patches import changed_lines
from stress_stack.tasks.candidate import TargetTests
from stress_stack.tasks.holdback.cases import TestCase
from stress_stack.tasks.holdback.shown_runs import ShownRuns
from stress_stack.tasks.holdback.split import CheckSplit, text_of
from stress_stack.tasks.prepare import PreparedTask

_APART = "\0"
# With more tests than this running one function, most of them are about something else.
_MOST_TESTS_OF_ONE = 40


@dataclass(frozen=True)
class VisibleChecks:
    values: str
    """The values in the tests and the documented examples that a solver can read, in order."""
    calls: frozenset[str]
    """The calls into the fix that those tests make. Empty if calls can't be recorded."""

    @classmethod
    def of(cls, shown: ShownRuns, split: CheckSplit) -> "VisibleChecks":
        task, seen, tests = shown.task, shown.seen, shown.tree(split)
        syntax = task.language.syntax
        paths = {case.path for case in split.cases}
        paths |= {seen.reference.by_id[t].path for t in seen.covering if t in seen.reference.by_id}
        texts = [
            tests[p] for p in sorted(paths) if p in tests and p.endswith(task.language.suffixes)
        ]
        texts += [_as_code(function.doc) for function in task.fix.functions]
        values = (value.text for text in texts for value in syntax.values(text))
        held = {t for c in split.cases if c in split.hidden or c in split.trimmed for t in c.ids}
        calls = {call for test, own in seen.calls.items() if test not in held for call in own}
        if seen.calls and split.trimmed:
            calls.update(*shown.on_reference(split).calls.values())
        return cls(_joined(values), frozenset(calls))

    def lacks(self, values: Sequence[str], calls: Collection[str]) -> bool:
        """Whether a check with these values, which makes these calls, is no visible one."""
        if calls and self.calls.issuperset(calls):
            return False
        return _joined(values) not in self.values if values else bool(calls)


def unanswered(
    shown: ShownRuns, split: CheckSplit, visible: VisibleChecks, enough: int
) -> dict[str, int]:
    """The targets with held-back checks that fail on the input and that no visible check repeats.

    Each comes with how many such checks it has. With `enough`, no run is made to find more. A hub
    must have that many.
    """
    found = {case: _count(shown, split, case, visible) for case in split.cases if case.is_target}
    trimmed = [case for case in split.trimmed if found.get(case)]
    if sum(count for case, count in found.items() if case not in trimmed) >= enough:
        found |= dict.fromkeys(trimmed, 0)
    elif trimmed:
        # A table may fall back on the input's code, so the held-back checks must fail that too.
        alone = split.showing(trimmed).trimming({c: split.shown_parts(c) for c in trimmed})
        before, after = (
            shown.on_input(alone, "held-back-input"),
            shown.on_reference(alone, "held-back"),
        )
        failing = before.having(Outcome.FAILED) & after.having(Outcome.PASSED)
        found |= {
            case: min(found[case], 1) * (not failing.isdisjoint(case.ids)) for case in trimmed
        }
    if is_hub(shown) and sum(found.values()) < enough:
        return {}
    failed = shown.seen.input.having(Outcome.FAILED)
    return {min(failed.intersection(case.ids)): count for case, count in found.items() if count}


def is_hub(shown: ShownRuns) -> bool:
    """Whether so many tests run the excised function that their values may never reach it."""
    task, seen = shown.task, shown.seen
    is_excised = task.policy.target_tests is TargetTests.VISIBLE
    return is_excised and not seen.calls and len(seen.covering) > _MOST_TESTS_OF_ONE


def _count(shown: ShownRuns, split: CheckSplit, case: TestCase, visible: VisibleChecks) -> int:
    names = shown.task.fix.function_names
    if is_hub(shown) and names.isdisjoint(re.findall(r"\w+", text_of(shown.task, case))):
        return 0
    calls = {call for test in case.ids for call in shown.seen.calls.get(test, ())}

    def is_new(values: Iterable[LiteralValue]) -> bool:
        return visible.lacks([value.text for value in values], calls)

    def is_own(part: TestPart) -> bool:
        return is_new(part.values) and not _is_rewritten(shown.task, case.path, part)

    if case in split.trimmed:
        return sum(map(is_own, split.trimmed[case]))
    if case not in split.hidden:
        return 0
    if case.files:
        task = shown.task
        data = [
            task.solution[p]
            for p in task.input
            if task.layout.role(p) is Role.TEST and p in task.solution
        ]
        is_fresh = any(task.solution.get(path) not in data for path in case.files)
        return is_fresh and not (calls and visible.calls >= calls)
    if case.row:
        return is_own(case.row)
    set_up = case.definition.set_up if case.definition else ()
    parts = [part.values for part in case.parts if part.values]
    return sum(map(is_new, parts)) or is_new(set_up)


def _is_rewritten(task: PreparedTask, path: str, part: TestPart) -> bool:
    """Whether the input has it with another answer. A solver can then work out the new one."""
    if path not in task.input or len(part.values) < 2:
        return False
    removed = changed_lines(task.input, task.solution, path).removed
    return part.values[0].text in task.language.syntax.vocabulary(task.input[path], removed).texts


def _joined(values: Iterable[str]) -> str:
    return _APART + "".join(f"{value}{_APART}" for value in values)


def _as_code(prose: str) -> bytes:
    """The lines of documentation that hold a call, each with the line after it for its result."""
    lines = [line.strip().lstrip(">$.`").strip() for line in prose.split("\n")]
    wanted = (line for at, line in enumerate(lines) if "(" in line or "(" in lines[at - 1])
    return "\n".join(wanted).encode(errors="replace")
