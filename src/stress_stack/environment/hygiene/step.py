"""Applying a linter's proposal, as far as the suite allows."""

from dataclasses import dataclass, replace

from stress_stack.backends.language import language
from stress_stack.backends.linter import LintContext, Linter, LintProposal, UnsupportedError
from stress_stack.domain.files import Digest
from stress_stack.domain.prose import counted, listed
from stress_stack.domain.testing import Outcome, RunRequest
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.environment.container import Baseline
from stress_stack.environment.hygiene.narrowing import Choice, Narrowing
from stress_stack.environment.hygiene.report import Report, Reversal, gone
from stress_stack.environment.hygiene.shell import shell_in
from stress_stack.environment.test_runs import RunTests, TestEnvironment, TestRun
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.store.values import get_value, put_value

_ROUNDS = 3
_RUNS_PER_ROUND = 16


@dataclass(frozen=True)
class Hygiene:
    tree: Digest
    """With the changes to the code, and as yet without the linter's settings."""
    report: Digest | None
    """None if the stage could not work."""
    summary: str
    notes: tuple[str, ...] = ()

    def load(self, objects: Objects) -> Report | None:
        return get_value(objects, self.report, Report) if self.report else None


@dataclass(frozen=True)
class Tidy(Step[Hygiene]):
    kind = "hygiene"

    environment: TestEnvironment
    tree: Digest
    subject: LintContext
    baseline: Baseline
    tool: str

    def run(self, context: Context) -> Hygiene:
        try:
            if (linter := language(self.environment.language).linter) is None:
                raise UnsupportedError(f"there is no linter for {self.environment.language}.")
            return self._tidy(context, linter)
        except UnsupportedError as error:
            note = f"The copy of the repository is not linted: {error}"
            return Hygiene(self.tree, None, "unsupported", (note,))

    def _tidy(self, context: Context, linter: Linter) -> Hygiene:
        base = Tree(context.objects, self.tree)
        context.say(f"running {self.tool}")
        shell = shell_in(context, self.environment)
        proposal = linter.propose(base, self.subject, shell)
        whole = {path: revisions[0] for path, revisions in proposal.revisions.items()}
        choice, blame, seen = whole, dict[str, tuple[str, ...]](), set[str]()
        for rounds_left in reversed(range(_ROUNDS + 2)):
            tree = _revised(base, choice)
            sealed = linter.seal(tree, self.subject, shell)
            context.say(f"running the suite with {counted(len(choice), 'file')} changed")
            if not (broken := self._broken(context, tree.edit(sealed.settings))):
                break
            if not choice:
                raise UnsupportedError(f"the linter's settings alone break {listed(broken)}.")
            # A test that is broken again was not judged rightly apart from the others.
            focused = seen.isdisjoint(broken)
            seen.update(broken)
            tried = choice if focused else whole
            choice = (
                self._narrow(context, proposal, tried, broken, focused) if rounds_left > 1 else {}
            )
            blame |= {path: broken for path in tried if choice.get(path) != tried[path]}
        report = Report(
            self.tool,
            gone(
                [f for f in proposal.findings if f.path in choice],
                sealed.suppressed + sealed.remaining,
            ),
            sealed.suppressed,
            sealed.remaining,
            tuple(sorted(path for path, revision in choice.items() if revision.formatted)),
            sealed.unformatted,
            _reversals(whole, choice, blame),
            proposal.left_alone,
            self.baseline.passed,
        )
        stored = put_value(context.objects, report)
        return Hygiene(tree.digest, stored, report.summary(), proposal.notes + _notes(report))

    def _test(self, context: Context, tree: Tree, request: RunRequest) -> TestRun:
        return context.get(
            RunTests(self.environment, tree.digest, request, build_cache=self.baseline.build_cache)
        )

    def _broken(self, context: Context, tree: Tree) -> tuple[str, ...]:
        run = self._test(context, tree, self.environment.whole_suite(tree))
        passed = run.load(context.objects).having(Outcome.PASSED)
        return tuple(t for t in self.baseline.passing_tests(context.objects) if t not in passed)

    def _narrow(
        self,
        context: Context,
        proposal: LintProposal,
        failing: Choice,
        broken: tuple[str, ...],
        focused: bool,
    ) -> Choice:
        base = Tree(context.objects, self.tree)
        before = self.baseline.runs[0].load(context.objects)
        homes = tuple(sorted({before.by_id[test].path for test in broken}))
        request: RunRequest = replace(
            self.environment.whole_suite(base), required=broken, fail_fast=True
        )
        if focused:
            request = replace(request, paths=homes, tests=broken)

        def passes(choice: Choice) -> bool:
            context.say(f"finding what broke {counted(len(broken), 'test')}")
            return self._test(context, _revised(base, choice), request).accepted

        return Narrowing(passes, _RUNS_PER_ROUND).narrow(failing, proposal.revisions, homes)


def _revised(tree: Tree, choice: Choice) -> Tree:
    return tree.edit({path: revision.content for path, revision in choice.items()})


def _reversals(
    whole: Choice, choice: Choice, blame: dict[str, tuple[str, ...]]
) -> tuple[Reversal, ...]:
    found = []
    for path, wanted in sorted(whole.items()):
        if (kept := choice.get(path)) != wanted:
            undone = ["fixes"] * (wanted.fixed and not (kept and kept.fixed))
            undone += ["formatting"] * (wanted.formatted and not (kept and kept.formatted))
            found.append(Reversal(path, " and ".join(undone), blame[path]))
    return tuple(found)


def _notes(report: Report) -> tuple[str, ...]:
    notes = []
    if paths := [reversal.path for reversal in report.reverted]:
        notes.append(f"Hygiene reverted changes that broke tests, in {listed(paths)}.")
    if paths := sorted({finding.path for finding in report.remaining}):
        notes.append(f"The copy of the repository is not lint-clean: see {listed(paths)}.")
    return tuple(notes)
