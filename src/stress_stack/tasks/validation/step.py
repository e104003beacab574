"""Validating one candidate."""

from dataclasses import dataclass, field, replace

from stress_stack.domain.errors import DownloadError
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context
from stress_stack.engine.step import ONLY_SPEEDS_UP, Step
from stress_stack.environment.eras import Era, EraSettings
from stress_stack.environment.test_runs import TestEnvironment
from stress_stack.tasks.candidate import Change
from stress_stack.tasks.validation.verdict import (
    DOES_NOT_RUN,
    AsOf,
    Rejection,
    Strictness,
    Verdict,
)

UNFETCHED = "its own dependencies could not be downloaded"


@dataclass(frozen=True)
class Validate(Step[Verdict]):
    kind = "verdict"
    portable = True
    version = 3

    change: Change
    environment: TestEnvironment
    strictness: Strictness
    unsteady: tuple[str, ...]
    """Tests that are already known to vary."""
    era: tuple[Era, EraSettings] | None = None
    """Whose environment to try next, if the change's tests don't run in `bed`."""
    build_cache: Digest | None = field(default=None, metadata=ONLY_SPEEDS_UP)
    """What the base tree's runs compiled in `bed`."""

    @property
    def label(self) -> str:
        return self.change.id

    def run(self, context: Context) -> Verdict:
        verdict = self._judge(context, self.environment, None)
        outcome = verdict.outcome
        if not (self.era and isinstance(outcome, Rejection) and outcome.reason == DOES_NOT_RUN):
            return verdict
        era, settings = self.era
        context.say(f"locking an environment as of {era.end}")
        try:
            older = settings.environment(context, era)
        except DownloadError as error:  # an old commit may name a host that is gone for good
            detail = " ".join(error.cause.split())[-300:]
            return replace(verdict, outcome=replace(outcome, reason=UNFETCHED, detail=detail))
        if older.environment is None:
            detail = f"{outcome.detail}. None could be locked as of {era.end}: {older.problem}"
            return replace(verdict, outcome=replace(outcome, detail=detail))
        environment = older.environment.environment.fitted(context.objects, self.change.layout)
        return self._judge(context, environment, AsOf(era.end, older.environment.toolchain_version))

    def is_final(self, result: Verdict) -> bool:
        return not (isinstance(result.outcome, Rejection) and result.outcome.reason == UNFETCHED)

    def _judge(self, context: Context, environment: TestEnvironment, as_of: AsOf | None) -> Verdict:
        from stress_stack.tasks.validation.gates import judge
        from stress_stack.tasks.validation.trial import Trial

        trial = Trial(context, self.change, environment, self.strictness)
        trial.unsteady.update(self.unsteady)
        trial.build_cache = (
            self.build_cache if environment.recipe == self.environment.recipe else None
        )
        return judge(trial, as_of)
