"""The code that runs on a worker. All but `perform` runs on the worker's event loop.

A worker stores no results. It asks the caller for each, so the caller's store is the only cache.
"""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any, cast

from stress_stack.domain.errors import CancelledError, CorruptObjectError, SetupError
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context, Session
from stress_stack.engine.events import Watcher
from stress_stack.engine.step import Step
from stress_stack.environment.sandboxes import sandbox_for
from stress_stack.pipeline.cluster.messages import (
    Claim,
    ClaimReply,
    ClaimResult,
    Done,
    FindToolchain,
    LostWorkerError,
    Message,
    Progress,
    Requirements,
    UnfitWorkerError,
    build_digest,
)
from stress_stack.sandbox.process import Limits, Process, Recipe, Result, Toolchain
from stress_stack.sandbox.protocol import NO_GUEST, Guest, Sandbox, ToolchainRequest
from stress_stack.spec.loader import load_spec
from stress_stack.store.store import Store
from stress_stack.store.transfer import LocalObjects
from stress_stack.store.trees import discard_damaged
from stress_stack.store.values import digests_in, encode, plain, typed

LEASE_SECONDS = 60
"""A run whose caller has been silent for so long is ended."""
_LISTENING_SECONDS = 0.5
_STOPPING_SECONDS = 20
_INDEX = "stages.deps.index"


BUILT: set[Recipe] = set()
"""The environments that this process has used."""


class Channel:
    """Carries messages between a step's thread and the caller, which polls for them."""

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


class _RunState:
    """What this worker keeps for one run."""

    def __init__(self, requirements: Requirements, loop: asyncio.AbstractEventLoop) -> None:
        self.store = Store.of_user()
        overrides = {
            "sandbox.backend": requirements.toolchain.backend,
            "sandbox.build_network": requirements.build_network,
            _INDEX: requirements.index,
        }
        own = load_spec(folder=self.store.root, overrides=overrides)
        # The worker's credentials go only to an index that its own user names.
        own = replace(own, origins={**own.origins, _INDEX: "project"})
        self.sandbox, toolchain = sandbox_for(
            own,
            self.store,
            requirements.request,
            requirements.owner,
            is_trusted=requirements.is_trusted,
        )
        require_same(toolchain, requirements.toolchain)
        self.channels: dict[str, Channel] = {}
        self.expiry: asyncio.TimerHandle | None = None
        self._loop = loop

    def channel(self, step_id: str) -> Channel:
        return self.channels.setdefault(step_id, Channel(self._loop))


_RUNS: dict[str, _RunState] = {}


async def admit(run: str, code: str, requirements: bytes) -> frozenset[Recipe]:
    if code != (own := build_digest()):
        raise UnfitWorkerError(
            f"It has another build of stress-stack: {own[:12]}, not {code[:12]}."
        )
    if run not in _RUNS:
        loop = asyncio.get_running_loop()
        _RUNS[run] = await asyncio.to_thread(_RunState, pickle.loads(requirements), loop)
    await renew(run)
    return frozenset(BUILT)


async def renew(run: str) -> None:
    state = _state_of(run)
    if state.expiry:
        state.expiry.cancel()
    state.expiry = asyncio.get_running_loop().call_later(LEASE_SECONDS, _end, run)


async def leave(run: str) -> None:
    _end(run)


async def transfer(run: str, method: str, argument: Any) -> Any:
    objects = _state_of(run).store.objects
    try:
        return await asyncio.to_thread(getattr(LocalObjects(objects), method), argument)
    except CorruptObjectError:
        await asyncio.to_thread(discard_damaged, objects)
        raise


async def listen(run: str, step_id: str, answers: list[object]) -> Message | None:
    await renew(run)
    state = _state_of(run)
    channel = state.channel(step_id)
    for answer in answers:
        channel.answers.put(answer)
    with suppress(TimeoutError):
        async with asyncio.timeout(_LISTENING_SECONDS):
            message = await channel.messages.get()
        if isinstance(message, Done):
            del state.channels[step_id]
        return message
    return None


async def hang_up(run: str, step_id: str) -> None:
    channel = _state_of(run).channel(step_id)
    channel.cancel.set()
    async with asyncio.timeout(_STOPPING_SECONDS):
        while channel.is_working:
            await asyncio.sleep(0.05)


def perform(run: str, step_id: str, pickled: bytes) -> None:
    state, step = _state_of(run), pickle.loads(pickled)
    channel = state.channel(step_id)
    channel.is_working = True
    result = None
    error: Exception | None = None
    try:
        with ThreadPoolExecutor(1) as pool:
            session = Session(
                state.store, CheckedSandbox(state.sandbox, channel), None, pool, 1, Watcher()
            )
            result = WorkerContext(session, "", "", cancel=channel.cancel, channel=channel).get(
                step
            )
    except CorruptObjectError:
        discard_damaged(state.store.objects)
        error = LostWorkerError("Its store was damaged.")
    except CancelledError:
        error = LostWorkerError("It took the caller for dead.")
    except Exception as failure:
        error = failure
    finally:
        channel.is_working = False
    channel.tell(Done(result, error, frozenset(BUILT)))


def _state_of(run: str) -> _RunState:
    if run not in _RUNS:
        raise LostWorkerError("It has forgotten this run.")
    return _RUNS[run]


def _end(run: str) -> None:
    if state := _RUNS.pop(run, None):
        for channel in state.channels.copy().values():
            channel.cancel.set()
        state.store.close()


@dataclass(frozen=True, kw_only=True)
class WorkerContext(Context):
    channel: Channel

    def say(self, text: str) -> None:
        self.check_cancelled()
        self.channel.tell(Progress(text))

    def get[R](self, step: Step[R]) -> R:
        while (reply := cast("ClaimReply", self.channel.ask(Claim(step.key)))).is_busy:
            pass
        if reply.stored is not None:
            if reply.limit:
                self.hit_limit(reply.limit)
            with suppress(ValueError):
                return typed(step.result_type(), reply.stored)
        commit = ClaimResult(step.key)
        try:
            with self.for_step() as own:
                result = step.run(own)
            held = tuple(filter(self.objects.has, digests_in(encode(result))))
            limit = next(iter(own.limits_hit), None)
            kept = plain(result) if limit or step.is_final(result) else None
            commit = ClaimResult(step.key, kept, held, limit)
        finally:
            self.channel.ask(commit)
        return result


class CheckedSandbox:
    """The worker's sandbox, which offers no toolchain but the one that the caller would."""

    def __init__(self, sandbox: Sandbox, channel: Channel) -> None:
        self._sandbox = sandbox
        self._channel = channel
        self.name = sandbox.name

    def toolchain(self, request: ToolchainRequest) -> Toolchain:
        wanted = self._channel.ask(FindToolchain(request))
        if isinstance(wanted, SetupError):
            raise wanted
        toolchain = cast("Toolchain", wanted)
        try:
            return require_same(self._sandbox.toolchain(request.on(toolchain.image)), toolchain)
        except SetupError as error:
            raise UnfitWorkerError(error.cause) from None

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


def require_same(found: Toolchain, wanted: Toolchain) -> Toolchain:
    if found != wanted:
        own, theirs = (f"{t.digest[:40]} on {t.platform}" for t in (found, wanted))
        raise UnfitWorkerError(f"It has another toolchain for {wanted.image}: {own}, not {theirs}.")
    return found
