"""The model service, as the stages that can do without it see it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock
from typing import TYPE_CHECKING

from stress_stack.agents.models.budget import Usage
from stress_stack.agents.models.errors import ModelError, NoKeyError, UnavailableError
from stress_stack.agents.models.service import Service, base_url
from stress_stack.domain.prose import counted
from stress_stack.engine.context import Context
from stress_stack.engine.pool import in_parallel
from stress_stack.spec.loading import LoadedSpec
from stress_stack.store.results import Results

if TYPE_CHECKING:
    from stress_stack.agents.models.client import ModelClient

_CALLS_AT_ONCE = 4


@dataclass(frozen=True)
class Voice:
    """Who answers, as a step's key has it."""

    role: str
    model: str | None
    service: str


@dataclass(frozen=True)
class Answers[T, R]:
    given: list[tuple[T, R]] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    trouble: str = ""
    """Why some are missing. A result made of such answers is not final."""


class Models:
    """One client and one spending cap for a whole run."""

    def __init__(self, loaded: LoadedSpec, replies: Results) -> None:
        self._spec = loaded.spec
        self._replies = replies
        self._lock = Lock()
        self._client: ModelClient | None = None
        self._address = ""
        self._service: Service | ModelError
        try:
            self._service = Service.of(loaded)
        except UnavailableError as refusal:
            self._service = refusal
        with suppress(UnavailableError):
            self._address = base_url(loaded)

    def is_offered(self, stage: str, goals: Sequence[str]) -> bool:
        """With no service a stage is planned only by name, so that a plan can be complete."""
        return isinstance(self._service, Service) or stage in goals

    def notes(self, goals: Sequence[str]) -> tuple[str, ...]:
        stages = self._spec.stages
        switches = (stages.enrich.enabled, stages.adjudicate.enabled, stages.rewrite.role)
        is_wanted = any(switches) or (stages.testgen.enabled and stages.testgen.role)
        if goals or not is_wanted or isinstance(self._service, Service):
            return ()
        if isinstance(self._service, NoKeyError):
            return ("With no model key, the model stages were skipped. No task depends on them.",)
        return (f"The model stages were skipped. {_said(self._service)}",)

    def voice(self, role: str) -> Voice:
        from stress_stack.agents.routes import model_for

        return Voice(role, model_for(self._spec, role), self._address)

    def ask_each[T, R](
        self,
        context: Context,
        voice: Voice,
        items: Sequence[T],
        ask: Callable[["ModelClient", str, T], R],
    ) -> Answers[T, R]:
        """In the order of `items`. Once the service is seen to be unavailable, it asks no more."""
        if not items:
            return Answers()
        if not (model := voice.model):
            return Answers(trouble=f"roles.{voice.role} must name a model, and no harness.")
        try:
            client = self._shared_client().metered()
        except ModelError as error:
            return Answers(trouble=_said(error))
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
        trouble = _said(failures[-1]) if failures else ""
        return Answers(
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


def priced(summary: str, usage: Usage) -> str:
    """With what it took to make."""
    tokens = counted(usage.prompt_tokens + usage.completion_tokens, "token")
    return f"{summary}; {tokens} for ${usage.cost:.2f}" if usage.calls else summary


def unfinished(stage: str, trouble: str) -> tuple[str, ...]:
    return (f"{stage} lacks a model's answers, and will run again. {trouble}",) if trouble else ()


def _said(error: ModelError) -> str:
    return f"{error.cause} {error.cure}".strip()
