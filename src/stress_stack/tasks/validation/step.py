"""Validating one candidate."""

from dataclasses import dataclass, field, replace

from stress_stack.domain.errors import DownloadError
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context
from stress_stack.engine.step import ONLY_SPEEDS_UP, Step
from stress_stack.environment.eras import Era, EraSettings
from stress_stack.environment.testbed import Testbed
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
    bed: Testbed
    strictness: Strictness
    unsteady: tuple[str, ...]
    """Tests that are already known to vary."""
    era: tuple[Era, EraSettings] | None = None
    """Whose environment to try next, if the change's tests don't run in `bed`."""
    warmth: Digest | None = field(default=None, metadata=ONLY_SPEEDS_UP)
    """What the base tree's runs compiled in `bed`."""

    @property
    def label(self) -> str:
        return self.change.id

    def run(self, context: Context) -> Verdict:
        verdict = self._judge(context, self.bed, None)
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
        bed = older.environment.bed.fitted(context.objects, self.change.layout)
        return self._judge(context, bed, AsOf(era.end, older.environment.toolchain_version))

    def is_final(self, result: Verdict) -> bool:
        return not (isinstance(result.outcome, Rejection) and result.outcome.reason == UNFETCHED)

    def _judge(self, context: Context, bed: Testbed, as_of: AsOf | None) -> Verdict:
        from stress_stack.tasks.validation.gates import judge
        from stress_stack.tasks.validation.trial import Trial

        trial = Trial(context, self.change, bed, self.strictness)
        trial.unsteady.update(self.unsteady)
        trial.warmth = self.warmth if bed.recipe == self.bed.recipe else None
        return judge(trial, as_of)
