"""Which workers may work for one run, and which of them gets a step."""

import pickle
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from stress_stack.domain.errors import SandboxError, SetupError
from stress_stack.engine.context import Context
from stress_stack.engine.events import Watcher
from stress_stack.pipeline.cluster import worker
from stress_stack.pipeline.cluster.connection import Connection
from stress_stack.pipeline.cluster.messages import Terms, UnfitError, code_digest
from stress_stack.sandbox.process import Recipe

_ROLL_CALL_SECONDS = 1
_ADMISSION_SECONDS = 1800
"""It may pull an image."""
_PARTING_SECONDS = 5


class Staff:
    """It starts at the first step, so that a run with nothing to do troubles no worker."""

    def __init__(self, connection: Connection, terms: Terms, watcher: Watcher) -> None:
        self.run = secrets.token_hex(8)
        self._connection = connection
        self._changed = connection.changed
        self._terms = terms
        self._watcher = watcher
        self._roster: dict[str, int] = {}
        self._hosts: dict[str, Thread] = {}
        self._admitted: set[str] = set()
        self._refused: dict[str, str] = {}
        self._failure: SetupError | None = None
        self._over = Event()
        self._clerk = Thread(target=self._keep_roster, daemon=True)

    @contextmanager
    def seat(self, context: Context, recipe: Recipe | None) -> Iterator[str]:
        """A free thread of a worker; if possible, of one that has the environment."""
        busy, environments = self._connection.busy, self._connection.environments
        with self._changed:
            free = self._await_free(context)
            chosen = min(free, key=lambda w: (recipe not in environments[w], busy[w], w))
            busy[chosen] += 1
        try:
            yield chosen
        finally:
            with self._changed:
                busy[chosen] -= 1
                self._changed.notify_all()

    def drop(self, address: str, error: SandboxError) -> None:
        """One that is only lost is admitted again when it answers."""
        with self._changed:
            self._admitted.discard(address)
            if not isinstance(error, UnfitError):
                self._watcher.note(f"Lost the worker {address}. {error.cause}")
            elif address not in self._refused:
                self._refused[address] = error.cause
                self._watcher.note(f"Refused the worker {address}. {error.cause}")
            self._changed.notify_all()

    def close(self) -> None:
        self._over.set()
        deadline = time.monotonic() + _PARTING_SECONDS
        for host in self._hosts.copy().values():
            host.join(max(0, deadline - time.monotonic()))

    def _await_free(self, context: Context) -> list[str]:
        if self._clerk.ident is None:
            self._clerk.start()
        deadline = time.monotonic() + self._connection.test_timeout
        while True:
            context.check_cancelled()
            if self._failure:
                raise self._failure
            fit = self._admitted & self._roster.keys()
            if free := [w for w in fit if self._connection.busy[w] < self._roster[w]]:
                return free
            if self._roster and self._roster.keys() <= self._refused.keys():
                address = min(self._roster)
                raise SetupError(
                    f"No worker can do this run. {address}: {self._refused[address]}",
                    "Workers need the same stress-stack, sandbox and toolchain as this machine.",
                )
            if self._roster:
                deadline = time.monotonic() + self._connection.test_timeout
            elif time.monotonic() > deadline:
                raise self._connection.deserted()
            self._changed.wait(0.2)

    def _keep_roster(self) -> None:
        while not self._over.is_set():
            try:
                self._roster = self._connection.roster()
            except SetupError as error:
                self._failure = error
                return
            for address in self._roster.keys() - self._refused.keys():
                if address not in self._hosts or not self._hosts[address].is_alive():
                    host = Thread(target=self._attend, args=(address,), daemon=True)
                    host.start()
                    self._hosts[address] = host
            self._over.wait(_ROLL_CALL_SECONDS)

    def _attend(self, address: str) -> None:
        """Admit a worker, and tell it for as long as the run lasts that the caller is alive."""
        call, terms = self._connection.call, pickle.dumps(self._terms)
        try:
            built = call(
                address, worker.admit, self.run, code_digest(), terms, seconds=_ADMISSION_SECONDS
            )
        except SandboxError as error:
            if address in self._roster and not self._over.is_set():
                self.drop(address, UnfitError(error.cause))
            return
        with self._changed:
            self._connection.environments[address] = built
            self._admitted.add(address)
            self._changed.notify_all()
        renewed = time.monotonic()
        with suppress(SandboxError):
            while not self._over.wait(_ROLL_CALL_SECONDS):
                if address not in self._admitted & self._roster.keys():
                    return
                if time.monotonic() - renewed > worker.LEASE_SECONDS / 6:
                    call(address, worker.renew, self.run)
                    renewed = time.monotonic()
            call(address, worker.leave, self.run, seconds=_PARTING_SECONDS)
        with self._changed:
            self._admitted.discard(address)
