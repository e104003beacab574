"""A step as it runs on a worker. The caller's store is the only cache of results."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from threading import Event
from typing import cast

from stress_stack.domain.errors import CancelledError, SetupError
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.pipeline.cluster.messages import (
    Claim,
    Commit,
    Find,
    Message,
    Ruling,
    Say,
    UnfitError,
)
from stress_stack.sandbox.guest import NO_GUEST, Guest
from stress_stack.sandbox.process import Limits, Process, Recipe, Result, Toolchain
from stress_stack.sandbox.protocol import Sandbox, ToolchainRequest
from stress_stack.store.references import mentioned
from stress_stack.store.values import encode, plain, typed

BUILT: set[Recipe] = set()
"""The environments that this process has used."""


class Line:
    """Between a step's thread and the caller, who can't be called and so keeps listening."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self.messages: asyncio.Queue[Message] = asyncio.Queue()
        self.answers: SimpleQueue[object] = SimpleQueue()
        self.cancel = Event()
        self.is_working = False

    def tell(self, message: Message) -> None:
        self._loop.call_soon_threadsafe(self.messages.put_nowait, message)

    def ask(self, message: Message) -> object:
        self.tell(message)
        while not self.cancel.is_set():
            with suppress(Empty):
                return self.answers.get(timeout=0.1)
        raise CancelledError("The caller has gone.")


@dataclass(frozen=True, kw_only=True)
class Visiting(Context):
    line: Line

    def say(self, text: str) -> None:
        self.check_cancelled()
        self.line.tell(Say(text))

    def get[R](self, step: Step[R]) -> R:
        while (ruling := cast("Ruling", self.line.ask(Claim(step.key)))).is_busy:
            pass
        if ruling.stored is not None:
            if ruling.limit:
                self.hit_limit(ruling.limit)
            with suppress(ValueError):
                return typed(step.result_type(), ruling.stored)
        commit = Commit(step.key)
        try:
            with self.for_step() as own:
                result = step.run(own)
            held = tuple(filter(self.objects.has, mentioned(encode(result))))
            limit = next(iter(own.limits_hit), None)
            kept = plain(result) if limit or step.is_final(result) else None
            commit = Commit(step.key, kept, held, limit)
        finally:
            self.line.ask(commit)
        return result


class Checked:
    """The worker's sandbox, which offers no toolchain but the one that the caller would."""

    def __init__(self, sandbox: Sandbox, line: Line) -> None:
        self._sandbox = sandbox
        self._line = line
        self.name = sandbox.name

    def toolchain(self, request: ToolchainRequest) -> Toolchain:
        wanted = self._line.ask(Find(request))
        if isinstance(wanted, SetupError):
            raise wanted
        toolchain = cast("Toolchain", wanted)
        try:
            return agreed(self._sandbox.toolchain(request.on(toolchain.image)), toolchain)
        except SetupError as error:
            raise UnfitError(error.cause) from None

    def build(self, recipe: Recipe, cancel: Event | None = None) -> None:
        self._sandbox.build(recipe, cancel)
        BUILT.add(recipe)

    def run(self, process: Process, cancel: Event | None = None, guest: Guest = NO_GUEST) -> Result:
        result = self._sandbox.run(process, cancel, guest)
        BUILT.add(process.recipe)
        return result

    def run_image(
        self,
        context: Digest,
        dockerfile: str,
        limits: Limits,
        runs: int = 1,
        cancel: Event | None = None,
    ) -> Result | None:
        return self._sandbox.run_image(context, dockerfile, limits, runs, cancel)


def agreed(found: Toolchain, wanted: Toolchain) -> Toolchain:
    if found != wanted:
        own, theirs = (f"{t.digest[:40]} on {t.platform}" for t in (found, wanted))
        raise UnfitError(f"It has another toolchain for {wanted.image}: {own}, not {theirs}.")
    return found
