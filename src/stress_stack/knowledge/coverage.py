"""The coverage stage: which tests run which lines."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from stress_stack.backends.language import language
from stress_stack.domain.errors import BuildError
from stress_stack.domain.files import Digest
from stress_stack.domain.runner_protocol import RunReport
from stress_stack.engine.context import Context
from stress_stack.engine.step import NOT_KEYED, Step
from stress_stack.environment.run_tests import RunTests, TestEnvironment, TestRun, log_tail
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.store.values import encode

# Tracing makes a test up to five times slower.
SLOWDOWN = 5


class CoverageMap:
    def __init__(self, report: RunReport) -> None:
        self._statements = {file.path: frozenset(file.statements) for file in report.coverage}
        self._lines = {file.path: file.lines for file in report.coverage}
        self._tests: dict[str, dict[int, list[str]]] = {}
        for file in report.coverage:
            by_line = self._tests[file.path] = defaultdict(list)
            for test, lines in file.lines.items():
                for line in lines:
                    by_line[line].append(test)

    def statements(self, path: str) -> frozenset[int]:
        return self._statements.get(path, frozenset())

    def lines(self, path: str, test: str) -> frozenset[int]:
        return frozenset(self._lines.get(path, {}).get(test, ()))

    def tests(self, path: str, lines: Iterable[int]) -> set[str]:
        """The tests that run any of these lines. The id "" stands for what runs on import."""
        by_line = self._tests.get(path, {})
        return {test for line in lines for test in by_line.get(line, ())}


@dataclass(frozen=True)
class Coverage:
    run: TestRun
    statements: int
    covered: int
    notes: tuple[str, ...] = ()

    def load(self, objects: Objects) -> CoverageMap:
        return CoverageMap(self.run.load(objects))

    def document(self, objects: Objects) -> bytes:
        return encode({"format_version": 1, "files": self.run.load(objects).coverage})


@dataclass(frozen=True)
class MeasureCoverage(Step[Coverage]):
    kind = "coverage"

    environment: TestEnvironment
    tree: Digest
    build_cache: Digest | None = field(default=None, metadata=NOT_KEYED)

    def run(self, context: Context) -> Coverage:
        objects = context.objects
        if not language(self.environment.language).runner.covers_each_test:
            plain = self.environment.whole_suite(Tree(objects, self.tree))
            return Coverage(context.get(RunTests(self.environment, self.tree, plain)), 0, 0)
        limits = replace(
            self.environment.limits, seconds=self.environment.limits.seconds * SLOWDOWN
        )
        test_timeout = self.environment.test_timeout and self.environment.test_timeout * SLOWDOWN
        environment = replace(self.environment, limits=limits, test_timeout=test_timeout)
        request = environment.whole_suite(Tree(objects, self.tree))
        request = replace(request, cover=request.sources)
        run = context.get(RunTests(environment, self.tree, request, build_cache=self.build_cache))
        report = run.load(objects)
        if not report.results:
            raise BuildError(
                f"The suite does not run with coverage on:\n{log_tail(objects, run.log)}",
                "If it ran out of time or memory, raise sandbox.timeout or sandbox.memory.",
            )
        statements = covered = 0
        for file in report.coverage:
            statements += len(file.statements)
            covered += len(set(file.statements) & {n for ran in file.lines.values() for n in ran})
        return Coverage(run, statements, covered, report.notes)
