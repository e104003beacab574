"""Validating one candidate.

    candidate → prepare → observe → gates → statement → gates on the statement
                └────── RunGates ───────┘   └─────── WriteStatement ─────────┘

Each half is a step of its own, so new wording repeats no test run and only the last gates.
"""

from dataclasses import dataclass, field, replace

from stress_stack.backends.language import language
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context
from stress_stack.engine.step import NOT_KEYED, Step
from stress_stack.environment.old_commits import Era, EraSettings
from stress_stack.environment.run_tests import TestEnvironment
from stress_stack.tasks.candidate import TaskChange
from stress_stack.tasks.gates.step import GateReport, RunGates
from stress_stack.tasks.statement.step import WriteStatement
from stress_stack.tasks.validation_result import (
    AsOf,
    Gate,
    GateRejection,
    Strictness,
    TaskProof,
    TaskVerdict,
)


@dataclass(frozen=True)
class Validate(Step[TaskVerdict]):
    kind = "verdict"
    portable = True

    change: TaskChange
    environment: TestEnvironment
    strictness: Strictness
    unsteady: tuple[str, ...]
    """Tests that are already known to vary."""
    era: tuple[Era, EraSettings] | None = None
    """Whose environment to try next, if the change's tests don't run in `environment`."""
    build_cache: Digest | None = field(default=None, metadata=NOT_KEYED)
    """What earlier runs compiled in `environment`."""
    excluded: tuple[str, ...] = ()
    """The tests that the spec sets aside."""

    @property
    def label(self) -> str:
        return self.change.id

    @property
    def plugins(self) -> tuple[str, ...]:
        return language(self.environment.language).plugins

    def run(self, context: Context) -> TaskVerdict:
        report = context.get(replace(self._gates(self.environment), has_alternative=bool(self.era)))
        if not (self.era and report.blames_environment):
            return self._verdict(context, report, None)
        verdict = self._in_its_era(context, report, *self.era)
        why = verdict.outcome
        is_no_better = isinstance(why, GateRejection) and why.gate is Gate.PASS_AFTER
        if report.would_do and is_no_better:
            return self._verdict(context, context.get(self._gates(self.environment)), None)
        return verdict

    def _in_its_era(
        self, context: Context, report: GateReport, era: Era, settings: EraSettings
    ) -> TaskVerdict:
        """`report` is of the rejection in the base tree's environment."""
        rejection = report.outcome
        assert isinstance(rejection, GateRejection)
        context.say(f"locking an environment as of {era.end}")
        older = settings.environment(context, era)
        if older.environment is None:
            detail = f"{rejection.detail}. None could be locked as of {era.end}: {older.problem}"
            return TaskVerdict(replace(rejection, detail=detail), report.unsteady, report.evidence)
        environment = older.environment.environment.fitted(context.objects, self.change.layout)
        as_of = AsOf(era.end, older.environment.toolchain_version)
        return self._verdict(context, context.get(self._gates(environment)), as_of)

    def _gates(self, environment: TestEnvironment) -> RunGates:
        # Only the statement reads the message, which changes when pull requests are fetched.
        change = replace(self.change, message="")
        build_cache = self.build_cache if environment.recipe == self.environment.recipe else None
        return RunGates(
            change, environment, self.strictness, self.unsteady, build_cache, excluded=self.excluded
        )

    def _verdict(self, context: Context, report: GateReport, as_of: AsOf | None) -> TaskVerdict:
        task = report.outcome
        if isinstance(task, GateRejection):
            return TaskVerdict(task, report.unsteady, report.evidence)
        name = task.environment.language
        statement = context.get(
            WriteStatement(
                replace(self.change, solution=task.solution), name, task.input, task.facts
            )
        )
        if statement.rejection:
            # Of all the runs, a statement is written only from this one.
            evidence = {Gate.FAIL_BEFORE.value: task.facts.input_run}
            return TaskVerdict(statement.rejection, report.unsteady, evidence)
        proof = TaskProof(**vars(task), statement=statement.text, as_of=as_of)
        return TaskVerdict(proof, report.unsteady, report.evidence)
