"""The deps stage: lock what the tests need.

Where some tests don't pass, it tries the packages that they lack, the servers that the repository
declares, and the releases of the commit's day. It keeps each if more tests then pass.
"""

from dataclasses import dataclass, field, replace
from functools import partial

from stress_stack.backends.build_tool import (
    CommonFact,
    Lock,
    LockContext,
    LockRequest,
    Project,
    TestCommand,
)
from stress_stack.backends.language import language
from stress_stack.domain.errors import BuildError, BuildLimitError, DownloadError, SetupError
from stress_stack.domain.files import Digest, Layout
from stress_stack.domain.prose import counted
from stress_stack.domain.runner_protocol import Outcome, RunReport, Service
from stress_stack.engine.context import Context
from stress_stack.engine.step import NOT_KEYED, Step, named
from stress_stack.environment.declared_services import declared_services
from stress_stack.environment.run_tests import (
    RunTests,
    TestEnvironment,
    limit_breaker,
    timeout_after,
)
from stress_stack.environment.suite_tally import may_do_better
from stress_stack.sandbox.conda_forge import package_name, solve
from stress_stack.sandbox.process import Limits, Recipe, Toolchain
from stress_stack.sandbox.programs import with_programs
from stress_stack.spec.top_level_keys import Spec
from stress_stack.store.trees import Tree

_MOST_AVOIDED = 3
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

    @classmethod
    def of(cls, spec: Spec) -> "RunSettings":
        container = spec.stages.container
        return cls(
            container.test_options,
            tuple(sorted(container.variables.items())),
            tuple(Service(s.name, s.command, s.ready) for s in container.services),
        )

    def applied(self, environment: TestEnvironment, project: Project) -> TestEnvironment:
        """With what the project itself asks for, and then these."""
        detected = (entry.partition("=") for entry in project.values(CommonFact.TEST_VARIABLE))
        variables = {name: value for name, _, value in detected} | dict(self.variables)
        return replace(
            environment,
            options=(*project.values(CommonFact.TEST_OPTION), *self.test_options),
            variables=tuple(sorted(variables.items())),
            services=self.services,
        )


