"""The checks that a draft test must pass, under the real test runner, before it is kept."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from stress_stack.backends.test_writer import DraftTest, TargetSuite
from stress_stack.domain.files import Files
from stress_stack.domain.prose import counted
from stress_stack.domain.runner_protocol import Conditions, Outcome, RunReport, RunRequest
from stress_stack.domain.symbols import Mutant
from stress_stack.engine.context import Context
from stress_stack.environment.container import OTHER_CONDITIONS
from stress_stack.environment.mutant_batches import Variant, judge_variants
from stress_stack.environment.run_tests import RunTests, TestEnvironment, TestRun, timeout_after
from stress_stack.store.trees import Tree

_OTHER_SEED = Conditions(hash_seed=1)
_MOST_SUITE_RUNS = 8


class Confirmation:
    def __init__(
        self,
        context: Context,
        environment: TestEnvironment,
        suite: TargetSuite,
        write: Callable[[tuple[DraftTest, ...]], Files],
        baseline: TestRun,
    ) -> None:
        self._context = context
        self._environment = environment
        self._suite = suite
        self._write = write
        self._test_timeout = timeout_after(baseline.load(context.objects))
        self._build_cache = baseline.build_cache
        self._ids: dict[DraftTest, str] = {}
        self.dropped: dict[DraftTest, str] = {}
        self.caught: set[Mutant] = set()
        """The mutants that the screening missed, and that the whole suite kills after all."""

    def confirm(self, drafts: Sequence[DraftTest]) -> dict[DraftTest, str]:
        """The drafts that are kept, with their ids. Each is judged by the first of its kills."""
        for check in (
            self._check_steady,
            self._check_kills,
            self._check_needed,
            self._check_harmless,
        ):
            if drafts := [draft for draft in drafts if draft not in self.dropped]:
                check(drafts)
        return {draft: self._ids[draft] for draft in drafts if draft not in self.dropped}

    def _check_steady(self, drafts: Sequence[DraftTest]) -> None:
        self._context.say(f"repeating {counted(len(drafts), 'new test')}")
        tree, request = self._alone(drafts)
        for conditions in (_OTHER_SEED, OTHER_CONDITIONS):
            report = self._run(tree, replace(request, conditions=conditions))
            found = {(r.path, re.split(r"\W", r.id)[-1]): r.id for r in report.results}
            self._ids = {draft: found.get((draft.path, draft.name), "") for draft in drafts}
            self._require(drafts, report, "it does not pass under every hash seed, date and zone")
            for result in report.results:
                for draft in (draft for draft in drafts if draft.path == result.path):
                    if result.id not in self._ids.values():
                        self.dropped.setdefault(draft, "its file has a test that was not asked for")
                    elif result.reads and result.id == self._ids[draft]:
                        self.dropped.setdefault(draft, "it reads the source as text")

    def _check_kills(self, drafts: Sequence[DraftTest]) -> None:
        self._context.say(f"trying {counted(len(drafts), 'new test')} on mutants")
        tree, request = self._alone(drafts)
        variants = [self._variant([draft]) for draft in drafts]
        runs = self._judge(tree, request, variants)
        for draft, run in zip(drafts, runs, strict=True):
            if run.load(tree.objects).outcome(self._ids[draft]) is not Outcome.FAILED:
                self.dropped[draft] = "it does not fail on its mutant"

    def _check_needed(self, drafts: Sequence[DraftTest]) -> None:
        """The existing suite must miss each mutant.

        Mutants of different functions share a run, since each has already been tried alone on the
        tests that cover it.
        """
        layers: dict[int, list[DraftTest]] = defaultdict(list)
        for number, draft in enumerate(drafts):
            layers[sum(other.symbol == draft.symbol for other in drafts[:number])].append(draft)
        suite, groups, runs_left = (self._suite, list(layers.values()), _MOST_SUITE_RUNS)
        request = replace(
            suite.request,
            required=tuple(suite.test_files),
            fail_fast=True,
            test_timeout=self._test_timeout,
        )
        while groups and runs_left:
            self._context.say("running the whole suite on those mutants")
            batch, groups = groups[:runs_left], groups[runs_left:]
            runs_left -= len(batch)
            variants = [self._variant(group) for group in batch]
            runs = self._judge(suite.tree, request, variants)
            for group in (g for g, run in zip(batch, runs, strict=True) if not run.accepted):
                if len(group) > 1:
                    groups += [group[: len(group) // 2], group[len(group) // 2 :]]
                else:
                    self.caught.add(group[0].kills[0])
                    self.dropped[group[0]] = "the whole suite kills its mutant"
        for group in groups:
            self.dropped |= dict.fromkeys(group, "no run was left to try its mutant on the suite")

    def _check_harmless(self, drafts: Sequence[DraftTest]) -> None:
        for _ in range(2):
            self._context.say("running the whole suite with the new tests")
            files, request = self._write(tuple(drafts)), self._suite.request
            if request.paths:
                request = replace(request, paths=(*request.paths, *files))
            report = self._run(self._suite.tree.edit(files), request)
            if not report.having(Outcome.PASSED).issuperset(self._suite.test_files):
                break
            self._require(drafts, report, "it fails in a run of the whole suite")
            passing = [draft for draft in drafts if draft not in self.dropped]
            if len(passing) in (0, len(drafts)):
                return
            drafts = passing
        self.dropped |= dict.fromkeys(drafts, "the suite does not pass with the new tests")

    def _alone(self, drafts: Sequence[DraftTest]) -> tuple[Tree, RunRequest]:
        files = self._write(tuple(drafts))
        request = replace(self._suite.request, paths=tuple(files), test_timeout=self._test_timeout)
        return self._suite.tree.edit(files), request

    def _run(self, tree: Tree, request: RunRequest) -> RunReport:
        run = self._context.get(
            RunTests(self._environment, tree.digest, request, build_cache=self._build_cache)
        )
        self._build_cache = run.build_cache
        return run.load(tree.objects)

    def _judge(self, tree: Tree, request: RunRequest, variants: list[Variant]) -> list[TestRun]:
        context, environment, allowed = self._context, self._environment, len(variants)
        return judge_variants(
            context,
            environment,
            tree.digest,
            (request,),
            variants,
            allowed,
            build_cache=self._build_cache,
        )

    def _require(self, drafts: Sequence[DraftTest], report: RunReport, otherwise: str) -> None:
        for draft in drafts:
            result = report.by_id.get(self._ids[draft])
            if result is None:
                self.dropped.setdefault(draft, "the test runner does not find it")
            elif result.outcome is not Outcome.PASSED:
                self.dropped.setdefault(draft, otherwise)

    def _variant(self, drafts: Sequence[DraftTest]) -> Variant:
        tree = self._suite.tree
        files: dict[str, bytes] = {}
        for mutant in sorted((draft.kills[0] for draft in drafts), key=lambda m: -m.start):
            files[mutant.path] = mutant.apply(files.get(mutant.path) or tree[mutant.path])
        return Variant.of(tree, files)
