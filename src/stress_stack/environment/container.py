"""The container stage: run the base tree's suite several times, and build an image that runs it."""

from dataclasses import dataclass, field, replace

from stress_stack.domain.errors import BuildError, InputError
from stress_stack.domain.files import Digest
from stress_stack.domain.logs import excerpt
from stress_stack.domain.runner_protocol import Conditions, Outcome, RunReport, RunRequest
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step, named
from stress_stack.environment.run_tests import RunTests, TestEnvironment, TestRun, log_tail
from stress_stack.environment.shipped_dockerfiles import DOCKERFILE, containerised
from stress_stack.environment.suite_tally import SuiteTally
from stress_stack.sandbox.process import Ending
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.store.values import get_value, plain, put_value

# These differ from the usual in the year, month, weekday, half of the day and order of sets.
OTHER_CONDITIONS = Conditions(hash_seed=4099, time_zone="FAR-12:45", days_ahead=410)
_IMAGE_RUNS = 2
_PROBLEM_LINES = 6
_CURE = (
    "For a missing package set stages.deps.extra; for another version of the language, "
    "stages.deps.toolchain; for a server or a variable, stages.container."
)
_HINTS = {
    Ending.TIMED_OUT: ", or raise sandbox.timeout",
    Ending.OUT_OF_MEMORY: ", or raise sandbox.memory",
    Ending.TOO_MANY_PROCESSES: ", or raise sandbox.processes",
    Ending.TOO_MUCH_OUTPUT: "",
}


class ImageFailedError(BuildError):
    """The image was built, and its tests did not pass."""


@dataclass(frozen=True)
class Baseline:
    """How the base tree's tests do. Only those that pass in every run can judge a solution."""

    passing: Digest
    passed: int
    failing: tuple[str, ...]
    unsteady: tuple[str, ...]
    unloadable: tuple[str, ...]
    """Test files that can't be collected."""
    runs: tuple[TestRun, ...]
    tally: SuiteTally

    @property
    def build_cache(self) -> Digest | None:
        return self.runs[0].build_cache

    def passing_tests(self, objects: Objects) -> tuple[str, ...]:
        return get_value(objects, self.passing, tuple[str, ...])


@dataclass(frozen=True)
class RepoImage:
    context: Digest
    """The tree with its Dockerfile and environment."""
    verified: bool


@dataclass(frozen=True)
class ContainerResult:
    baseline: Baseline
    image: RepoImage


@dataclass(frozen=True)
class RepoCopy:
    """The result of the repo stage: the copy of the repository that is handed over."""

    image: RepoImage
    tests: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Containerise(Step[RepoImage]):
    """On Docker, the image is built as a user would build it, and must pass twice."""

    kind = "image"
    portable = True

    environment: TestEnvironment
    tree: Digest
    passing: Digest
    build: bool = True

    def run(self, context: Context) -> RepoImage:
        objects, tree = context.objects, Tree(context.objects, self.tree)
        required = get_value(objects, self.passing, tuple[str, ...])
        request = replace(self.environment.whole_suite(tree), required=required)
        if self.environment.test_timeout:
            # Some test hangs, so run only the others. The image may be run on a slower machine.
            request = replace(
                request, tests=required, test_timeout=self.environment.max_test_timeout
            )
        unverified = RepoImage(
            containerised(tree, self.environment, request, verified=False).digest, False
        )
        if not self.build:
            return unverified
        claimed = containerised(tree, self.environment, request, verified=True)
        result = context.sandbox.run_image(
            claimed.digest, DOCKERFILE, self.environment.limits, _IMAGE_RUNS, context.cancel
        )
        if result is None:
            return unverified
        if not result.ok:
            log = log_tail(objects, result.log)
            if result.ending is not Ending.EXITED or f"{Outcome.TIMED_OUT}: " in log:
                context.hit_limit("the tests in the image were stopped")
            raise ImageFailedError(
                f"Tests that pass in the sandbox fail in the image:\n{log}",
                "Leave them out with stages.container.test_options.",
            )
        return RepoImage(claimed.digest, verified=True)


