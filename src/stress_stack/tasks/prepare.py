"""Preparing a candidate for validation: its input, its reference, and the verifier's files."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from posixpath import basename

from stress_stack.backends.language import Language
from stress_stack.domain.files import Layout, Role, is_changelog
from stress_stack.domain.runner_protocol import RunReport, RunRequest
from stress_stack.domain.symbols import Symbol
from stress_stack.environment.run_tests import TestEnvironment
from stress_stack.store.objects import Objects
from stress_stack.store.patches import changed_lines
from stress_stack.store.trees import Edit, Tree
from stress_stack.syntax.protocol import Scaffold
from stress_stack.tasks.candidate import SourcePolicy, TaskChange
from stress_stack.tasks.code_change import Fix, changed_paths
from stress_stack.tasks.dependencies import declaring_files, new_libraries
from stress_stack.tasks.expected_output import Ownership, opened_by_tests, with_test_data
from stress_stack.tasks.inline_tests import InlineSplit
from stress_stack.tasks.leak_matcher import LeakMatcher

_MOST_QUOTED_DOC_LINES = 120
_EMBEDDED = rb"(?:include|embed|import|require)[^\n]*\b%s"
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
    libraries: tuple[str, ...] = ()
    """Those that the fix imports, and the input does not."""
    given_docs: tuple[str, ...] = ()
    """Pages with too much new text for a statement. The input has them as the reference does."""
    opened: frozenset[str] = frozenset()
    """The files, other than code and tests, that were read while the reference's tests ran."""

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

    @cached_property
    def data_files(self) -> tuple[str, ...]:
        """The project's own data that the change edits, and that a solver must edit too."""
        changed = changed_paths(self.input, self.solution, self.layout, Role.OTHER)
        paths = [
            p for p in changed if p in self.solution and not p.endswith(self.language.suffixes)
        ]
        sources = (p for p in self.solution if paths and self.layout.role(p) is Role.SOURCE)
        code = b"\n".join(self.solution[path] for path in sources)
        # A compiler may embed a file, which no test is then seen to open.
        named = (p for p in paths if re.search(_EMBEDDED % re.escape(basename(p).encode()), code))
        return tuple(sorted({*named, *self.opened.intersection(paths)}))

    def restored_tests(self, report: RunReport) -> frozenset[str]:
        """The tests that the verifier puts back, so that no solver can edit them."""
        is_test = self.split.is_test
        return frozenset(r.id for r in report.results if is_test(self.solution, r.path, r.line))

    def with_test_data(self, reference: RunReport) -> "PreparedTask":
        """The task, with the verifier owning the files that the tests judged with in this run."""
        opened, layout = opened_by_tests(reference), self.layout
        if claimed := Ownership(self.solution, layout).claimed(opened):
            layout = with_test_data(layout, claimed, self.input, self.solution)
        return replace(self, layout=layout, opened=self.opened | opened)

    def with_more_tests(self, solution: Tree) -> "PreparedTask":
        """`solution` differs from the reference in its tests alone."""
        syntax, inline = self.language.syntax, self.language.inline
        fix = Fix.between(syntax, self.input, solution, self.layout, inline)
        return replace(self, solution=solution, fix=fix, leaks=LeakMatcher(fix))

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
    libraries = new_libraries(language, change.layout, parent, solution)
    docs = _long_docs(change.layout, parent, solution)
    given = (*docs, *declaring_files(language, parent, solution, libraries))
    start = start.edit({path: solution.entries.get(path) for path in given})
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
        libraries=tuple(libraries),
        given_docs=docs,
    )


def _long_docs(layout: Layout, parent: Tree, solution: Tree) -> tuple[str, ...]:
    """A changelog is never among them, since it is the best account of a change."""
    changed = changed_paths(parent, solution, layout, Role.DOCS)
    pages = tuple(path for path in changed if path in solution and not is_changelog(path))
    lines = sum(len(changed_lines(parent, solution, path).added) for path in pages)
    return pages if lines > _MOST_QUOTED_DOC_LINES else ()


def _scaffold(language: Language, layout: Layout, parent: Tree, solution: Tree) -> Scaffold:
    """Stubs of the new names that the changed tests use."""
    tests = {
        *changed_paths(parent, solution, layout, *_RESTORED_ROLES),
        *InlineSplit(layout, language.inline).changed_tests(parent, solution),
    }
    code = sorted(path for path in tests if path in solution and path.endswith(language.suffixes))
    return language.syntax.scaffold(parent, solution, layout, code)