@dataclass(frozen=True)
class PinPrograms(Step[tuple[str, ...]]):
    kind = "pin-programs"

    specs: tuple[str, ...]
    platform: str

    def run(self, context: Context) -> tuple[str, ...]:
        return solve(self.specs, self.platform)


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
        objects, specs = context.objects, self.request.programs
        pins = context.get(PinPrograms(specs, self.toolchain.platform)) if specs else ()
        complete = partial(with_programs, specs=specs, pins=pins)
        lock_context = LockContext(objects, self.toolchain, self.limits, context.run, complete)
        build_tool = language(self.project.language).build_tool
        tree = Tree(objects, self.tree)
        lock = build_tool.lock(lock_context, tree, self.layout, self.project, self.request)
        return replace(lock, recipe=complete(Tree(objects, lock.recipe)).digest)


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
class _Attempt:
    """One way to set up the environment, and how the suite did in it."""

    request: LockRequest
    settings: RunSettings
    lock: Lock
    environment: TestEnvironment
    report: RunReport
    notes: tuple[str, ...]

    @property
    def passed(self) -> int:
        return len(self.report.having(Outcome.PASSED))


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
    day: str = ""
    """The commit's date, whose releases are tried if today's fail any test."""

    @property
    def plugins(self) -> tuple[str, ...]:
        return language(self.project.language).plugins

    def run(self, context: Context) -> LockedEnvironment:
        best = self._as_of_its_day(context, self._with_services(context, self._first(context)))
        environment, lock = best.environment, best.lock
        if hanging := best.report.overdue - {""}:
            # A run that hit a limit is not stored, so every `apply` tries these tests again. As
            # long as they still hang, this gives the same environment, and the later stages stay
            # cached.
            environment = replace(environment, hanging=tuple(sorted(hanging)))
            test_timeout = context.get(
                KeepTestTimeout(environment, self.tree, timeout_after(best.report))
            )
            environment = replace(environment, test_timeout=test_timeout)
        added = best.request.extra[len(self.request.extra) :]
        notes = (f"The tests also needed {', '.join(added)}.",) if added else ()
        avoided = tuple(f"{test}: {why}." for test, why in environment.avoided)
        return LockedEnvironment(
            environment,
            lock.toolchain_version,
            lock.packages,
            lock.notes + notes + best.notes + avoided,
        )

    @property
    def _day(self) -> str:
        return self.day if language(self.project.language).build_tool.locks_by_date else ""

    def _first(self, context: Context) -> _Attempt:
        try:
            return self._attempt(context, self.request, self.settings)
        except BuildError as error:
            if not self._day or isinstance(error, DownloadError | BuildLimitError):
                raise
            older = self._try(context, replace(self.request, as_of=self.day), self.settings)
            if older is None:
                raise
            note = f"Dependencies are locked as of {self.day}, since today's can't be installed."
            return replace(older, notes=(note,))

    def _with_services(self, context: Context, best: _Attempt) -> _Attempt:
        if self.settings.services or not may_do_better(best.report, with_skipped=True):
            return best
        declared = declared_services(Tree(context.objects, self.tree), self.layout.root)
        if declared is None:
            return best
        names = " and ".join(service.name for service in declared.services)
        context.say(f"trying the suite with {names}")
        variables = dict(declared.variables) | dict(self.settings.variables)
        settings = replace(
            self.settings, variables=tuple(sorted(variables.items())), services=declared.services
        )
        programs = best.request.programs + self._available(context, declared.programs)
        other = self._try(context, replace(best.request, programs=programs), settings)
        # If nothing passes either way, the errors with the servers are the ones to show.
        if other is None or (other.passed <= best.passed and best.passed):
            return best
        note = f"The tests get {names}, as in {declared.origin}: {_gain(best, other)}"
        return replace(other, notes=(*best.notes, note))

    def _available(self, context: Context, programs: tuple[str, ...]) -> tuple[str, ...]:
        """Without their versions, if conda-forge lacks those. The spec's own choices stand."""
        chosen = set(map(package_name, self.request.programs))
        wanted = tuple(spec for spec in programs if package_name(spec) not in chosen)
        try:
            context.get(PinPrograms(self.request.programs + wanted, self.toolchain.platform))
        except SetupError:
            return tuple(map(package_name, wanted))
        return wanted

    def _as_of_its_day(self, context: Context, best: _Attempt) -> _Attempt:
        if (
            not self._day
            or best.request.as_of
            or not may_do_better(best.report, with_skipped=False)
        ):
            return best
        context.say(f"trying the releases of {self.day}")
        other = self._try(context, replace(best.request, as_of=self.day), best.settings)
        if other is None or other.passed <= best.passed:
            return best
        note = f"Dependencies are locked as of {self.day}, the commit's day: {_gain(best, other)}"
        return replace(other, notes=(*best.notes, note))

    def _try(
        self, context: Context, request: LockRequest, settings: RunSettings
    ) -> _Attempt | None:
        """None if it can't be built. The network's or the machine's trouble is no such answer."""
        try:
            return self._attempt(context, request, settings)
        except (DownloadError, BuildLimitError):
            raise
        except BuildError:
            return None

    def _attempt(self, context: Context, request: LockRequest, settings: RunSettings) -> _Attempt:
        """It locks again for as long as the tests lack a package that the repository declares."""
        build_tool = language(self.project.language).build_tool
        for retries_left in reversed(range(_MOST_RETRIES + 1)):
            context.say("locking")
            inputs = (self.tree, self.layout, self.project, self.toolchain)
            lock = context.get(LockOnce(*inputs, request, self.limits, self.tool_versions))
            environment = self._environment(lock, settings)
            context.say(f"installing {lock.packages} packages")
            context.build(environment.recipe)
            context.say("running the suite, to see whether it lacks a package")
            environment, report = self._run_suite(context, environment)
            lacking = build_tool.missing(self.project, report)
            missing = tuple(name for name in lacking if name not in request.extra)
            if not missing or not retries_left:
                break
            request = replace(request, extra=request.extra + missing)
        return _Attempt(request, settings, lock, environment, report, ())

    def _run_suite(
        self, context: Context, environment: TestEnvironment
    ) -> tuple[TestEnvironment, RunReport]:
        """A test that breaks a limit would hide all the others, so a few of those are avoided."""
        tree = Tree(context.objects, self.tree)
        while True:
            run = context.get(RunTests(environment, self.tree, environment.whole_suite(tree)))
            breaker = limit_breaker(report := run.load(tree.objects))
            avoided = environment.avoided
            if not breaker or breaker in avoided or len(avoided) == _MOST_AVOIDED:
                return environment, report
            context.say(f"running the suite without {breaker[0]}")
            environment = replace(environment, avoided=(*avoided, breaker))

    def _environment(self, lock: Lock, settings: RunSettings) -> TestEnvironment:
        recipe = Recipe(self.toolchain, lock.recipe)
        parts = (lock.project_layer, self.runner, self.layout, self.limits)
        return settings.applied(
            TestEnvironment(self.project.language, recipe, *parts), self.project
        )


def lock_request(
    spec: Spec, version: str, index: str | None, command: TestCommand | None = None
) -> LockRequest:
    deps = spec.stages.deps
    programs = deps.programs or (command.programs if command else ())
    return LockRequest(version, deps.extra, deps.system_packages, None, index, programs, command)


def _gain(old: _Attempt, new: _Attempt) -> str:
    return f"{counted(new.passed, 'test')} then pass, and {old.passed:,} otherwise."
