"""The hygiene stage: a formatted, lint-clean copy of the tree that passes the same tests.

The linter's changes are all applied, and those that break a test are then found and undone.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from stress_stack.backends.language import language
from stress_stack.backends.linter import (
    LintContext,
    Linter,
    LintFinding,
    LintProposal,
    Revision,
    Shell,
    UnsupportedError,
)
from stress_stack.domain.files import Digest
from stress_stack.domain.prose import counted, listed
from stress_stack.domain.runner_protocol import Outcome, RunRequest
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.environment.container import Baseline
from stress_stack.environment.run_tests import RunTests, TestEnvironment, TestRun
from stress_stack.sandbox.process import PROJECT, Ending, Process, Result
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.store.values import get_value, put_value

_ROUNDS = 3
_RUNS_PER_ROUND = 16
type Revisions = dict[str, Revision]
"""The revision that is chosen for each changed file."""
HYGIENE_FILE = "HYGIENE.md"
_ADD_PROJECT_LAYER = (
    f"[ ! -d {PROJECT}/tree ] || {{ cp -RP {PROJECT}/tree/. . && chmod -R u+w .; }}\n"
)


@dataclass(frozen=True)
class RevertedChange:
    path: str
    undone: str
    """What was undone: "fixes", "formatting", or both."""
    tests: tuple[str, ...]
    """The tests that stopped passing in the run after which it was undone."""


@dataclass(frozen=True)
class HygieneReport:
    """What hygiene did. It is written as JSON, and as HYGIENE.md."""

    tool: str
    fixed: tuple[LintFinding, ...]
    """Their line numbers are those of the original files."""
    suppressed: tuple[LintFinding, ...]
    remaining: tuple[LintFinding, ...]
    formatted: tuple[str, ...]
    unformatted: tuple[str, ...]
    reverted: tuple[RevertedChange, ...]
    left_alone: tuple[str, ...]
    tests: int
    format_version: int = 1

    def summary(self) -> str:
        reverted = f", {len(self.reverted)} reverted" if self.reverted else ""
        return (
            f"{counted(len(self.fixed), 'finding')} fixed, {len(self.suppressed):,} suppressed, "
            f"{len(self.remaining):,} remaining; "
            f"{counted(len(self.formatted), 'file')} formatted{reverted}"
        )

    def markdown(self) -> bytes:
        groups = (self.fixed, self.suppressed, self.remaining)
        counts = [Counter(finding.rule for finding in group) for group in groups]
        lines = [
            "# Hygiene",
            "",
            f"stress-stack formatted and linted this copy with {self.tool}: {self.summary()}.",
            f"What passed before ({counted(self.tests, 'test')}) passes after.",
            "A suppressed finding is still in the code: the linter's settings ignore it, by file.",
            "",
            "| Rule | Fixed | Suppressed | Remaining |",
            "|---|---|---|---|",
            *(
                f"| {rule} | {' | '.join(str(count[rule]) for count in counts)} |"
                for rule in sorted(set[str]().union(*counts))
            ),
            f"| All | {' | '.join(str(len(group)) for group in groups)} |",
            *_section(
                "Reverted, as tests stopped passing",
                [f"`{r.path}`, its {r.undone}: {listed(r.tests)}" for r in self.reverted],
            ),
            *_section("Kept from the formatter", [f"`{path}`" for path in self.unformatted]),
            *_section("Left alone, and not counted", [f"`{path}`" for path in self.left_alone]),
        ]
        return "".join(f"{line}\n" for line in lines).encode(errors="replace")


@dataclass(frozen=True)
class HygieneResult:
    tree: Digest
    """The tree with the changes to its code. The repo stage adds the linter's settings."""
    report: Digest | None
    """None if the stage could not work."""
    summary: str
    notes: tuple[str, ...] = ()

    def load(self, objects: Objects) -> HygieneReport | None:
        return get_value(objects, self.report, HygieneReport) if self.report else None


