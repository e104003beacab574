"""Sending a run's steps to workers, and trying another worker when one is lost."""

import pickle
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from threading import Condition
from typing import Any, cast

from stress_stack.domain.errors import SandboxError, SetupError, StoreError
from stress_stack.domain.files import Digest
from stress_stack.domain.prose import counted
from stress_stack.engine.context import Context, Provisional
from stress_stack.engine.events import Watcher
from stress_stack.engine.step import Step
from stress_stack.environment.job import Job
from stress_stack.environment.run_tests import RunnerStartError
from stress_stack.environment.sandboxes import toolchain_request
from stress_stack.pipeline.cluster import worker
from stress_stack.pipeline.cluster.messages import (
    Claim,
    ClaimReply,
    ClaimResult,
    Done,
    FindToolchain,
    LostWorkerError,
    Progress,
    Requirements,
    UnfitWorkerError,
)
from stress_stack.pipeline.cluster.worker_pool import Connection, WorkerPool
from stress_stack.store.transfer import LocalObjects, ObjectBatch, copy
from stress_stack.store.values import digests_in, encode

_MOST_LOSSES = 3
"""A step that brings its worker down must not go through the whole cluster."""


_CLAIM_SECONDS = 1
_HANGING_UP_SECONDS = 30


class ClusterClient:
    def __init__(
        self, connection: Connection, job: Job, is_trusted: bool, watcher: Watcher
    ) -> None:
        request = toolchain_request(job.language.build_tool, job.project, job.spec)
        request = request.on(job.toolchain.image)
        network = job.spec.sandbox.build_network
        owner = f"{socket.gethostname()}:{job.workspace}"
        requirements = Requirements(
            request, job.toolchain, job.package_index, network, is_trusted, owner
        )
        self._connection = connection
        self._pool = WorkerPool(connection, requirements, watcher)
        self._claims = Claims()
        self._done: list[tuple[str, int]] = []

    def run[R](self, context: Context, step: Step[R]) -> R:
        recipe = getattr(getattr(step, "environment", None), "recipe", None)
        losses = 0
        while True:
            with context.session.slots, self._pool.reserve(context, recipe) as address:
                try:
                    return self._on(address, context, step)
                except UnfitWorkerError as error:
                    self._pool.drop(address, error)
                except LostWorkerError as error:
                    self._pool.drop(address, error)
                    if (losses := losses + 1) == _MOST_LOSSES:
                        raise SandboxError(
                            f"{context.step_id} lost its worker {losses} times. {error.cause}",
                            "See the workers' logs, and run the command again; no work is lost.",
                        ) from None

    def close(self) -> None:
        self._pool.close()

    def notes(self) -> tuple[str, ...]:
        workers = counted(len({address for address, _ in self._done}), "worker")
        sent = sum(size for _, size in self._done) / 2**20
        text = f"{counted(len(self._done), 'step')} ran on {workers}, which got {sent:,.1f} MiB."
        return (text,) if self._done else ()

    def _on[R](self, address: str, context: Context, step: Step[R]) -> R:
        remote = RemoteStep(self._connection, self._pool.run, address, self._claims, context)
        done = remote.run(step)
        self._connection.environments[address] = done.environments
        if done.error is None:
            self._done.append((address, remote.sent))
            return cast("R", done.result)
        is_its_own = isinstance(done.error, SandboxError | StoreError | OSError)
        if is_its_own and not isinstance(done.error, RunnerStartError | LostWorkerError):
            raise UnfitWorkerError(str(done.error).partition("\n")[0])
        raise done.error


class Claims:
    """The steps that are running on some worker, so that equal ones run once in all the cluster.

    The session's locks won't do: their holder may be waiting for the very thread that needs one.
    """

    def __init__(self) -> None:
        self._changed = Condition()
        self._holders: dict[str, object] = {}

    def take(self, key: str, holder: object) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: key not in self._holders, _CLAIM_SECONDS)
            return self._holders.setdefault(key, holder) is holder

    def release(self, holder: object, key: str | None = None) -> None:
        """With no key, release every claim of this holder."""
        with self._changed:
            held = [k for k, who in self._holders.items() if who is holder and key in (None, k)]
            for name in held:
                del self._holders[name]
            self._changed.notify_all()


class RemoteStep:
    """One step on one worker. It also stands for that worker's store when objects are copied."""

    def __init__(
        self, connection: Connection, run: str, address: str, claims: Claims, context: Context
    ) -> None:
        self._connection = connection
        self._run = run
        self._id = secrets.token_hex(8)
        self._address = address
        self._claims = claims
        self._context = context
        self._here = LocalObjects(context.objects)
        self.sent = 0

    def run(self, step: Step[Any]) -> Done:
        self._send(step)
        executor = self._connection.executor(self._address)
        try:
            task = executor.submit(worker.perform, self._run, self._id, pickle.dumps(step))
        except Exception as error:
            raise LostWorkerError(f"The scheduler did not take the step: {error}") from None
        answers: list[object] = []
        try:
            while True:
                self._context.check_cancelled()
                message = self._call(worker.listen, self._id, answers)
                if isinstance(message, Done):
                    return message
                if message is None and task.done() and (task.cancelled() or task.exception()):
                    raise LostWorkerError("Its task ended without an answer.")
                answers = self._answer(message)
        except BaseException as error:
            # A worker that is lost and still alive may be asked too, but not waited for.
            seconds = 1 if isinstance(error, LostWorkerError) else _HANGING_UP_SECONDS
            with suppress(SandboxError):
                self._call(worker.hang_up, self._id, seconds=seconds)
            task.cancel()
            raise
        finally:
            self._claims.release(self)

    def lacking(self, digests: Sequence[Digest]) -> list[Digest]:
        return list(self._call(worker.transfer, "lacking", digests))

    def read(self, digests: Sequence[Digest]) -> ObjectBatch:
        return list(self._call(worker.transfer, "read", digests))

    def write(self, parcel: ObjectBatch) -> None:
        self._call(worker.transfer, "write", parcel)

    def _answer(self, message: object) -> list[object]:
        session = self._context.session
        match message:
            case Progress(text):
                self._context.say(text)
            case Claim(key):
                return [self._reply_to_claim(key)]
            case ClaimResult(key, result, objects, limit):
                copy(self, self._here, objects)
                if limit:
                    session.provisional[key] = Provisional(result, limit)
                elif result is not None:
                    session.keep(key, result)
                self._claims.release(self, key)
                return [None]
            case FindToolchain(request):
                try:
                    return [session.sandbox.toolchain(request)]
                except SetupError as error:
                    return [error]
        return []

    def _reply_to_claim(self, key: str) -> ClaimReply:
        if not self._claims.take(key, self):
            return ClaimReply(is_busy=True)
        context = self._context
        stored = context.session.store.results.get(key) if context.may_reuse(key) else None
        if held := context.session.provisional.get(key):
            stored = held.result
        if stored is not None:
            self._claims.release(self, key)
            self._send(stored)
        return ClaimReply(stored, limit=held.limit if held else None)

    def _send(self, value: object) -> None:
        roots = list(filter(self._context.objects.has, digests_in(encode(value))))
        with self._connection.sending[self._address]:
            self.sent += copy(self._here, self, roots)

    def _call(self, function: Any, *arguments: object, seconds: int = 0) -> Any:
        return self._connection.call(
            self._address, function, self._run, *arguments, seconds=seconds
        )
