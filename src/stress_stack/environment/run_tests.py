"""Runs a tree's tests in the sandbox, and reads what the test runner reported."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from posixpath import dirname

from stress_stack.backends.language import language
from stress_stack.domain.errors import SandboxError
from stress_stack.domain.files import Digest, Files, Layout, Role
from stress_stack.domain.logs import excerpt
from stress_stack.domain.runner_protocol import LoadError, RunReport, RunRequest, Service
from stress_stack.domain.text import decode
from stress_stack.engine.context import Context
from stress_stack.engine.step import NOT_KEYED, Step
from stress_stack.runners.verdict import COULD_NOT_START, REPORTED
from stress_stack.sandbox.process import (
    OUTPUTS,
    PROJECT,
    VERIFIER,
    Ending,
    Limits,
    Process,
    Recipe,
    Result,
)
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Edit, Tree
from stress_stack.store.values import put_value, readable, typed

REQUEST = "request.json"
REPORT = "report.json"
# The verifiers of tasks that are already shipped read these two names.
CACHE_VARIABLE = "KIT_CACHE"
_NEW_CACHE_VARIABLE = "KIT_NEW_CACHE"
BUILD_CACHE = "/opt/build-cache"
# No one test may use up the run's time, or the others would go unreported.
_TESTS_PER_TIMEOUT = 15
_MIN_TEST_TIMEOUT = 2
_TIMEOUT_FACTOR = 5
_COMPILED = "cache"
_RUNNING = "running"
_LIMIT_KEYS = {
    Ending.OUT_OF_MEMORY: "sandbox.memory",
    Ending.TOO_MANY_PROCESSES: "sandbox.processes",
}


class RunnerStartError(SandboxError):
    """The sandbox worked, but the test runner in it could not start."""


@dataclass(frozen=True)
class TestEnvironment:
    """All that a test run needs, apart from the tree."""

    __test__ = False

    language: str
    recipe: Recipe
    project_layer: Digest
    runner: Digest
    layout: Layout
    limits: Limits
    options: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    services: tuple[Service, ...] = ()
    test_timeout: int | None = None
    """Set below `max_test_timeout` if a test hangs, or every run would wait that long."""
    hanging: tuple[str, ...] = ()
    """The tests and files that outlast their time on the base tree, and so are expected to."""
    avoided: tuple[tuple[str, str], ...] = ()
    """The tests that break one of the sandbox's limits on the base tree, each with why."""

    @property
    def plugins(self) -> tuple[str, ...]:
        return language(self.language).plugins

    @property
    def max_test_timeout(self) -> int:
        if not language(self.language).runner.times_each_test:
            return self.limits.seconds
        return max(1, self.limits.seconds // _TESTS_PER_TIMEOUT)

    def fitted(self, objects: Objects, layout: Layout) -> "TestEnvironment":
        """The same environment, for a tree that is laid out otherwise."""
        build_tool = language(self.language).build_tool
        layer = build_tool.fit_layer(Tree(objects, self.project_layer), layout)
        return replace(self, layout=layout, project_layer=layer.digest)

    def whole_suite(self, tree: Files) -> RunRequest:
        return RunRequest(
            folder=self.layout.root,
            options=self.options,
            variables=self.variables,
            services=self.services,
            paths=self.layout.suite_paths,
            named=tuple(path for path in self.layout.suite_paths if path in tree),
            test_timeout=min(self.test_timeout or self.max_test_timeout, self.max_test_timeout),
            sources=source_files(tree, self.layout),
            watchful=False,
            watched=_data_folders(tree, self.layout),
            avoided=self.avoided,
        )

    def verifier(self, objects: Objects, request: RunRequest, files: Digest | None) -> Tree:
        """A folder whose `run.sh` lays `files` over the tree and carries out `request`."""
        additions: Mapping[str, Edit] = {
            REQUEST: readable(request),
            "files": Tree(objects, files) if files else None,
        }
        return Tree(objects, self.runner).edit(additions)


@dataclass(frozen=True)
class TestRun:
    __test__ = False

    report: Digest
    log: Digest
    accepted: bool
    """Every required test passed, and nothing was tampered with."""
    build_cache: Digest | None = None
    """What this run and those before it compiled. It is keyed by content, so any tree can use it.

    Never give it to a solver: it holds the answer.
    """

    def load(self, objects: Objects) -> RunReport:
        return _load_report(objects, self.report)


@dataclass(frozen=True)
class RunTests(Step[TestRun]):
    kind = "run-tests"
    portable = True

    environment: TestEnvironment
    tree: Digest
    request: RunRequest
    files: Digest | None = None
    attempt: int = 0
    """Keeps a repeat from being answered by the cache."""
    build_cache: Digest | None = field(default=None, metadata=NOT_KEYED)
    wrong_code: bool = False
    """The tree is known to be faulty, so a test that hangs on it has a real outcome."""

    def run(self, context: Context) -> TestRun:
        verifier = self.environment.verifier(context.objects, self.request, self.files)
        environment = self.environment
        process = verifier_process(
            environment.recipe,
            environment.project_layer,
            verifier.digest,
            self.tree,
            environment.limits,
        )
        result = context.run(with_build_cache(process, self.build_cache), self.wrong_code)
        run = read_run(context.objects, result, self.build_cache)
        if not self.wrong_code:
            note_overdue(context, environment, run)
        return run


def note_overdue(context: Context, environment: TestEnvironment, run: TestRun) -> None:
    """Keep a timeout of sound code out of the step cache, since a busy machine can cause one."""
    if late := run.load(context.objects).overdue.difference(environment.hanging):
        context.hit_limit(f"{min(late) or 'the test runner'} timed out")


def verifier_process(
    recipe: Recipe, project_layer: Digest, verifier: Digest, tree: Digest, limits: Limits
) -> Process:
    mounts = ((PROJECT, project_layer), (VERIFIER, verifier))
    return Process("run tests", ("sh", f"{VERIFIER}/run.sh"), recipe, tree, mounts, limits=limits)


def with_build_cache(process: Process, build_cache: Digest | None) -> Process:
    """Never for a solver's code: the cache may hold the answer, and the run can add to it."""
    new = f"{OUTPUTS}/{_COMPILED}"
    return replace(
        process,
        argv=("sh", "-c", f'mkdir {new} && exec "$@"', "sh", *process.argv),
        mounts=(*process.mounts, (BUILD_CACHE, build_cache)) if build_cache else process.mounts,
        variables=(
            *process.variables,
            (CACHE_VARIABLE, BUILD_CACHE if build_cache else new),
            (_NEW_CACHE_VARIABLE, new),
        ),
    )


def merged_caches(objects: Objects, one: Digest | None, other: Digest | None) -> Digest | None:
    """A build cache with the entries of both."""
    if one is None or other is None or one == other:
        return one or other
    held, more = Tree(objects, one), Tree(objects, other).entries
    return held.edit({path: e for path, e in more.items() if held.entries.get(path) != e}).digest


def read_run(
    objects: Objects, result: Result, build_cache: Digest | None = None, report: str = REPORT
) -> TestRun:
    """A run that the code under test brought down is a result. A runner's own failure raises."""
    outputs = Tree(objects, result.outputs)
    if result.ending is Ending.EXITED and result.status in REPORTED and report in outputs:
        try:
            _load_report(objects, stored := outputs.entries[report].digest)
            compiled = outputs.folder(_COMPILED)
            build_cache = merged_caches(
                objects, build_cache, compiled.digest if compiled.entries else None
            )
            return TestRun(stored, result.log, result.ok, build_cache)
        except ValueError:
            cause = "left an unreadable report"
    elif result.ending is not Ending.EXITED:
        running = decode(outputs.get(_RUNNING, b"")[:300].partition(b"\0")[0])
        is_named = running and running.isprintable()
        cause = result.ending.value + (f" in {running}" if is_named else "")
    elif result.status in COULD_NOT_START:
        raise RunnerStartError(f"The test runner could not start:\n{log_tail(objects, result.log)}")
    else:
        cause = f"ended with status {result.status} and no report"
    return void_run(objects, cause, result.log)


def void_run(objects: Objects, cause: str, log: Digest) -> TestRun:
    """A run that left no report. `cause` completes the sentence "the test run ..."."""
    report = RunReport(load_errors=(LoadError("", f"the test run {cause}"),))
    return TestRun(put_value(objects, report), log, accepted=False)


def limit_breaker(report: RunReport) -> tuple[str, str] | None:
    """The test in which a run was stopped for its memory or its processes, and why to avoid it."""
    for ending, key in _LIMIT_KEYS.items():
        start = f"the test run {ending.value} in "
        for error in report.load_errors:
            if not error.path and error.message.startswith(start):
                return error.message.removeprefix(start), f"it is not run, as it goes past {key}"
    return None


def timeout_after(report: RunReport) -> int:
    """A test timeout for later runs: a few times what the slowest test needed."""
    return max(_MIN_TEST_TIMEOUT, math.ceil(_TIMEOUT_FACTOR * report.longest_wait))


def source_files(tree: Files, layout: Layout) -> tuple[str, ...]:
    return tuple(sorted(path for path in tree if layout.role(path) is Role.SOURCE))


def _data_folders(tree: Files, layout: Layout) -> tuple[str, ...]:
    """The folders with files that are neither code nor tests, which a test may judge with."""
    unclaimed = (path for path in tree if layout.role(path) in (Role.OTHER, Role.DOCS))
    return tuple(sorted(set(map(dirname, unclaimed))))


def log_tail(objects: Objects, log: Digest, lines: int = 8) -> str:
    return excerpt(decode(objects.get(log)), lines)


@lru_cache(maxsize=12)
def _load_report(objects: Objects, digest: Digest) -> RunReport:
    return typed(RunReport, json.loads(objects.get(digest)))
