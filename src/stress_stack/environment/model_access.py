"""Access to the model service, for the stages that can also do without it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from threading import Lock
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from stress_stack.agents.models.budget import Usage
from stress_stack.agents.models.endpoint import ModelService, base_url
from stress_stack.agents.models.errors import ModelError, NoKeyError, UnavailableError
from stress_stack.agents.models.keys import KEY_VARIABLE, is_configured
from stress_stack.agents.role_routes import model_for
from stress_stack.domain.prose import counted, listed
from stress_stack.engine.context import Context
from stress_stack.engine.scheduler import in_parallel
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import is_asked_for
from stress_stack.store.store import Results

if TYPE_CHECKING:
    from stress_stack.agents.models.client import ModelClient


_CALLS_AT_ONCE = 4
_SWITCHES = {
    "enrich": "stages.enrich.enabled",
    "adjudicate": "stages.adjudicate.enabled",
    "rewrite": "stages.rewrite.role",
    "testgen": "stages.testgen.role",
}


@dataclass(frozen=True)
class ModelChoice:
    """The role, model and service that answer a step's questions. It is part of the step's key."""

    role: str
    model: str | None
    service: str


@dataclass(frozen=True)
class ModelAnswers[T, R]:
    given: list[tuple[T, R]] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    trouble: str = ""
    """Why some answers are missing. A result that is made from the rest is not final."""


class ModelAccess:
    """One client and one spending cap for a whole run."""

    def __init__(self, loaded: LoadedSpec, replies: Results) -> None:
        self._spec = loaded.spec
        self._replies = replies
        self._lock = Lock()
        self._client: ModelClient | None = None
        self._address = ""
        self._service: ModelService | ModelError
        try:
            self._service = ModelService.of(loaded)
        except UnavailableError as refusal:
            self._service = refusal
        with suppress(UnavailableError):
            self._address = base_url(loaded)
        self._wanted = [stage for stage, key in _SWITCHES.items() if attrgetter(key)(loaded.spec)]
        if not loaded.spec.stages.testgen.enabled and "testgen" in self._wanted:
            self._wanted.remove("testgen")
        self._allowed = [
            stage
            for stage in self._wanted
            if is_configured() or is_asked_for(loaded, _SWITCHES[stage])
        ]

    def is_offered(self, stage: str, goals: Sequence[str]) -> bool:
        """Whether to plan the stage.

        With no service it must be asked for by name, or no plan would ever be complete.
        """
        return stage in goals or (
            isinstance(self._service, ModelService) and stage in self._allowed
        )

    @property
    def recipients(self) -> dict[str, str]:
        """The service that each stage of a whole run would send code to."""
        return {stage: self._address for stage in self._allowed if self.is_offered(stage, ())}

    def forecast(self) -> tuple[str, ...]:
        """Notes for a plan: where the code would be sent, and which stages are left out."""
        if not isinstance(self._service, ModelService):
            return () if isinstance(self._service, NoKeyError) else self.notes(())
        if not (asking := self._allowed):
            return self.notes(())
        host, cap = urlsplit(self._service.base_url).netloc, self._service.max_cost
        sending = (
            f"The repository's code goes to {host}, for at most ${cap:g}: {listed(asking, 4)}."
        )
        return (sending, *self.notes(()))

    def notes(self, goals: Sequence[str]) -> tuple[str, ...]:
        if goals or not self._wanted:
            return ()
        if isinstance(self._service, NoKeyError):
            return ("With no model key, the model stages were skipped. No task depends on them.",)
        if isinstance(self._service, ModelError):
            return (f"The model stages were skipped. {_error_text(self._service)}",)
        if unasked := [stage for stage in self._wanted if stage not in self._allowed]:
            return (
                f"No model is asked in {listed(unasked, 4)}: a key in {KEY_VARIABLE} is not enough "
                "to send your code. To allow it, run `stress-stack configure`, or set "
                f"{_SWITCHES[unasked[0]]} in your own layer or a trusted spec.",
            )
        return ()

    def voice(self, role: str) -> ModelChoice:
        return ModelChoice(role, model_for(self._spec, role), self._address)

    def ask_each[T, R](
        self,
        context: Context,
        voice: ModelChoice,
        items: Sequence[T],
        ask: Callable[["ModelClient", str, T], R],
    ) -> ModelAnswers[T, R]:
        """Answers come in the order of `items`. It stops once the service is unavailable."""
        if not items:
            return ModelAnswers()
        if not (model := voice.model):
            return ModelAnswers(trouble=f"roles.{voice.role} must name a model, and no harness.")
        try:
            client = self._shared_client().metered()
        except ModelError as error:
            return ModelAnswers(trouble=_error_text(error))
        given: dict[int, R] = {}
        failures: list[ModelError] = []

        def one(at: int) -> None:
            if not any(isinstance(failure, UnavailableError) for failure in failures):
                context.say(f"{len(given)} of {len(items)} answered by {model}")
                try:
                    given[at] = ask(client, model, items[at])
                except ModelError as error:
                    failures.append(error)

        in_parallel(one, range(len(items)), _CALLS_AT_ONCE, context.cancel)
        trouble = _error_text(failures[-1]) if failures else ""
        return ModelAnswers(
            [(items[at], given[at]) for at in sorted(given)], client.budget.spent, trouble
        )

    def _shared_client(self) -> "ModelClient":
        if isinstance(self._service, ModelError):
            raise self._service
        # httpx is slow to import, and most runs ask no model.
        from stress_stack.agents.models.client import ModelClient

        with self._lock:
            self._client = self._client or ModelClient(self._service, self._replies)
            return self._client


def with_cost(summary: str, usage: Usage) -> str:
    """The summary, with the tokens and the money that it took."""
    tokens = counted(usage.prompt_tokens + usage.completion_tokens, "token")
    return f"{summary}; {tokens} for ${usage.cost:.2f}" if usage.calls else summary


def unfinished_note(stage: str, trouble: str) -> tuple[str, ...]:
    return (f"{stage} lacks a model's answers, and will run again. {trouble}",) if trouble else ()


def _error_text(error: ModelError) -> str:
    return f"{error.cause} {error.cure}".strip()
