"""Access to the model service, for the stages that can also do without it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from threading import Lock
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from stress_stack.agents.models.budget import Budget, Usage
from stress_stack.agents.models.endpoint import ModelService, base_url
from stress_stack.agents.models.errors import ModelError, NoKeyError, UnavailableError
from stress_stack.agents.models.keys import KEY_VARIABLE, is_configured
from stress_stack.agents.models.prices import Price
from stress_stack.agents.role_routes import plain_route
from stress_stack.domain.prose import counted, listed
from stress_stack.engine.context import Context
from stress_stack.engine.scheduler import in_parallel
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import is_asked_for, spending_cap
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
    """The clients of a whole run, which share one spending cap."""

    def __init__(self, loaded: LoadedSpec, replies: Results) -> None:
        self._loaded = loaded
        self._replies = replies
        self._lock = Lock()
        self._budget = Budget(spending_cap(loaded, "models.max_cost"))
        self._clients: dict[ModelService, ModelClient] = {}
        self._services: dict[tuple[str | None, Price | None], ModelService | ModelError] = {}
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
        return stage in goals or (stage in self._allowed and not self._refusal(stage))

    @property
    def recipients(self) -> dict[str, str]:
        """The services that each stage of a whole run would send code to."""
        return {
            stage: " ".join(dict.fromkeys(self.voice(role).service for role in self._roles(stage)))
            for stage in self._allowed
            if self.is_offered(stage, ())
        }

    def forecast(self) -> tuple[str, ...]:
        """Notes for a plan: where the code would be sent, and which stages are left out."""
        if not (asking := self.recipients):
            lacks_key = any(isinstance(self._refusal(stage), NoKeyError) for stage in self._wanted)
            return () if lacks_key and not self._names_a_service else self.notes(())
        hosts = dict.fromkeys(urlsplit(url).netloc for url in " ".join(asking.values()).split())
        sending = (
            f"The repository's code goes to {listed(hosts)}, for at most ${self._budget.cap:g}: "
            f"{listed(asking, 4)}."
        )
        return (sending, *self.notes(()))

    def notes(self, goals: Sequence[str]) -> tuple[str, ...]:
        if goals:
            return ()
        if refused := {stage: why for stage in self._wanted if (why := self._refusal(stage))}:
            refusal = next(iter(refused.values()))
            if len(refused) < len(self._wanted):
                return (f"No model is asked in {listed(refused, 4)}. {_error_text(refusal)}",)
            if isinstance(refusal, NoKeyError) and not self._names_a_service:
                return (
                    "With no model key, the model stages were skipped. No task depends on them.",
                )
            return (f"The model stages were skipped. {_error_text(refusal)}",)
        if unasked := [stage for stage in self._wanted if stage not in self._allowed]:
            return (
                f"No model is asked in {listed(unasked, 4)}: a key in {KEY_VARIABLE} is not enough "
                "to send your code. To allow it, run `stress-stack configure`, or set "
                f"{_SWITCHES[unasked[0]]} in your own layer or a trusted spec.",
            )
        return ()

    def voice(self, role: str) -> ModelChoice:
        route, address = plain_route(self._loaded.spec, role), ""
        with suppress(UnavailableError):
            address = base_url(self._loaded, route.service)
        return ModelChoice(role, route.model, address)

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
            client = self._client(voice.role).metered()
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

    @property
    def _names_a_service(self) -> bool:
        roles = (role for stage in self._wanted for role in self._roles(stage))
        return any(plain_route(self._loaded.spec, role).service for role in roles)

    def _roles(self, stage: str) -> tuple[str, ...]:
        own = {"enrich": ("worker", "synthesis"), "adjudicate": ("reasoning",)}
        return own.get(stage) or (attrgetter(_SWITCHES[stage])(self._loaded.spec),)

    def _refusal(self, stage: str) -> ModelError | None:
        services = map(self._service, self._roles(stage))
        return next((each for each in services if isinstance(each, ModelError)), None)

    def _service(self, role: str) -> ModelService | ModelError:
        route = plain_route(self._loaded.spec, role)
        if (choice := (route.service, route.price)) not in self._services:
            try:
                self._services[choice] = ModelService.of(self._loaded, *choice)
            except UnavailableError as refusal:
                self._services[choice] = refusal
        return self._services[choice]

    def _client(self, role: str) -> "ModelClient":
        if isinstance(service := self._service(role), ModelError):
            raise service
        # httpx is slow to import, and most runs ask no model.
        from stress_stack.agents.models.client import ModelClient

        with self._lock:
            if service not in self._clients:
                self._clients[service] = ModelClient(service, self._replies, self._budget)
            return self._clients[service]


def with_cost(summary: str, usage: Usage) -> str:
    """The summary, with the tokens and the money that it took."""
    tokens = counted(usage.tokens, "token")
    return f"{summary}; {tokens} for ${usage.cost:.2f}" if usage.calls else summary


def unfinished_note(stage: str, trouble: str) -> tuple[str, ...]:
    return (f"{stage} lacks a model's answers, and will run again. {trouble}",) if trouble else ()


def _error_text(error: ModelError) -> str:
    return f"{error.cause} {error.cure}".strip()
