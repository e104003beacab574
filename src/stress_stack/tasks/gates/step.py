"""The step that runs a candidate's tests and puts it through the gates, in their order.

It must not import the statement's wording or a source. Its key holds a digest of all that it
imports, so new wording would then repeat every gate.
"""

from collections import Counter
from dataclasses import dataclass, field

from stress_stack.backends.language import language
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context
from stress_stack.engine.step import NOT_KEYED, Step
from stress_stack.environment.run_tests import TestEnvironment, TestRun
from stress_stack.store.values import put_value
from stress_stack.tasks.candidate import TargetTests, TaskChange
from stress_stack.tasks.gates.deterministic import deterministic
from stress_stack.tasks.gates.fail_before import fail_before, screen
from stress_stack.tasks.gates.fair import fair, screen_cohesion
from stress_stack.tasks.gates.no_leak import no_leak, screen_input, screen_moves
from stress_stack.tasks.gates.no_regression import no_regression
from stress_stack.tasks.gates.pass_after import pass_after
from stress_stack.tasks.gates.results import DoesNotRun, Rejected, RequiredTests
from stress_stack.tasks.gates.sandbox_runs import Runs, SandboxRuns, VariantRun
from stress_stack.tasks.gates.strong import screen_strength, strong
from stress_stack.tasks.gates.verifier_integrity import verifier_integrity
from stress_stack.tasks.observe import Observations, observe_input, observe_reference
from stress_stack.tasks.prepare import PreparedTask, prepare
from stress_stack.tasks.validation_result import (
    Gate,
    GatedTask,
    GateRejection,
    StatementFacts,
    Strictness,
)


@dataclass(frozen=True)
class GateReport:
    """A candidate's verdict so far, before its statement is written."""

    outcome: GatedTask | GateRejection
    unsteady: tuple[str, ...]
    evidence: dict[str, TestRun]
    blames_environment: bool = False
    """It was rejected because its tests fail on the reference, which they may not elsewhere."""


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

    @property
    def plugins(self) -> tuple[str, ...]:
        return language(self.environment.language).plugins

    def run(self, context: Context) -> GateReport:
        objects, environment, strictness = context.objects, self.environment, self.strictness
        task = prepare(objects, self.change, language(environment.language), environment)
        runs = SandboxRuns(context, environment, self.build_cache)
        unsteady = frozenset(self.unsteady)
        try:
            task, seen, screened = _screen_and_observe(task, runs, strictness, unsteady)
            failing = fail_before(task, seen)
            passing = pass_after(task, seen, failing.tests, runs)
            steady = deterministic(task, seen, passing.tests, runs, strictness.repeats, unsteady)
            unsteady = steady.unsteady
            unbroken = no_regression(seen, steady.tests)
            sound = verifier_integrity(
                task, seen, steady.tests, runs, passing.targets_run, steady.elsewhere_run
            )
            fairness = fair(task, seen, sound.tests, runs, sound.verifier)

            # No later gate sets a test aside, so the tests and the solver's input are now final.
            tests = fairness.tests
            target_files = _target_files(seen, tests)
            shipped_input = task.input
            if task.policy.target_tests is TargetTests.REMOVED:
                shipped_input = task.split.without_tests(task.input, target_files)
            leakless = no_leak(task, shipped_input, runs)
            strength = strong(task, seen, tests, runs, strictness, screened)
        except Rejected as rejected:
            varying = tuple(sorted(unsteady | rejected.unsteady))
            is_unrun = isinstance(rejected, DoesNotRun)
            return GateReport(rejected.rejection, varying, runs.evidence, is_unrun)

        gated = GatedTask(
            environment=environment,
            input=shipped_input.digest,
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
                Gate.STRONG: strength.result,
            },
            sample=strength.sample,
            facts=StatementFacts(
                input_with_tests=task.input.digest,
                stubs=task.stubs,
                input_run=runs.evidence[Gate.FAIL_BEFORE],
                names=tuple(sorted(fairness.names)),
                texts=tuple(sorted(fairness.texts)),
                target_files=target_files,
                has_inline_tests=_has_inline_tests(task, seen, tests),
            ),
        )
        return GateReport(gated, tuple(sorted(unsteady)), runs.evidence | strength.evidence)


def _screen_and_observe(
    task: PreparedTask, runs: Runs, strictness: Strictness, unsteady: frozenset[str]
) -> tuple[PreparedTask, Observations, dict[str, VariantRun]]:
    """Run the whole suite on both trees. Before each run come the screens that could save it."""
    screen_moves(task)
    screening = screen(task, runs)
    screen_cohesion(screening.task, screening.seen, screening.targets)
    screen_input(screening.task)
    task, seen = observe_reference(screening.task, screening.seen, runs)
    if task.policy.cuts_bodies:
        # This input's run pays for itself, by showing which tests the wrong solutions can skip.
        seen = observe_input(task, seen, runs)
        targets = fail_before(task, seen).tests.targets
        return task, seen, screen_strength(task, seen, targets, runs, strictness, unsteady)
    screened = screen_strength(task, seen, screening.targets, runs, strictness, unsteady)
    return task, observe_input(task, seen, runs), screened


def _target_files(seen: Observations, tests: RequiredTests) -> tuple[str, ...]:
    files = Counter(seen.reference.by_id[test].path for test in sorted(tests.targets))
    return tuple(path for path, _ in files.most_common())


def _has_inline_tests(task: PreparedTask, seen: Observations, tests: RequiredTests) -> bool:
    """Examples in documentation don't count, since they can use only public names."""
    paths = {seen.reference.by_id[test].path for test in tests.ids}
    return any(not part.example for path in paths for part in task.split.parts(task.solution, path))
