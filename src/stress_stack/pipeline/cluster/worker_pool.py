"""The connection to the scheduler, which workers may serve a run, and which one gets a step."""

import logging
import pickle
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from threading import Condition, Event, Lock, Thread
from typing import Any
from urllib.parse import urlsplit

from stress_stack.domain.errors import SandboxError, SetupError, StressStackError
from stress_stack.engine.context import Context
from stress_stack.engine.events import Watcher
from stress_stack.pipeline.cluster import worker
from stress_stack.pipeline.cluster.messages import (
    LostWorkerError,
    Requirements,
    UnfitWorkerError,
    build_digest,
)
from stress_stack.sandbox.process import Recipe

_GREETING_SECONDS = 15
_CALL_SECONDS = 120
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
# Dask gives each a level of its own. Its event loop logs a traceback if a cancelled task ends.
_DASK_LOGGERS = ("distributed", "distributed.client", "tornado.application")


_POLL_SECONDS = 1
_ADMISSION_SECONDS = 1800
"""Admission is slow when the worker has to pull an image."""
_CLOSING_SECONDS = 5


class Connection:
    def __init__(self, address: str, wait: int, watcher: Watcher) -> None:
        self.address = address
        self.wait = wait
        self.changed = Condition()
        self.busy: Counter[str] = Counter()
        self.environments: defaultdict[str, frozenset[Recipe]] = defaultdict(frozenset)
        self.sending: defaultdict[str, Lock] = defaultdict(Lock)
        """Held while objects go to a worker, so that two steps don't send the same."""
        url = urlsplit(address)
        if url.scheme == "tcp" and url.hostname not in _LOOPBACK:
            watcher.note(f"{address} is not encrypted, and admits anyone. Prefer tls://.")
        self._client = _connect(address)

    def close(self) -> None:
        self._client.close()

    def workers(self) -> dict[str, int]:
        """Each worker's threads, by its address."""
        try:
            return dict(self._client.nthreads(callback_timeout=_CALL_SECONDS))
        except Exception as error:
            raise SetupError(
                f"The scheduler at {self.address} no longer answers ({_reason(error)}).",
                "Start it, and run the command again; no work is lost.",
            ) from None

    def threads(self, watcher: Watcher) -> int:
        """Waits for the first worker, and returns how many threads the workers have."""
        deadline = time.monotonic() + self.wait
        watcher.working("cluster", "waiting for a worker")
        try:
            while not (workers := self.workers()):
                if time.monotonic() > deadline:
                    raise self.no_worker_error()
                time.sleep(0.5)
        finally:
            watcher.stopped("cluster")
        return sum(workers.values())

    def no_worker_error(self) -> SetupError:
        return SetupError(
            f"The scheduler at {self.address} has had no worker for {self.wait}s.",
            f"Start some with `dask worker {self.address}`, or raise cluster.wait.",
        )

    def call(
        self, worker: str, function: Callable[..., Any], *arguments: object, seconds: int = 0
    ) -> Any:
        """On that worker, beside its tasks."""
        try:
            timeout = seconds or _CALL_SECONDS
            return self._client.run(
                function, *arguments, workers=[worker], callback_timeout=timeout
            )[worker]
        except (UnfitWorkerError, LostWorkerError):
            raise
        except (SetupError, ImportError, AttributeError) as error:
            raise UnfitWorkerError(f"{_reason(error)}.") from None
        except Exception as error:
            raise LostWorkerError(f"{_reason(error)}.") from None

    def executor(self, worker: str) -> Executor:
        executor: Executor = self._client.get_executor(workers=[worker], pure=False)
        return executor


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise SetupError(
            "cluster.scheduler needs Dask, which is not installed.",
            "Install stress-stack with its extra: stress-stack[cluster].",
        ) from None
    # Dask's own logs are silenced, since we raise the errors that matter.
    for name in _DASK_LOGGERS:
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=_GREETING_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise SetupError(
            f"No Dask scheduler answers at {address} ({_reason(error)}).",
            "Check cluster.scheduler and, for tls://, the certificates in Dask's configuration.",
        ) from None


