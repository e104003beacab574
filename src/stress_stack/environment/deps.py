"""The deps stage: lock what the tests need, and lock again while a test run lacks a package."""

from dataclasses import dataclass, field, replace

from stress_stack.backends.build_tool import CommonFact, Lock, LockContext, LockRequest, Project
from stress_stack.backends.language import language
from stress_stack.domain.files import Digest, Layout
from stress_stack.domain.runner_protocol import Service
from stress_stack.engine.context import Context
from stress_stack.engine.step import NOT_KEYED, Step, named
from stress_stack.environment.run_tests import RunTests, TestEnvironment, timeout_after
from stress_stack.sandbox.process import Limits, Recipe, Toolchain
from stress_stack.store.trees import Tree

_MOST_RETRIES = 3


@dataclass(frozen=True)
class LockedEnvironment:
    environment: TestEnvironment
    toolchain_version: str
    packages: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class RunSettings:
    """What the spec adds to each test run."""

    test_options: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    services: tuple[Service, ...] = ()


@dataclass(frozen=True)
class LockOnce(Step[Lock]):
    kind = "lock"

    tree: Digest
    layout: Layout
    project: Project
    toolchain: Toolchain
    request: LockRequest
    limits: Limits
    tool_versions: str

    @property
    def plugins(self) -> tuple[str, ...]:
        return language(self.project.language).plugins

    def run(self, context: Context) -> Lock:
        lock_context = LockContext(context.objects, self.toolchain, self.limits, context.run)
        tree = Tree(context.objects, self.tree)
        build_tool = language(self.project.language).build_tool
        return build_tool.lock(lock_context, tree, self.layout, self.project, self.request)


@dataclass(frozen=True)
class KeepTestTimeout(Step[int]):
    """Stores the first measured timeout. Each run would measure another, and change every key."""

    kind = "test-timeout"

    environment: TestEnvironment
    tree: Digest
    measured: int = field(metadata=NOT_KEYED)

    def run(self, context: Context) -> int:
        return self.measured


@dataclass(frozen=True)
class ResolveDependencies(Step[LockedEnvironment]):
    kind = "deps"
    portable = True

    tree: Digest
    layout: Layout
    project: Project
    toolchain: Toolchain
    runner: Digest
    request: LockRequest = field(metadata=named("stages.deps"))
    settings: RunSettings = field(metadata=named("stages.container"))
    limits: Limits = field(metadata=named("sandbox"))
    tool_versions: str = field(metadata=named("stress-stack's tools"))

    @property
    def plugins(self) -> tuple[str, ...]:
        return language(self.project.language).plugins

    def run(self, context: Context) -> LockedEnvironment:
        build_tool = language(self.project.language).build_tool
        tree = Tree(context.objects, self.tree)
        added: tuple[str, ...] = ()
        for retries_left in reversed(range(_MOST_RETRIES + 1)):
            context.say("locking")
            request = replace(self.request, extra=self.request.extra + added)
            inputs = (self.tree, self.layout, self.project, self.toolchain)
            lock = context.get(LockOnce(*inputs, request, self.limits, self.tool_versions))
            environment = self._environment(lock)
            context.say(f"installing {lock.packages} packages")
            context.build(environment.recipe)
            context.say("running the suite, to see whether it lacks a package")
            report = context.get(
                RunTests(environment, self.tree, environment.whole_suite(tree))
            ).load(tree.objects)
            missing = [
                name for name in build_tool.missing(self.project, report) if name not in added
            ]
            if not missing or not retries_left:
                break
            added += tuple(missing)
        if hanging := report.overdue - {""}:
            # A run that hit a limit is not stored, so every `apply` tries these tests again. As
            # long as they still hang, this gives the same environment, and the later stages stay
            # cached.
            environment = replace(environment, hanging=tuple(sorted(hanging)))
            test_timeout = context.get(
                KeepTestTimeout(environment, self.tree, timeout_after(report))
            )
            environment = replace(environment, test_timeout=test_timeout)
        notes = (f"The tests also needed {', '.join(added)}.",) if added else ()
        return LockedEnvironment(
            environment, lock.toolchain_version, lock.packages, lock.notes + notes
        )

    def _environment(self, lock: Lock) -> TestEnvironment:
        detected = (entry.partition("=") for entry in self.project.values(CommonFact.TEST_VARIABLE))
        variables = {name: value for name, _, value in detected} | dict(self.settings.variables)
        return TestEnvironment(
            self.project.language,
            Recipe(self.toolchain, lock.recipe),
            lock.project_layer,
            self.runner,
            self.layout,
            self.limits,
            (*self.project.values(CommonFact.TEST_OPTION), *self.settings.test_options),
            tuple(sorted(variables.items())),
            self.settings.services,
        )
