"""The caller's side of one step on one worker."""

import pickle
import secrets
from collections.abc import Sequence
from contextlib import suppress
from threading import Condition
from typing import Any

from stress_stack.domain.errors import SandboxError, SetupError
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context, Provisional
from stress_stack.engine.step import Step
from stress_stack.pipeline.cluster import worker
from stress_stack.pipeline.cluster.connection import Connection
from stress_stack.pipeline.cluster.messages import Claim, Commit, Done, Find, LostError, Ruling, Say
from stress_stack.store.references import mentioned
from stress_stack.store.transfer import LocalDepot, Parcel, copy
from stress_stack.store.values import encode

_CLAIM_SECONDS = 1
_HANGING_UP_SECONDS = 30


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
        """With no key, all of its."""
        with self._changed:
            held = [k for k, who in self._holders.items() if who is holder and key in (None, k)]
            for name in held:
                del self._holders[name]
            self._changed.notify_all()


class Errand:
    """To `copy`, it is also the worker's store."""

    def __init__(
        self, connection: Connection, run: str, address: str, claims: Claims, context: Context
    ) -> None:
        self._connection = connection
        self._run = run
        self._id = secrets.token_hex(8)
        self._address = address
        self._claims = claims
        self._context = context
        self._here = LocalDepot(context.objects)
        self.sent = 0

    def carry_out(self, step: Step[Any]) -> Done:
        self._send(step)
        executor = self._connection.executor(self._address)
        try:
            task = executor.submit(worker.perform, self._run, self._id, pickle.dumps(step))
        except Exception as error:
            raise LostError(f"The scheduler did not take the step: {error}") from None
        answers: list[object] = []
        try:
            while True:
                self._context.check_cancelled()
                message = self._call(worker.listen, self._id, answers)
                if isinstance(message, Done):
                    return message
                if message is None and task.done() and (task.cancelled() or task.exception()):
                    raise LostError("Its task ended without an answer.")
                answers = self._answer(message)
        except BaseException as error:
            # A worker that is lost and still alive may be asked too, but not waited for.
            seconds = 1 if isinstance(error, LostError) else _HANGING_UP_SECONDS
            with suppress(SandboxError):
                self._call(worker.hang_up, self._id, seconds=seconds)
            task.cancel()
            raise
        finally:
            self._claims.release(self)

    def lacking(self, digests: Sequence[Digest]) -> list[Digest]:
        return list(self._call(worker.depot, "lacking", digests))

    def read(self, digests: Sequence[Digest]) -> Parcel:
        return list(self._call(worker.depot, "read", digests))

    def write(self, parcel: Parcel) -> None:
        self._call(worker.depot, "write", parcel)

    def _answer(self, message: object) -> list[object]:
        session = self._context.session
        match message:
            case Say(text):
                self._context.say(text)
            case Claim(key):
                return [self._rule(key)]
            case Commit(key, result, objects, limit):
                copy(self, self._here, objects)
                if limit:
                    session.provisional[key] = Provisional(result, limit)
                elif result is not None:
                    session.keep(key, result)
                self._claims.release(self, key)
                return [None]
            case Find(request):
                try:
                    return [session.sandbox.toolchain(request)]
                except SetupError as error:
                    return [error]
        return []

    def _rule(self, key: str) -> Ruling:
        if not self._claims.take(key, self):
            return Ruling(is_busy=True)
        context = self._context
        stored = context.session.store.results.get(key) if context.may_reuse(key) else None
        if held := context.session.provisional.get(key):
            stored = held.result
        if stored is not None:
            self._claims.release(self, key)
            self._send(stored)
        return Ruling(stored, limit=held.limit if held else None)

    def _send(self, value: object) -> None:
        roots = list(filter(self._context.objects.has, mentioned(encode(value))))
        with self._connection.sending[self._address]:
            self.sent += copy(self._here, self, roots)

    def _call(self, function: Any, *arguments: object, seconds: int = 0) -> Any:
        return self._connection.call(
            self._address, function, self._run, *arguments, seconds=seconds
        )
