"""The step that runs a candidate's tests and puts it through the gates, in their order.

It must not import the statement's wording or a source. Its key holds a digest of all that it
imports, so new wording would then repeat every gate.
"""

from dataclasses import dataclass, field, replace

from stress_stack.backends.language import language
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context
from stress_stack.engine.step import NOT_KEYED, Step
from stress_stack.environment.run_tests import TestEnvironment, TestRun
from stress_stack.store.trees import Tree
from stress_stack.store.values import put_value
from stress_stack.tasks.candidate import TaskChange
from stress_stack.tasks.gates.deterministic import VARIES, deterministic
from stress_stack.tasks.gates.fail_before import fail_before, screen, screen_dependencies
from stress_stack.tasks.gates.fair import (
    fair,
    names_to_state,
    screen_cohesion,
    screen_targets,
    without_private_names,
)
from stress_stack.tasks.gates.no_leak import no_leak, screen_input, screen_moves
from stress_stack.tasks.gates.no_regression import no_regression
from stress_stack.tasks.gates.pass_after import pass_after
from stress_stack.tasks.gates.replay import (
    TrivialFallback,
    resists_replay,
    screen_replay,
    with_replay,
)
from stress_stack.tasks.gates.results import (
    DoesNotRun,
    LacksPackage,
    Rejected,
    RequiredTests,
    UnfitFunctions,
)
from stress_stack.tasks.gates.sandbox_runs import SandboxRuns, VariantRun
from stress_stack.tasks.gates.strong import screen_strength, strong
from stress_stack.tasks.gates.verifier_integrity import verifier_integrity
from stress_stack.tasks.holdback.hold_back import HeldBack, hold_back
from stress_stack.tasks.made_input import given_back
from stress_stack.tasks.observe import Observations, observe_input, observe_reference, trace_fix
from stress_stack.tasks.prepare import PreparedTask, prepare
from stress_stack.tasks.validation_result import (
    Gate,
    GatedTask,
    GateRejection,
    StatementFacts,
    Strictness,
)

# A candidate that was cut from the base tree is tried again without the functions that were unfit.
_MOST_ATTEMPTS = 3
EXCLUDED = "stages.select.exclude names it"


@dataclass(frozen=True)
class GateReport:
    """A candidate's verdict so far, before its statement is written."""

    outcome: GatedTask | GateRejection
    unsteady: tuple[str, ...]
    evidence: dict[str, TestRun]
    blames_environment: bool = False
    """It was rejected because its tests fail on the reference, which they may not elsewhere."""
    would_do: bool = False
    """That is all that was found, and it is only so of tests that are not the task's."""


@dataclass(frozen=True)
class RunGates(Step[GateReport]):
    kind = "gates"
    portable = True

    change: TaskChange
    environment: TestEnvironment
    strictness: Strictness
    unsteady: tuple[str, ...]
    """Tests that are already known to vary."""
    build_cache: Digest | None = field(default=None, metadata=NOT_KEYED)
    has_alternative: bool = False
    """Another environment can be tried, so this one must have all that the suite imports."""
    excluded: tuple[str, ...] = ()
    """The tests that the spec sets aside."""

    @property
    def plugins(self) -> tuple[str, ...]:
        return language(self.environment.language).plugins

    def run(self, context: Context) -> GateReport:
        objects, environment = context.objects, self.environment
        backend, change = language(environment.language), self.change
        runs = SandboxRuns(context, environment, self.build_cache)
        gates = _Gates(
            runs, self.strictness, self.has_alternative, self.excluded, frozenset(self.unsteady)
        )
        for attempts_left in reversed(range(_MOST_ATTEMPTS)):
            try:
                gated, more = gates.run(prepare(objects, change, backend, environment))
                return GateReport(gated, tuple(sorted(gates.unsteady)), runs.evidence | more)
            except Rejected as rejected:
                why = rejected
            unfit = why.functions if isinstance(why, UnfitFunctions) and attempts_left else ()
            smaller = given_back(backend.syntax, change, Tree(objects, change.solution), unfit)
            if smaller is None:
                break
            change = smaller
            runs.evidence.clear()
        varying = tuple(sorted(gates.unsteady | why.unsteady))
        blame = isinstance(why, DoesNotRun), isinstance(why, LacksPackage)
        return GateReport(why.rejection, varying, runs.evidence, *blame)