@dataclass(frozen=True)
class RunHygiene(Step[HygieneResult]):
    kind = "hygiene"

    environment: TestEnvironment
    tree: Digest
    lint_context: LintContext
    baseline: Baseline
    tool: str

    def run(self, context: Context) -> HygieneResult:
        try:
            if (linter := language(self.environment.language).linter) is None:
                raise UnsupportedError(f"there is no linter for {self.environment.language}.")
            return self._tidy(context, linter)
        except UnsupportedError as error:
            note = f"The copy of the repository is not linted: {error}"
            return HygieneResult(self.tree, None, "unsupported", (note,))

    def _tidy(self, context: Context, linter: Linter) -> HygieneResult:
        base = Tree(context.objects, self.tree)
        context.say(f"running {self.tool}")
        shell = shell_in(context, self.environment)
        proposal = linter.propose(base, self.lint_context, shell)
        whole = {path: revisions[0] for path, revisions in proposal.revisions.items()}
        choice, blame, seen = whole, dict[str, tuple[str, ...]](), set[str]()
        for rounds_left in reversed(range(_ROUNDS + 2)):
            tree = _revised(base, choice)
            sealed = linter.seal(tree, self.lint_context, shell)
            context.say(f"running the suite with {counted(len(choice), 'file')} changed")
            if not (broken := self._broken(context, tree.edit(sealed.settings))):
                break
            if not choice:
                raise UnsupportedError(f"the linter's settings alone break {listed(broken)}.")
            # Running only the broken tests is quicker. If one breaks again after that, it depends
            # on the others, so the search starts over with the whole suite.
            focused = seen.isdisjoint(broken)
            seen.update(broken)
            tried = choice if focused else whole
            choice = (
                self._narrow(context, proposal, tried, broken, focused) if rounds_left > 1 else {}
            )
            blame |= {path: broken for path in tried if choice.get(path) != tried[path]}
        report = HygieneReport(
            self.tool,
            _fixed_findings(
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
        return HygieneResult(tree.digest, stored, report.summary(), proposal.notes + _notes(report))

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
        failing: Revisions,
        broken: tuple[str, ...],
        focused: bool,
    ) -> Revisions:
        base = Tree(context.objects, self.tree)
        before = self.baseline.runs[0].load(context.objects)
        test_files = tuple(sorted({before.by_id[test].path for test in broken}))
        request: RunRequest = replace(
            self.environment.whole_suite(base), required=broken, fail_fast=True
        )
        if focused:
            request = replace(request, paths=test_files, tests=broken)

        def passes(choice: Revisions) -> bool:
            context.say(f"finding what broke {counted(len(broken), 'test')}")
            return self._test(context, _revised(base, choice), request).accepted

        return BreakageSearch(passes, _RUNS_PER_ROUND).narrow(
            failing, proposal.revisions, test_files
        )


@dataclass(frozen=True)
class RunScript(Step[Result]):
    """Runs one of a linter's scripts in the project's environment."""

    kind = "script"
    portable = True

    environment: TestEnvironment
    tree: Digest
    argv: tuple[str, ...]
    variables: tuple[tuple[str, str], ...]

    def run(self, context: Context) -> Result:
        environment, mounts = self.environment, ((PROJECT, self.environment.project_layer),)
        variables = tuple(dict(environment.variables + self.variables).items())
        return context.run(
            Process(
                "lint",
                self.argv,
                environment.recipe,
                self.tree,
                mounts,
                variables,
                limits=environment.limits,
            )
        )


class BreakageSearch:
    """Finds the changes that broke a test, in few runs.

    Once its runs are used up, every change that it has not cleared is undone.
    """

    def __init__(self, passes: Callable[[Revisions], bool], runs: int) -> None:
        self._passes = passes
        self._runs = runs

    def narrow(
        self,
        failing: Revisions,
        revisions: Mapping[str, Sequence[Revision]],
        likely: Collection[str],
    ) -> Revisions:
        """As much of `failing` as passes. A file to blame gets a smaller revision, or none."""
        suspects = sorted(failing, key=lambda path: (path in likely, path))
        unlikely = sum(path not in likely for path in suspects)
        kept = self._bisect({}, {path: failing[path] for path in suspects}, unlikely)
        for path in [path for path in suspects if path not in kept]:
            options = revisions[path]
            for lesser in options[options.index(failing[path]) + 1 :]:
                if self._try(kept | {path: lesser}):
                    kept[path] = lesser
                    break
        return kept

    def _bisect(self, kept: Revisions, suspects: Revisions, cut: int = 0) -> Revisions:
        """`kept` passes, and is known to fail with all of `suspects`."""
        if len(suspects) <= 1 or not self._runs:
            return kept
        items = list(suspects.items())
        cut = cut if 0 < cut < len(items) else len(items) // 2
        first, second = dict(items[:cut]), dict(items[cut:])
        if self._try(kept | first):
            return self._bisect(kept | first, second)
        kept = self._bisect(kept, first)
        return kept | second if self._try(kept | second) else self._bisect(kept, second)

    def _try(self, choice: Revisions) -> bool:
        if not self._runs:
            return False
        self._runs -= 1
        return self._passes(choice)


def shell_in(context: Context, environment: TestEnvironment) -> Shell:
    def shell(
        tree: Tree, script: str, arguments: Sequence[str], variables: Mapping[str, str]
    ) -> Tree:
        argv = ("sh", "-c", _ADD_PROJECT_LAYER + script, "sh", *arguments)
        result = context.get(RunScript(environment, tree.digest, argv, tuple(variables.items())))
        if result.ending is not Ending.EXITED:
            raise UnsupportedError(f"the linter {result.ending}. The limits are under `sandbox`.")
        return Tree(context.objects, result.outputs)

    return shell


def _revised(tree: Tree, choice: Revisions) -> Tree:
    return tree.edit({path: revision.content for path, revision in choice.items()})


def _reversals(
    whole: Revisions, choice: Revisions, blame: dict[str, tuple[str, ...]]
) -> tuple[RevertedChange, ...]:
    found = []
    for path, wanted in sorted(whole.items()):
        if (kept := choice.get(path)) != wanted:
            undone = ["fixes"] * (wanted.fixed and not (kept and kept.fixed))
            undone += ["formatting"] * (wanted.formatted and not (kept and kept.formatted))
            found.append(RevertedChange(path, " and ".join(undone), blame[path]))
    return tuple(found)


def _notes(report: HygieneReport) -> tuple[str, ...]:
    notes = []
    if paths := [reversal.path for reversal in report.reverted]:
        notes.append(f"Hygiene reverted changes that broke tests, in {listed(paths)}.")
    if paths := sorted({finding.path for finding in report.remaining}):
        notes.append(f"The copy of the repository is not lint-clean: see {listed(paths)}.")
    return tuple(notes)


def _fixed_findings(
    before: Sequence[LintFinding], after: Iterable[LintFinding]
) -> tuple[LintFinding, ...]:
    """The findings that are gone.

    Lines move, so they are matched by file, rule and then message.
    """
    later = list(after)
    same = Counter((f.path, f.rule, f.message) for f in later)
    surplus = Counter((f.path, f.rule) for f in before) - Counter((f.path, f.rule) for f in later)
    found = []
    for finding in before:
        if same[key := (finding.path, finding.rule, finding.message)]:
            same[key] -= 1
        elif surplus[key[:2]]:
            surplus[key[:2]] -= 1
            found.append(finding)
    return tuple(found)


def _section(title: str, entries: Sequence[str]) -> list[str]:
    return ["", f"## {title}", "", *(f"- {entry}" for entry in entries)] if entries else []
