"""The runs that a gate may ask for, and carrying them out in the sandbox."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from stress_stack.domain.errors import SandboxError
from stress_stack.domain.files import Digest
from stress_stack.domain.prose import counted
from stress_stack.domain.runner_protocol import Outcome, RunReport, RunRequest
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.environment.mutant_batches import Variant, judge_variants
from stress_stack.environment.run_tests import (
    RunTests,
    TestEnvironment,
    TestRun,
    log_tail,
    merged_caches,
)
from stress_stack.sandbox.process import OUTPUTS, PROJECT, Limits, Process, Recipe
from stress_stack.store.trees import Entry, Mode, Tree

_SEARCH = "/opt/search"
# find fails over any folder that it may not read, so a control file shows that it worked.
_LIST = f"""
touch "/tmp/control$1"; shift
find / \\( -path /proc -o -path /sys -o -path /dev \\) -prune -o -type f \\( "$@" \\) -print0 \\
  > {OUTPUTS}/found 2> /dev/null
test -s {OUTPUTS}/found
"""
# grep exits with 1 for no match, which xargs reports as 123 like any error. So the file of lines
# is searched too, and finding it shows that the search worked.
_GREP = f"""
{{ cat {_SEARCH}/files; find {PROJECT} {_SEARCH}/lines -type f -print0; }} |
  LC_ALL=C xargs -0 grep -saoHZ -F -f {_SEARCH}/lines | LC_ALL=C sort -u > {OUTPUTS}/found
grep -aq '^{_SEARCH}/lines' {OUTPUTS}/found
"""


@dataclass(frozen=True)
class VariantRun:
    """How the tests did on one wrong solution."""

    stored: TestRun
    failures: Mapping[str, Outcome]
    """The tests that did not pass."""
    unloaded: frozenset[str]
    """The files whose tests could not be collected."""
    failure_lines: Mapping[str, int] = field(default_factory=dict)

    @property
    def accepted(self) -> bool:
        return self.stored.accepted


class Runs(Protocol):
    """All that a gate can have done for it. Asking twice for the same run costs one run."""

    def tests(
        self,
        name: str,
        tree: Tree,
        request: RunRequest,
        *,
        files: Tree | None = None,
        attempt: int = 0,
        wrong_code: bool = False,
    ) -> RunReport:
        """Run tests on `tree`, with `files` laid over it. `name` is the run's in evidence/.

        A repeat needs an `attempt` of its own. `wrong_code` says that the tree is known to be
        faulty, so that a test which hangs on it has a real outcome.
        """

    def variants(
        self,
        purpose: str,
        tree: Tree,
        requests: Sequence[RunRequest],
        variants: Sequence[Variant],
        allowed: int,
        vital: int,
    ) -> list[VariantRun]:
        """As `judge_variants`: the list may end early, and UnreliableError may be raised."""

    def search(self, lines: Collection[bytes], suffixes: tuple[str, ...]) -> dict[str, set[bytes]]:
        """Which of these lines each file has, of the project layer and the installed sources."""


class SandboxRuns:
    """The runs of one candidate in one environment. It keeps each named run as evidence."""

    def __init__(
        self, context: Context, environment: TestEnvironment, build_cache: Digest | None = None
    ) -> None:
        self._context = context
        self._objects = context.objects
        self._environment = environment
        self._build_cache = build_cache
        self.evidence: dict[str, TestRun] = {}

    def tests(
        self,
        name: str,
        tree: Tree,
        request: RunRequest,
        *,
        files: Tree | None = None,
        attempt: int = 0,
        wrong_code: bool = False,
    ) -> RunReport:
        self._context.say(name)
        laid = None if files is None else files.digest
        step = RunTests(
            self._environment, tree.digest, request, laid, attempt, self._build_cache, wrong_code
        )
        run = self.evidence[str(name)] = self._context.get(step)
        self._build_cache = merged_caches(self._objects, self._build_cache, run.build_cache)
        return run.load(self._objects)

    def variants(
        self,
        purpose: str,
        tree: Tree,
        requests: Sequence[RunRequest],
        variants: Sequence[Variant],
        allowed: int,
        vital: int,
    ) -> list[VariantRun]:
        self._context.say(f"{purpose}: trying {counted(len(variants), 'variant')} of the fix")
        runs = judge_variants(
            self._context,
            self._environment,
            tree.digest,
            tuple(requests),
            variants,
            allowed,
            vital,
            self._build_cache,
        )
        return [self._summarised(run) for run in runs]

    def search(self, lines: Collection[bytes], suffixes: tuple[str, ...]) -> dict[str, set[bytes]]:
        self._context.say("no_leak")
        recipe, limits = self._environment.recipe, self._environment.limits
        files = self._context.get(ListSources(recipe, suffixes, limits))
        sought = self._objects.put(b"\n".join(sorted(lines)) + b"\n")
        step = SearchMounts(recipe, self._environment.project_layer, files, sought, limits)
        found: dict[str, set[bytes]] = defaultdict(set)
        for hit in self._objects.get(self._context.get(step)).split(b"\n"):
            name, _, match = hit.partition(b"\0")
            found[os.fsdecode(name)] |= {line for line in lines if line in match}
        return {path: hits for path, hits in found.items() if not path.startswith(_SEARCH)}

    def _summarised(self, run: TestRun) -> VariantRun:
        report = run.load(self._objects)
        failures = {r.id: r.outcome for r in report.results if r.outcome is not Outcome.PASSED}
        unloaded = frozenset(error.path for error in report.load_errors if error.path)
        lines = {test: report.by_id[test].failure_line for test in failures}
        return VariantRun(run, failures, unloaded, lines)


@dataclass(frozen=True)
class ListSources(Step[Digest]):
    """Every source file that a sandbox shows: the environment's, and the toolchain's own."""

    kind = "list-sources"

    recipe: Recipe
    suffixes: tuple[str, ...]
    limits: Limits

    def run(self, context: Context) -> Digest:
        tests = [word for suffix in self.suffixes for word in ("-o", "-name", f"*{suffix}")][1:]
        empty = Tree.of(context.objects, {}).digest
        argv = ("sh", "-c", _LIST, "sh", self.suffixes[0], *tests)
        return _found(
            context, Process("list sources", argv, self.recipe, empty, limits=self.limits)
        )


@dataclass(frozen=True)
class SearchMounts(Step[Digest]):
    """The output of grep for `lines`, over `files` and the project layer."""

    kind = "search-mounts"

    recipe: Recipe
    project_layer: Digest
    files: Digest
    lines: Digest
    limits: Limits

    def run(self, context: Context) -> Digest:
        inputs = {"files": Entry(Mode.FILE, self.files), "lines": Entry(Mode.FILE, self.lines)}
        mounts = ((PROJECT, self.project_layer), (_SEARCH, Tree.of(context.objects, inputs).digest))
        empty = Tree.of(context.objects, {}).digest
        argv = ("sh", "-c", _GREP)
        process = Process("search for leaks", argv, self.recipe, empty, mounts, limits=self.limits)
        return _found(context, process)


def _found(context: Context, process: Process) -> Digest:
    result = context.run(process)
    if not result.ok:
        log = log_tail(context.objects, result.log)
        raise SandboxError(f"Could not {process.description}: {result.ending.value}.\n{log}")
    return Tree(context.objects, result.outputs).entries["found"].digest