@dataclass
class _Gates:
    runs: SandboxRuns
    strictness: Strictness
    has_alternative: bool
    excluded: tuple[str, ...]
    unsteady: frozenset[str]
    """The tests that are known to vary. `run` adds to them, even if it then rejects."""
    screened: dict[str, VariantRun] = field(default_factory=dict)
    """Likewise the runs of wrong solutions."""

    def run(self, task: PreparedTask) -> tuple[GatedTask, dict[str, TestRun]]:
        """The task, and the runs of wrong solutions that belong in its evidence."""
        try:
            return self._run(task, derive_widely=False)
        except TrivialFallback:
            return self._run(task, derive_widely=True)

    def _run(
        self, task: PreparedTask, *, derive_widely: bool
    ) -> tuple[GatedTask, dict[str, TestRun]]:
        runs, strictness = self.runs, self.strictness
        task, seen = self._screen_and_observe(task)
        steady_tests = fail_before(task, seen).tests.set_aside(
            self.unsteady, Gate.DETERMINISTIC, VARIES
        )
        targets = screen_targets(task, seen, steady_tests, runs)
        held = hold_back(task, seen, targets, runs, widely=derive_widely)
        if held.derived.checks:
            task = task.with_more_tests(held.derived.tree)
            task, seen = observe_reference(task, replace(seen, input_repeat=None), runs)
            seen = observe_input(task, seen, runs)
        failing = fail_before(task, seen)
        tests = without_private_names(task, seen, failing.tests)
        screen_replay(held, seen, tests, strictness)
        passing = pass_after(task, seen, tests, runs)
        steady = deterministic(task, seen, passing.tests, runs, strictness.repeats, self.unsteady)
        self.unsteady = steady.unsteady
        unbroken = no_regression(seen, steady.tests)
        shared = passing.targets_run, steady.elsewhere_run
        sound = verifier_integrity(task, seen, steady.tests, runs, *shared)
        fairness = fair(task, seen, sound.tests, runs, sound.verifier, held.experiments)

        # No later gate sets a test aside, so the tests are now final. The spec's own exclusions
        # come this late so that the solver is shown the same, and before the gates that need them.
        tests = fairness.tests.set_aside(self.excluded, Gate.FAIR, EXCLUDED)
        objects = task.solution.objects
        leakless = no_leak(task, held.input, runs)
        resists = resists_replay(task, held, seen, tests, runs, strictness)
        strength = strong(task, seen, tests, runs, strictness, self.screened)
        untested = (f for f in task.fix.functions if f.id in strength.sample.untested and f.public)
        old = {symbol.id for file in task.fix.files for symbol in file.old_symbols}
        names = names_to_state(task, fairness.names, held.input, held.disclosure.examples)
        gated = GatedTask(
            environment=task.environment,
            input=held.input.digest,
            solution=task.solution.digest,
            size=task.fix.size,
            checks=held.counts,
            is_hard_codable=not resists,
            request=put_value(objects, sound.verifier.request(task, seen, tests)),
            files=task.verifier_files.digest,
            targets=tuple(sorted(tests.targets)),
            set_aside=put_value(objects, tests.aside),
            gates={
                Gate.FAIL_BEFORE: failing.result,
                Gate.PASS_AFTER: passing.result,
                Gate.NO_REGRESSION: unbroken,
                Gate.DETERMINISTIC: steady.result,
                Gate.VERIFIER_INTEGRITY: sound.result,
                Gate.NO_LEAK: leakless,
                Gate.FAIR: fairness.result,
                Gate.STRONG: with_replay(strength.result, held, resists),
            },
            sample=strength.sample,
            facts=StatementFacts(
                input_with_tests=task.input.digest,
                stubs=task.stubs,
                input_run=runs.evidence[Gate.FAIL_BEFORE],
                names=tuple(sorted(names)),
                disclosure=replace(held.disclosure, test_files=_shown_files(held, seen, tests)),
                libraries=task.libraries,
                data_files=task.data_files,
                given_docs=task.given_docs,
                optional=tuple(f.shown_name for f in untested if f.id not in old),
                has_inline_tests=_has_inline_tests(task, seen, tests),
            ),
        )
        return gated, strength.evidence

    def _screen_and_observe(self, task: PreparedTask) -> tuple[PreparedTask, Observations]:
        """Run the whole suite on both trees. Before each run come the screens that may save it."""
        runs, settings = self.runs, (self.strictness, self.unsteady, self.screened)
        screen_moves(task)
        screening = screen(task, runs)
        screen_cohesion(screening.task, screening.seen, screening.targets)
        screen_input(screening.task)
        task, seen = observe_reference(screening.task, screening.seen, runs)
        if self.has_alternative:
            screen_dependencies(seen)
        seen = trace_fix(task, seen, runs)
        if task.policy.cuts_bodies:
            # This input's run pays for itself, by showing which tests the wrong solutions can skip.
            seen = observe_input(task, seen, runs)
            screen_strength(task, seen, fail_before(task, seen).tests.targets, runs, *settings)
            return task, seen
        screen_strength(task, seen, screening.targets, runs, *settings)
        return task, observe_input(task, seen, runs)


def _shown_files(held: HeldBack, seen: Observations, tests: RequiredTests) -> tuple[str, ...]:
    """Not those whose only failing tests have since been set aside."""
    paths = {seen.reference.by_id[test].path for test in tests.targets}
    return tuple(path for path in held.disclosure.test_files if path in paths)


def _has_inline_tests(task: PreparedTask, seen: Observations, tests: RequiredTests) -> bool:
    """Examples in documentation don't count, since they can use only public names."""
    paths = {seen.reference.by_id[test].path for test in tests.ids}
    return any(not part.example for path in paths for part in task.split.parts(task.solution, path))
