"""One candidate on its way through the gates."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from stress_stack.backends.language import language
from stress_stack.domain.files import INLINE_TESTS, Digest, Role
from stress_stack.domain.prose import listed
from stress_stack.domain.testing import RunReport, RunRequest
from stress_stack.engine.context import Context
from stress_stack.environment.test_runs import (
    RunTests,
    TestEnvironment,
    TestRun,
    merged_caches,
    timeout_after,
)
from stress_stack.knowledge.coverage import CoverageMap
from stress_stack.store.trees import Edit, Tree
from stress_stack.tasks.answer import Answer
from stress_stack.tasks.candidate import Change
from stress_stack.tasks.data_of_tests import Ownership, opened_by_tests, with_test_data
from stress_stack.tasks.fix import Fix, changed_paths
from stress_stack.tasks.inline import Split
from stress_stack.tasks.validation.verdict import Gate, Rejected, Sample, Strictness

RESTORED = (Role.TEST, Role.RUNNER)


class Trial:
    """The gates narrow `targets` and `kept`, and leave their runs in `evidence`."""

    def __init__(
        self, context: Context, change: Change, environment: TestEnvironment, strictness: Strictness
    ) -> None:
        self.context = context
        self.objects = context.objects
        self.environment = environment
        self.strictness = strictness
        self.language = language(environment.language)
        self.layout = layout = change.layout
        self.split = Split(layout, self.language.inline)

        self.solution = Tree(self.objects, change.solution)
        self.parent = Tree(self.objects, change.input)
        """The input, before a commit's new names get their stubs."""
        self.change = self._scaffolded(change) if change.source.is_commit else change
        self.input = Tree(self.objects, self.change.input)
        self.fix = Fix.between(
            self.language.syntax, self.input, self.solution, layout, self.split.inline
        )
        self.answer = Answer(self.fix)
        self.files, self.unsolved = self._restored()
        """The verifier's files, and the input as grading sees it, with those in place."""
        self.suite = environment.whole_suite(self.solution)

        self.before = RunReport()
        self.after = RunReport()
        self.coverage: CoverageMap | None = None
        self.covering = set(change.covering)
        self.targets: set[str] = set()
        self.kept: set[str] = set()
        """The tests that pass on both trees."""
        self.doubts: set[str] = set()
        """Those that passed on the input, but not on the reference."""
        self.aside: dict[str, str] = {}
        self.unsteady: set[str] = set()
        self.run_by_verifier: tuple[str, ...] = ()
        """Fixed once, so that setting a test aside never changes the run, only the verdict."""
        self.alterations: tuple[str, ...] | None = None
        self.build_cache: Digest | None = None
        self.screened: RunReport | None = None
        """The screen's run of the input, which serves as one of its repeats."""
        self.followed: RunReport | None = None
        """The verifier's run of the targets alone on the reference, if it found nothing wrong."""
        self.verified: RunReport | None = None
        """Likewise of all the tests."""
        self.faltered: set[str] = set()
        """Those that did not pass in such a run."""
        self.wrong: dict[str, TestRun] = {}
        """The last run of each wrong solution."""
        self.statement = ""
        self.sample = Sample()
        self.evidence: dict[str, TestRun] = {}

    def _restored(self) -> tuple[Tree, Tree]:
        role, entries = self.layout.role, self.solution.entries
        restored: dict[str, Edit] = {p: entries[p] for p in entries if role(p) in RESTORED}
        restored |= self.split.carried(self.input, self.solution)
        stale = dict.fromkeys(path for path in self.input.entries if role(path) in RESTORED)
        return Tree.of(self.objects, restored), self.input.edit(stale).edit(restored)

    def claim_test_data(self, reference: RunReport) -> None:
        """Give the verifier the files that the tests judged with in this run."""
        claimed = Ownership(self.solution, self.layout).claimed(opened_by_tests(reference))
        if not claimed:
            return
        self.layout = with_test_data(self.layout, claimed, self.input, self.solution)
        self.split = Split(self.layout, self.language.inline)
        earlier = self.unsolved.digest
        self.files, self.unsolved = self._restored()
        if self.unsolved.digest != earlier:
            self.screened = None

    def _scaffolded(self, change: Change) -> Change:
        parent, solution = self.parent, self.solution
        tests = changed_paths(parent, solution, self.layout, *RESTORED)
        tests = sorted({*tests, *self.split.changed_tests(parent, solution)})
        code = [
            path for path in tests if path in solution and path.endswith(self.language.suffixes)
        ]
        scaffold = self.language.syntax.scaffold(parent, solution, self.layout, code)
        return replace(change, input=parent.edit(scaffold.edits).digest, stubs=scaffold.symbols)

    def run(
        self,
        name: str,
        tree: Tree,
        request: RunRequest,
        files: Digest | None = None,
        attempt: int = 0,
        wrong_code: bool = False,
    ) -> RunReport:
        """`wrong_code` is for a faulty tree other than the input, on which a test may well hang."""
        self.context.say(name)
        is_wrong = wrong_code or tree.digest in (self.input.digest, self.unsolved.digest)
        run = self.context.get(
            RunTests(
                self.environment, tree.digest, request, files, attempt, self.build_cache, is_wrong
            )
        )
        self.build_cache = merged_caches(self.objects, self.build_cache, run.build_cache)
        self.evidence[name] = run
        return run.load(self.objects)

    def verify(self, name: str, tree: Tree) -> RunReport:
        """Run the verifier that would ship, on a tree such as a solver hands in."""
        return self.run(name, tree, self.verifier_request(), self.files.digest)

    def restored(self, report: RunReport) -> set[str]:
        """The tests that the verifier puts back, so that no solver can edit them."""
        is_test = self.split.is_test
        return {r.id for r in report.results if is_test(self.solution, r.path, r.line)}

    def only(self, tests: Collection[str]) -> RunRequest:
        known = self.after.by_id
        paths = {known[test].path for test in tests if test in known}
        narrowed = paths and all(test in known for test in tests)
        return replace(
            self.suite,
            paths=tuple(sorted(paths)) if narrowed else self.suite.paths,
            tests=tuple(sorted(tests)),
            watched=(),
        )

    def impatient(self, request: RunRequest, reference: RunReport) -> RunRequest:
        """For code that may loop for ever: allow a few times what the reference needed."""
        seconds = timeout_after(reference)
        return replace(request, test_timeout=min(seconds, request.test_timeout or seconds))

    def readers(self) -> set[str]:
        """The tests that read the changed source as text."""
        fixed = set(self.fix.paths)
        return {result.id for result in self.after.results if fixed.intersection(result.reads)}

    def verifier_request(self, tests: Collection[str] | None = None) -> RunRequest:
        """As it would ship, or narrowed to `tests`."""
        run = self.run_by_verifier if tests is None else tests
        carried = (INLINE_TESTS,) if self.split.inline else ()
        return replace(
            self.only(run),
            required=tuple(sorted((self.targets | self.kept).intersection(run))),
            targets=tuple(sorted(self.targets.intersection(run))),
            sources=tuple(path for path in self.fix.paths if path in self.input),
            test_timeout=self.environment.max_test_timeout,
            watchful=True,
            allowed_alterations=self.alterations,
            restore=self.layout.restore(*carried),
        )

    def set_aside(self, tests: Iterable[str], gate: Gate, why: str) -> int:
        """Stop these from counting. The candidate falls if no target is left."""
        leaving = set(tests) & (self.targets | self.kept | self.doubts)
        lost = sorted(self.targets & leaving)
        self.aside |= dict.fromkeys(sorted(leaving), why)
        self.targets -= leaving
        self.kept -= leaving
        self.doubts -= leaving
        if not self.targets:
            raise Rejected(gate, f"its target tests were set aside: {why}", listed(lost))
        return len(leaving)


def first_problem(report: RunReport, tests: Iterable[str] = ()) -> str:
    problems = [f"{error.path or 'the runner'}: {error.message}" for error in report.load_errors]
    for test in sorted(tests):
        result = report.by_id.get(test)
        problems.append(f"{test}: {result.message or result.outcome if result else 'absent'}")
    return " ".join(problems[0].split())[:300] if problems else ""
