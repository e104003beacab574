"""A role's tests for the mutants that are left, put through the same gate as our own."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from stress_stack.backends.language import language
from stress_stack.backends.test_writer import DraftTest, WriterContext
from stress_stack.domain.files import Files
from stress_stack.domain.symbols import Mutant
from stress_stack.engine.context import Context
from stress_stack.engine.step import NOT_KEYED, Step, named
from stress_stack.environment.models import Models, Voice, priced, unfinished
from stress_stack.environment.repo import NewTests
from stress_stack.environment.variants import UnreliableError
from stress_stack.knowledge.testgen.asking import Gap, ask_for_test
from stress_stack.knowledge.testgen.confirmation import Confirmation
from stress_stack.knowledge.testgen.report import DroppedTest, KeptTest, Report
from stress_stack.knowledge.testgen.step import Generated, GenerateTests
from stress_stack.store.trees import Tree
from stress_stack.store.values import get_value, readable

_PER_FUNCTION = 2


@dataclass(frozen=True)
class ProposeTests(Step[Generated]):
    kind = "testgen-proposals"

    own: GenerateTests = field(metadata=named("testgen"))
    voice: Voice = field(metadata=named("stages.testgen"))
    models: Models = field(metadata=NOT_KEYED)

    def is_final(self, result: Generated) -> bool:
        return result.is_finished

    def run(self, context: Context) -> Generated:
        objects, so_far = context.objects, context.get(self.own)
        if not so_far.is_supported:
            return so_far
        report = get_value(objects, so_far.report, Report)
        generated = Tree(objects, so_far.tests.files) if so_far.tests else Tree.of(objects, {})
        bench = _extended(self.own.bench(context), generated, report)
        answers = self.models.ask_each(
            context,
            self.voice,
            self._gaps(bench, report),
            lambda client, model, gap: ask_for_test(client, model, bench.tree, gap),
        )

        @cache
        def write(drafts: tuple[DraftTest, ...]) -> Files:
            files = {draft.path: draft.body.encode(errors="replace") for draft in drafts}
            return self.own.tidied(context, bench, files)

        gate = Confirmation(context, self.own.environment, bench, write, self.own.baseline.runs[0])
        try:
            kept = gate.confirm([draft for _, draft in answers.given])
        except UnreliableError as error:
            return replace(so_far, notes=(f"The proposed tests could not be tried: {error}",))
        report = _with(report, kept, gate.dropped, gate.caught, self.voice.model)
        files = generated.edit(write(tuple(kept))) if kept else generated
        ids = tuple(test.id for test in report.tests)
        summary = f"{report.summary()}; {len(kept)} kept of {len(answers.given)} proposed"
        return Generated(
            NewTests(files.digest, ids) if ids else None,
            objects.put(readable(report)),
            priced(summary, answers.usage),
            unfinished("testgen", answers.trouble),
            is_finished=not answers.trouble,
        )

    def _gaps(self, bench: WriterContext, report: Report) -> list[Gap]:
        tree, coverage = bench.tree, self.own.coverage.load(bench.tree.objects)
        outline = language(self.own.environment.language).syntax.outline
        weak = sorted((f for f in report.functions if f.survivors), key=lambda f: -len(f.survivors))
        # A doctest's home is a source file, which is no place for a new test.
        homes = {
            test: path
            for test, path in bench.test_files.items()
            if path not in bench.request.sources
        }
        gaps: list[Gap] = []
        for function in weak[: self.own.limit] if homes else ():
            path = function.survivors[0].path
            symbol = next(s for s in outline(path, tree[path]) if s.id == function.symbol)
            near = coverage.tests(path, range(symbol.start, symbol.end + 1)) & homes.keys()
            ((example, _),) = Counter(homes[test] for test in sorted(near or homes)).most_common(1)
            for mutant in function.survivors[:_PER_FUNCTION]:
                gap = Gap(symbol, mutant, example, gaps[-1].number + 1 if gaps else 1)
                while gap.path in tree.entries:
                    gap = replace(gap, number=gap.number + 1)
                gaps.append(gap)
        return gaps


def _extended(bench: WriterContext, generated: Tree, report: Report) -> WriterContext:
    """A proposal must add something to the suite as it now is."""
    paths = bench.request.paths
    return replace(
        bench,
        tree=bench.tree.edit(generated.entries),
        request=replace(bench.request, paths=paths and (*paths, *generated)),
        test_files=bench.test_files | {test.id: test.path for test in report.tests},
    )


def _with(
    report: Report,
    kept: Mapping[DraftTest, str],
    dropped: Mapping[DraftTest, str],
    caught: Collection[Mutant],
    model: str | None,
) -> Report:
    gained = {draft.kills[0] for draft in kept}
    functions = []
    for score in report.functions:
        left = tuple(m for m in score.survivors if m not in gained and m not in caught)
        functions.append(replace(score, killed_after=score.mutants - len(left), survivors=left))
    new = [
        KeptTest(test, draft.path, draft.symbol.id, draft.kills[0], (), model)
        for draft, test in kept.items()
    ]
    return replace(
        report,
        killed_after=sum(score.killed_after for score in functions),
        tests=(*report.tests, *new),
        dropped=(*report.dropped, *(DroppedTest(d.name, why) for d, why in dropped.items())),
        functions=tuple(functions),
    )
