"""From weakly tested functions to tests that are known to add something."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

from stress_stack.backends.language import language
from stress_stack.backends.linter import LintContext, UnsupportedError
from stress_stack.backends.test_writer import (
    TOOLS,
    DraftTest,
    MutantStatus,
    TestWriter,
    WriterContext,
)
from stress_stack.domain.files import Digest, Files
from stress_stack.domain.prose import counted
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step, named
from stress_stack.environment.container import Baseline
from stress_stack.environment.hygiene.shell import shell_in
from stress_stack.environment.repo import NewTests
from stress_stack.environment.test_runs import TestEnvironment, log_tail
from stress_stack.environment.variants import UnreliableError
from stress_stack.knowledge.coverage import Coverage
from stress_stack.sandbox.process import PROJECT, Ending, Process
from stress_stack.store.trees import Tree
from stress_stack.store.values import readable

_TESTS_PER_FUNCTION = 3


@dataclass(frozen=True)
class Generated:
    tests: NewTests | None
    report: Digest
    """A JSON document."""
    summary: str
    notes: tuple[str, ...] = ()
    is_supported: bool = True
    is_finished: bool = True
    """Not if a model that was to propose tests gave no answer."""


@dataclass(frozen=True)
class GenerateTests(Step[Generated]):
    kind = "testgen"
    portable = True

    environment: TestEnvironment
    tree: Digest
    subject: LintContext
    baseline: Baseline
    coverage: Coverage
    tools: Digest
    linter: str
    limit: int = field(metadata=named("stages.testgen.limit"))

    def run(self, context: Context) -> Generated:
        try:
            if (writer := language(self.environment.language).test_writer) is None:
                raise UnsupportedError(f"tests can't be written in {self.environment.language}.")
            return self._generate(context, writer)
        except (UnsupportedError, UnreliableError) as error:
            report = context.objects.put(readable({"format_version": 1, "unsupported": str(error)}))
            notes = (f"No tests were generated: {error}",)
            return Generated(None, report, "unsupported", notes, is_supported=False)

    def bench(self, context: Context) -> WriterContext:
        objects, tree = context.objects, Tree(context.objects, self.tree)
        before, passing = (
            self.baseline.runs[0].load(objects),
            set(self.baseline.passing_tests(objects)),
        )
        homes = {result.id: result.path for result in before.results if result.id in passing}
        run = partial(self._run_tools, context)
        return WriterContext(
            tree, self.environment.layout, self.environment.whole_suite(tree), homes, run
        )

    def _generate(self, context: Context, writer: TestWriter) -> Generated:
        from stress_stack.knowledge.testgen.confirmation import Confirmation
        from stress_stack.knowledge.testgen.report import report_of
        from stress_stack.knowledge.testgen.targets import choose

        objects, bench = context.objects, self.bench(context)
        write = cache(lambda drafts: self.tidied(context, bench, writer.write(bench, drafts)))
        confirmation = Confirmation(context, self.environment, bench, write, self.baseline.runs[0])
        targets = choose(
            bench, language(self.environment.language), self.coverage.load(objects), self.limit
        )
        fates, drafts = {}, []
        if targets:
            context.say(f"trying {counted(sum(len(t.mutants) for t in targets), 'mutant')}")
            screening = writer.screen(bench, targets)
            fates = screening.statuses
            weak = [
                replace(target, mutants=missed)
                for target in targets
                if (
                    missed := {
                        m: t
                        for m, t in target.mutants.items()
                        if fates.get(m) is MutantStatus.MISSED
                    }
                )
            ]
            context.say(f"trying inputs on {counted(len(weak), 'function')}")
            drafts = writer.draft(bench, weak, screening.inputs) if weak else []
        kept = confirmation.confirm(self._best(drafts))
        report = report_of(targets, fates, confirmation.caught, kept, confirmation.dropped)
        tests = None
        if kept:
            tests = NewTests(Tree.of(objects, write(tuple(kept))).digest, tuple(kept.values()))
        return Generated(tests, objects.put(readable(report)), report.summary())

    def _best(self, drafts: Sequence[DraftTest]) -> list[DraftTest]:
        by_symbol: dict[str, list[DraftTest]] = defaultdict(list)
        for draft in drafts:
            by_symbol[draft.symbol.id].append(draft)
        groups = [group[:_TESTS_PER_FUNCTION] for group in by_symbol.values()]
        groups.sort(key=lambda group: -sum(len(draft.kills) for draft in group))
        return [draft for group in groups[: self.limit] for draft in group]

    def tidied(self, context: Context, bench: WriterContext, files: dict[str, bytes]) -> Files:
        if linter := language(self.environment.language).linter:
            # The hygiene stage says why it can't work, and the tests are as good unformatted.
            with suppress(UnsupportedError):
                shell = shell_in(context, self.environment)
                proposal = linter.propose(bench.tree.edit(files), self.subject, shell, files)
                files |= {path: found[0].content for path, found in proposal.revisions.items()}
        return files

    def _run_tools(self, context: Context, argv: tuple[str, ...], files: Files) -> Tree:
        environment, tools = self.environment, Tree(context.objects, self.tools).edit(files)
        mounts = ((PROJECT, environment.project_layer), (TOOLS, tools.digest))
        result = context.run(
            Process(
                "try mutants",
                argv,
                environment.recipe,
                self.tree,
                mounts,
                limits=environment.limits,
            ),
            wrong_code=True,
        )
        if result.ending is not Ending.EXITED:
            raise UnsupportedError(
                f"trying mutants {result.ending.value}.",
                "Lower stages.testgen.limit, or raise sandbox.timeout or sandbox.memory.",
            )
        if not result.ok:
            tail = log_tail(context.objects, result.log, lines=2)
            raise UnsupportedError(f"trying mutants ended with status {result.status}: {tail}")
        return Tree(context.objects, result.outputs)
