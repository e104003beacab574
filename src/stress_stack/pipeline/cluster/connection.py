"""The scheduler, and the workers' threads, which all the runs of one command share."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import Executor
from threading import Condition, Lock
from typing import Any
from urllib.parse import urlsplit

from stress_stack.domain.errors import SetupError, StressStackError
from stress_stack.engine.events import Watcher
from stress_stack.pipeline.cluster.messages import LostError, UnfitError
from stress_stack.sandbox.process import Recipe

_GREETING_SECONDS = 15
_CALL_SECONDS = 120
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
# Dask gives each a level of its own. Its event loop logs a traceback if a cancelled task ends.
_DASK_LOGGERS = ("distributed", "distributed.client", "tornado.application")


class Connection:
    def __init__(self, address: str, test_timeout: int, watcher: Watcher) -> None:
        self.address = address
        self.test_timeout = test_timeout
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

    def roster(self) -> dict[str, int]:
        """Each worker's threads, by its address."""
        try:
            return dict(self._client.nthreads(callback_timeout=_CALL_SECONDS))
        except Exception as error:
            raise SetupError(
                f"The scheduler at {self.address} no longer answers ({_reason(error)}).",
                "Start it, and run the command again; no work is lost.",
            ) from None

    def threads(self, watcher: Watcher) -> int:
        """Once there is a worker."""
        deadline = time.monotonic() + self.test_timeout
        watcher.working("cluster", "waiting for a worker")
        try:
            while not (roster := self.roster()):
                if time.monotonic() > deadline:
                    raise self.deserted()
                time.sleep(0.5)
        finally:
            watcher.stopped("cluster")
        return sum(roster.values())

    def deserted(self) -> SetupError:
        return SetupError(
            f"The scheduler at {self.address} has had no worker for {self.test_timeout}s.",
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
        except (UnfitError, LostError):
            raise
        except (SetupError, ImportError, AttributeError) as error:
            raise UnfitError(f"{_reason(error)}.") from None
        except Exception as error:
            raise LostError(f"{_reason(error)}.") from None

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
    # What matters of it is raised, and said in our own words.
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