@dataclass(frozen=True)
class CheckContainer(Step[ContainerResult]):
    kind = "container"

    environment: TestEnvironment
    tree: Digest
    build_image: bool
    min_running: float = field(metadata=named("stages.container.min_running"))

    def run(self, context: Context) -> ContainerResult:
        objects = context.objects
        request = self.environment.whole_suite(Tree(objects, self.tree))
        context.say("running the suite twice, and once at another time and place")
        once = RunTests(self.environment, self.tree, request)
        runs = [context.get(once)]
        self._tally(context, [runs[0].load(objects)], set(), [once])
        again = RunTests(
            self.environment, self.tree, repeated(request, 1), None, 1, runs[0].build_cache
        )
        elsewhere = replace(again, request=replace(request, conditions=OTHER_CONDITIONS), attempt=0)
        runs += context.get_all([again, elsewhere])
        reports = [run.load(objects) for run in runs]
        first = reports[0]
        ids = {test for report in reports[:2] for test in report.by_id}
        unsteady = first.flaky(reports[1], ids) | first.differing(reports[2], ids)
        passing = sorted(first.having(Outcome.PASSED) - unsteady)
        tally = self._tally(context, reports, unsteady, [once, again, elsewhere])
        failing = ids - unsteady - first.having(Outcome.PASSED) - first.having(Outcome.SKIPPED)
        baseline = Baseline(
            put_value(objects, passing),
            len(passing),
            tuple(sorted(failing)),
            tuple(sorted(unsteady)),
            tuple(sorted({error.path for error in first.load_errors if error.path})),
            tuple(runs),
            tally,
        )
        context.say("building the image")
        image = Containerise(self.environment, self.tree, baseline.passing, self.build_image)
        return ContainerResult(baseline, context.get(image))

    def _tally(
        self, context: Context, reports: list[RunReport], unsteady: set[str], steps: list[RunTests]
    ) -> SuiteTally:
        """Raises if too little of the suite passes."""
        tree = Tree(context.objects, self.tree)
        tally = SuiteTally.of(reports[0], tree, self.environment.layout, unsteady)
        counts = tally.counts
        if counts.passed and counts.passed / counts.total >= self.min_running:
            return tally
        # The remedy may be to install a program on this machine, which would change no key.
        for step in steps:
            context.forget(step)
        worst = min(reports, key=lambda report: len(report.having(Outcome.PASSED)))
        error = _too_few(tally, self.min_running) if counts.passed else _nothing_passes(worst)
        if worst is not reports[0] and not counts.passed:
            when = "The suite passes once, but not when it is run again or at another date."
            error = InputError(f"{when} {error.cause}", error.cure)
        error.details["tests"] = plain(counts)
        raise error


def repeated(request: RunRequest, attempt: int) -> RunRequest:
    """The request for a repeat, which has its own hash seed and so its own order of sets."""
    return replace(request, conditions=Conditions(hash_seed=attempt))


def _nothing_passes(report: RunReport) -> InputError:
    for ending, hint in _HINTS.items():
        for error in report.load_errors:
            if not error.path and error.message.startswith(f"the test run {ending}"):
                return InputError(
                    f"The repository's suite can't finish: {error.message}.",
                    f"Leave tests out with stages.container.test_options{hint}.",
                )
    problems = [f"{error.path or 'the runner'}: {error.message}" for error in report.load_errors]
    problems += [f"{result.id}: {result.message}" for result in report.results if result.message]
    if not problems and not report.results:
        return InputError(
            "The repository has no tests: the test runner found none.",
            "Tasks are judged by tests. If it has some, name them in stages.container.test_paths.",
        )
    first = problems[0] if problems else "each was skipped or unsteady"
    title, _, rest = first.partition("\n")
    told = f"{title}\n{excerpt(rest, _PROBLEM_LINES)}".strip()
    return InputError(f"None of the repository's tests passes. The first problem:\n{told}", _CURE)


def _too_few(tally: SuiteTally, min_running: float) -> InputError:
    share = tally.counts.passed * 100 // tally.counts.total
    title = (
        f"Only {share}% of the suite passes ({tally.counts}), and "
        f"stages.container.min_running is {min_running:g}. The commonest reasons:"
    )
    return InputError(
        "\n  ".join([title, *map(str, tally.reasons)]),
        f"{_CURE} To go on with these tests alone, lower stages.container.min_running.",
    )