def _reason(error: BaseException) -> str:
    text = error.cause if isinstance(error, StressStackError) else str(error.__cause__ or error)
    return " ".join(text.split()).rstrip(".")[:300] or type(error).__name__


class WorkerPool:
    """The workers of one run. None is contacted until the run has a step to send."""

    def __init__(
        self, connection: Connection, requirements: Requirements, watcher: Watcher
    ) -> None:
        self.run = secrets.token_hex(8)
        self._connection = connection
        self._changed = connection.changed
        self._requirements = requirements
        self._watcher = watcher
        self._workers: dict[str, int] = {}
        self._keepers: dict[str, Thread] = {}
        self._admitted: set[str] = set()
        self._refused: dict[str, str] = {}
        self._failure: SetupError | None = None
        self._over = Event()
        self._poller = Thread(target=self._poll_workers, daemon=True)

    @contextmanager
    def reserve(self, context: Context, recipe: Recipe | None) -> Iterator[str]:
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
        """A worker that was lost, and not refused, is admitted again when it answers."""
        with self._changed:
            self._admitted.discard(address)
            if not isinstance(error, UnfitWorkerError):
                self._watcher.note(f"Lost the worker {address}. {error.cause}")
            elif address not in self._refused:
                self._refused[address] = error.cause
                self._watcher.note(f"Refused the worker {address}. {error.cause}")
            self._changed.notify_all()

    def close(self) -> None:
        self._over.set()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for keeper in self._keepers.copy().values():
            keeper.join(max(0, deadline - time.monotonic()))

    def _await_free(self, context: Context) -> list[str]:
        if self._poller.ident is None:
            self._poller.start()
        deadline = time.monotonic() + self._connection.wait
        while True:
            context.check_cancelled()
            if self._failure:
                raise self._failure
            fit = self._admitted & self._workers.keys()
            if free := [w for w in fit if self._connection.busy[w] < self._workers[w]]:
                return free
            if self._workers and self._workers.keys() <= self._refused.keys():
                address = min(self._workers)
                raise SetupError(
                    f"No worker can do this run. {address}: {self._refused[address]}",
                    "Workers need the same stress-stack, sandbox and toolchain as this machine.",
                )
            if self._workers:
                deadline = time.monotonic() + self._connection.wait
            elif time.monotonic() > deadline:
                raise self._connection.no_worker_error()
            self._changed.wait(0.2)

    def _poll_workers(self) -> None:
        while not self._over.is_set():
            try:
                self._workers = self._connection.workers()
            except SetupError as error:
                self._failure = error
                return
            for address in self._workers.keys() - self._refused.keys():
                if address not in self._keepers or not self._keepers[address].is_alive():
                    keeper = Thread(target=self._keep_alive, args=(address,), daemon=True)
                    keeper.start()
                    self._keepers[address] = keeper
            self._over.wait(_POLL_SECONDS)

    def _keep_alive(self, address: str) -> None:
        """Admit a worker, and tell it for as long as the run lasts that the caller is alive."""
        call, requirements = self._connection.call, pickle.dumps(self._requirements)
        try:
            built = call(
                address,
                worker.admit,
                self.run,
                build_digest(),
                requirements,
                seconds=_ADMISSION_SECONDS,
            )
        except SandboxError as error:
            if address in self._workers and not self._over.is_set():
                self.drop(address, UnfitWorkerError(error.cause))
            return
        with self._changed:
            self._connection.environments[address] = built
            self._admitted.add(address)
            self._changed.notify_all()
        renewed = time.monotonic()
        with suppress(SandboxError):
            while not self._over.wait(_POLL_SECONDS):
                if address not in self._admitted & self._workers.keys():
                    return
                if time.monotonic() - renewed > worker.LEASE_SECONDS / 6:
                    call(address, worker.renew, self.run)
                    renewed = time.monotonic()
            call(address, worker.leave, self.run, seconds=_CLOSING_SECONDS)
        with self._changed:
            self._admitted.discard(address)
