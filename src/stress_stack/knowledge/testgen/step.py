"""The testgen stage: from weakly tested functions to tests that are known to add something."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

from stress_stack.backends.language import Language, language
from stress_stack.backends.linter import LintContext, UnsupportedError
from stress_stack.backends.test_writer import (
    TOOLS,
    DraftTest,
    FunctionUnderTest,
    MutantStatus,
    TargetSuite,
    TestWriter,
)
from stress_stack.domain.files import Digest, Files
from stress_stack.domain.prose import counted
from stress_stack.domain.symbols import Mutant, Symbol, SymbolKind
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step, named
from stress_stack.environment.container import Baseline
from stress_stack.environment.hygiene import shell_in
from stress_stack.environment.mutant_batches import UnreliableError
from stress_stack.environment.repo_copy import GeneratedTests
from stress_stack.environment.run_tests import TestEnvironment, log_tail
from stress_stack.knowledge.coverage import Coverage, CoverageMap
from stress_stack.knowledge.testgen.confirmation import Confirmation
from stress_stack.knowledge.testgen.report import report_of
from stress_stack.sandbox.process import PROJECT, Ending, Process
from stress_stack.store.trees import Tree
from stress_stack.store.values import readable

_TESTS_PER_FUNCTION = 3
_MUTANTS_PER_FUNCTION = 10
_FUNCTIONS_PER_SLOT = 4
_SUITE_RUNS = 20
_LEAST_TEST_RUNS = 200


@dataclass(frozen=True)
class TestgenResult:
    tests: GeneratedTests | None
    report: Digest
    """A JSON document."""
    summary: str
    notes: tuple[str, ...] = ()
    is_supported: bool = True
    is_finished: bool = True
    """False if a model that was to propose tests gave no answer."""


@dataclass(frozen=True)
class GenerateTests(Step[TestgenResult]):
    kind = "testgen"
    portable = True

    environment: TestEnvironment
    tree: Digest
    lint_context: LintContext
    baseline: Baseline
    coverage: Coverage
    linter: str
    """The name and version of the linter that formats the new tests."""
    limit: int = field(metadata=named("stages.testgen.limit"))

    def run(self, context: Context) -> TestgenResult:
        try:
            return self._generate(context, self._writer())
        except (UnsupportedError, UnreliableError) as error:
            report = context.objects.put(readable({"format_version": 1, "unsupported": str(error)}))
            notes = (f"No tests were generated: {error}",)
            return TestgenResult(None, report, "unsupported", notes, is_supported=False)

    def suite(self, context: Context) -> TargetSuite:
        objects, tree = context.objects, Tree(context.objects, self.tree)
        before = self.baseline.runs[0].load(objects)
        passing = set(self.baseline.passing_tests(objects))
        test_files = {result.id: result.path for result in before.results if result.id in passing}
        run = partial(self._run_tools, context)
        return TargetSuite(
            tree, self.environment.layout, self.environment.whole_suite(tree), test_files, run
        )

    def _writer(self) -> TestWriter:
        if (writer := language(self.environment.language).test_writer) is None:
            raise UnsupportedError(f"tests can't be written in {self.environment.language}.")
        return writer

    def _generate(self, context: Context, writer: TestWriter) -> TestgenResult:
        objects, suite = context.objects, self.suite(context)
        write = cache(lambda drafts: self.tidied(context, suite, writer.write(suite, drafts)))
        confirmation = Confirmation(context, self.environment, suite, write, self.baseline.runs[0])
        coverage = self.coverage.load(objects)
        functions = _choose_functions(
            suite, language(self.environment.language), coverage, self.limit
        )
        statuses, drafts = {}, []
        if functions:
            count = sum(len(function.mutants) for function in functions)
            context.say(f"trying {counted(count, 'mutant')}")
            screening = writer.screen(suite, functions)
            statuses = screening.statuses
            narrowed = (_with_missed_mutants(function, statuses) for function in functions)
            weak = [function for function in narrowed if function.mutants]
            context.say(f"trying inputs on {counted(len(weak), 'function')}")
            drafts = writer.draft(suite, weak, screening.inputs) if weak else []
        kept = confirmation.confirm(self._best(drafts))
        report = report_of(functions, statuses, confirmation.caught, kept, confirmation.dropped)
        tests = None
        if kept:
            tests = GeneratedTests(
                Tree.of(objects, write(tuple(kept))).digest, tuple(kept.values())
            )
        return TestgenResult(tests, objects.put(readable(report)), report.summary())

    def _best(self, drafts: Sequence[DraftTest]) -> list[DraftTest]:
        by_symbol: dict[str, list[DraftTest]] = defaultdict(list)
        for draft in drafts:
            by_symbol[draft.symbol.id].append(draft)
        groups = [group[:_TESTS_PER_FUNCTION] for group in by_symbol.values()]
        groups.sort(key=lambda group: -sum(len(draft.kills) for draft in group))
        return [draft for group in groups[: self.limit] for draft in group]

    def tidied(self, context: Context, suite: TargetSuite, files: dict[str, bytes]) -> Files:
        if linter := language(self.environment.language).linter:
            # The hygiene stage says why it can't work, and the tests are as good unformatted.
            with suppress(UnsupportedError):
                shell = shell_in(context, self.environment)
                proposal = linter.propose(suite.tree.edit(files), self.lint_context, shell, files)
                files |= {path: found[0].content for path, found in proposal.revisions.items()}
        return files

    def _run_tools(self, context: Context, argv: tuple[str, ...], files: Files) -> Tree:
        environment = self.environment
        tools = Tree.of(context.objects, {**self._writer().tools(), **files})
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


@dataclass(frozen=True)
class _CoveredFunction:
    symbol: Symbol
    statements: tuple[int, ...]
    uncovered: int
    tests: frozenset[str]

    @property
    def weakness(self) -> tuple[bool, float]:
        return self.uncovered > 0, len(self.statements) / (1 + len(self.tests))


def _choose_functions(
    suite: TargetSuite, language: Language, coverage: CoverageMap, limit: int
) -> list[FunctionUnderTest]:
    """The functions to try mutants on, within a budget that is counted in runs of one test.

    Those with code that no test runs come first, then those with few tests for their size.
    """
    budget = max(_LEAST_TEST_RUNS, _SUITE_RUNS * len(suite.test_files))
    order = {test: number for number, test in enumerate(suite.test_files)}
    covered = _covered_functions(suite, language, coverage)
    chosen: list[FunctionUnderTest] = []
    for function in sorted(covered, key=lambda function: function.weakness, reverse=True):
        if len(chosen) == limit * _FUNCTIONS_PER_SLOT:
            break
        if len(function.tests) > budget:
            continue
        symbol = function.symbol
        lines = range(symbol.body_start, symbol.end + 1)
        every = language.syntax.mutants(symbol.path, suite.tree[symbol.path], lines)
        sample = random.Random(symbol.id).sample(every, min(len(every), _MUTANTS_PER_FUNCTION))
        mutants = {}
        for mutant in sorted(sample, key=lambda mutant: mutant.start):
            first = max((n for n in function.statements if n <= mutant.line), default=lines[0])
            tests = coverage.tests(symbol.path, range(first, mutant.line + 1)) & function.tests
            mutants[mutant] = tuple(sorted(tests, key=order.__getitem__))
        cost = sum(map(len, mutants.values()))
        if mutants and cost <= budget:
            budget -= cost
            in_order = tuple(sorted(function.tests, key=order.__getitem__))
            chosen.append(FunctionUnderTest(symbol, in_order, mutants))
    return chosen


def _covered_functions(
    suite: TargetSuite, language: Language, coverage: CoverageMap
) -> Iterator[_CoveredFunction]:
    for path in suite.request.sources:
        for symbol in language.syntax.outline(path, suite.tree[path]):
            if symbol.kind is SymbolKind.CLASS or not symbol.public:
                continue
            lines = range(symbol.body_start, symbol.end + 1)
            statements = tuple(sorted(coverage.statements(path).intersection(lines)))
            tests = coverage.tests(path, lines)
            # What ran on import has had its effect before a mutant can be swapped in.
            if statements and "" not in tests:
                uncovered = sum(not coverage.tests(path, [line]) for line in statements)
                yield _CoveredFunction(
                    symbol, statements, uncovered, frozenset(tests & suite.test_files.keys())
                )


def _with_missed_mutants(
    function: FunctionUnderTest, statuses: Mapping[Mutant, MutantStatus]
) -> FunctionUnderTest:
    missed = (mutant for mutant in function.mutants if statuses.get(mutant) is MutantStatus.MISSED)
    return replace(function, mutants={mutant: function.mutants[mutant] for mutant in missed})
