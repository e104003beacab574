"""Preparing a candidate for validation: its input, its reference, and the verifier's files."""

from dataclasses import dataclass, replace
from functools import cached_property

from stress_stack.backends.language import Language
from stress_stack.domain.files import Layout, Role
from stress_stack.domain.runner_protocol import RunReport, RunRequest
from stress_stack.domain.symbols import Symbol
from stress_stack.environment.run_tests import TestEnvironment
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Edit, Tree
from stress_stack.syntax.protocol import Scaffold
from stress_stack.tasks.candidate import SourcePolicy, TaskChange
from stress_stack.tasks.code_change import Fix, changed_paths
from stress_stack.tasks.expected_output import Ownership, opened_by_tests, with_test_data
from stress_stack.tasks.inline_tests import InlineSplit
from stress_stack.tasks.leak_matcher import LeakMatcher

_RESTORED_ROLES = (Role.TEST, Role.RUNNER)


@dataclass(frozen=True)
class PreparedTask:
    """The trees of a candidate, and all that can be told of them without a run."""

    change: TaskChange
    language: Language
    environment: TestEnvironment
    layout: Layout
    """The change's, with the test data that runs have shown so far."""
    parent: Tree
    """The input before it got its scaffold."""
    input: Tree
    solution: Tree
    stubs: tuple[Symbol, ...]
    fix: Fix
    leaks: LeakMatcher
    suite: RunRequest
    """The request for the whole suite."""

    @property
    def policy(self) -> SourcePolicy:
        return self.change.policy

    @property
    def split(self) -> InlineSplit:
        return InlineSplit(self.layout, self.language.inline)

    @cached_property
    def verifier_files(self) -> Tree:
        """What the verifier lays over a solver's tree: the tests and the runner's settings."""
        return Tree.of(self.solution.objects, self._restored)

    @cached_property
    def unsolved(self) -> Tree:
        """The input as grading would see it, with the verifier's files in place of its own."""
        stale = (path for path in self.input.entries if self.layout.role(path) in _RESTORED_ROLES)
        return self.input.edit(dict.fromkeys(stale)).edit(self._restored)

    def restored_tests(self, report: RunReport) -> frozenset[str]:
        """The tests that the verifier puts back, so that no solver can edit them."""
        is_test = self.split.is_test
        return frozenset(r.id for r in report.results if is_test(self.solution, r.path, r.line))

    def with_test_data(self, reference: RunReport) -> "PreparedTask":
        """The task, with the verifier owning the files that the tests judged with in this run."""
        claimed = Ownership(self.solution, self.layout).claimed(opened_by_tests(reference))
        if not claimed:
            return self
        return replace(self, layout=with_test_data(self.layout, claimed, self.input, self.solution))

    @cached_property
    def _restored(self) -> dict[str, Edit]:
        role, entries = self.layout.role, self.solution.entries
        files: dict[str, Edit] = {p: entries[p] for p in entries if role(p) in _RESTORED_ROLES}
        files |= self.split.carried(self.input, self.solution)
        return files


def prepare(
    objects: Objects, change: TaskChange, language: Language, environment: TestEnvironment
) -> PreparedTask:
    parent, solution = Tree(objects, change.input), Tree(objects, change.solution)
    start, stubs = parent, change.stubs
    if change.policy.needs_scaffold:
        scaffold = _scaffold(language, change.layout, parent, solution)
        start, stubs = parent.edit(scaffold.edits), (*stubs, *scaffold.symbols)
    fix = Fix.between(language.syntax, start, solution, change.layout, language.inline)
    return PreparedTask(
        change=change,
        language=language,
        environment=environment,
        layout=change.layout,
        parent=parent,
        input=start,
        solution=solution,
        stubs=stubs,
        fix=fix,
        leaks=LeakMatcher(fix),
        suite=environment.whole_suite(solution),
    )


def _scaffold(language: Language, layout: Layout, parent: Tree, solution: Tree) -> Scaffold:
    """Stubs of the new names that the changed tests use."""
    tests = {
        *changed_paths(parent, solution, layout, *_RESTORED_ROLES),
        *InlineSplit(layout, language.inline).changed_tests(parent, solution),
    }
    code = sorted(path for path in tests if path in solution and path.endswith(language.suffixes))
    return language.syntax.scaffold(parent, solution, layout, code)
