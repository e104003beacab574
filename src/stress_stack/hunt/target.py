"""One build of the hunted program, with a pool of sandboxes that run it on inputs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from threading import Lock

from stress_stack.hunt.classifier import FailureClassifier
from stress_stack.hunt.environment import HuntEnvironment
from stress_stack.hunt.failure import HuntInput, InputFailure, files_to_json
from stress_stack.hunt.sandbox_server import EngineReport, SandboxServer, ServerReply
from stress_stack.sandbox.process import Process
from stress_stack.spec.hunt_keys import HuntKeys

SLOW_SECONDS = 2
_LEAST_LIMIT = 0.2
_TIMES_USUAL = 20


@dataclass(frozen=True)
class Replay:
    failure: InputFailure | None
    trace: str
    is_slow: bool


class HuntTarget:
    """It may be used from several threads at once."""

    def __init__(self, environment: HuntEnvironment, hunt: HuntKeys, process: Process) -> None:
        self.classifier = FailureClassifier(hunt)
        self._environment = environment
        self._process = process
        self._timeout = hunt.timeout
        self._idle: list[SandboxServer] = []
        self._lock = Lock()
        self._seconds, self._ended = 0.0, 0
        self._hangs = False

    def run(self, case: HuntInput) -> ServerReply:
        """Run it in a sandbox that is already up.

        After the first hang, the time limit is cut to a multiple of the usual time, so that hangs
        cost little. Confirm a failure with `replay`.
        """
        limit = float(self._timeout)
        if self._hangs and self._ended:
            limit = min(limit, max(_LEAST_LIMIT, _TIMES_USUAL * self._seconds / self._ended))
        reply = self.ask(_request(case), limit)
        with self._lock:
            if "hang" in (reply.target.ending, reply.other and reply.other.ending):
                self._hangs = True
            else:
                self._seconds, self._ended = self._seconds + reply.seconds, self._ended + 1
        return reply

    def ask(self, request: dict[str, object], limit: float) -> ServerReply:
        with self._borrowed() as server:
            return server.ask(request, limit)

    def fuzz(self, request: dict[str, object]) -> Iterator[EngineReport]:
        """Run the engine, as scripts/engines.py does. It reports about twice a second."""
        report, message = EngineReport(), {"fuzz": request}
        with self._borrowed() as server:
            while not report.is_done:
                reply, message = server.ask(dict(message), self._timeout), {"fuzz": {}}
                died = f"An input {reply.target.name}.\n{reply.target.errors}"
                yield (report := reply.engine or replace(report, is_done=True, problem=died))

    def replay(self, case: HuntInput, times: int = 1, trace: bool = False) -> list[Replay]:
        """Run it in a new sandbox, with a new process each time. Only the last run is traced.

        A slow input is run just once.
        """
        replies: list[ServerReply] = []
        with closing(self._started()) as server:
            while len(replies) < times and server.is_alive:
                is_traced = trace and len(replies) == times - 1
                request = {**_request(case), "fresh": True, "trace": is_traced}
                replies.append(server.ask(request, self._timeout))
                if replies[-1].seconds > SLOW_SECONDS:
                    break
        return [
            Replay(self.classifier.failure(r, case), r.target.trace, r.seconds > SLOW_SECONDS)
            for r in replies
        ]

    def failure(self, case: HuntInput) -> InputFailure | None:
        return self.replay(case)[0].failure

    def stop_sandboxes(self) -> None:
        """Others are started when they are needed."""
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _borrowed(self) -> Iterator[SandboxServer]:
        with self._lock:
            server = self._idle.pop() if self._idle else None
        server = server or self._started()
        try:
            yield server
        except BaseException:
            server.close()
            raise
        if server.is_alive:
            self._idle.append(server)
        else:
            server.close()

    def _started(self) -> SandboxServer:
        return SandboxServer(self._environment.sandbox, self._environment.objects, self._process)


def with_variant(hunt: HuntKeys, name: str) -> HuntKeys:
    """The hunt's keys with that variant's laid over them. An unknown name changes nothing."""
    if name not in hunt.variants:
        return hunt
    variant = hunt.variants[name]
    changes: dict[str, object] = {"variables": {**hunt.variables, **variant.variables}}
    if variant.run or variant.call:
        changes |= {"run": variant.run, "call": variant.call}
        if bool(variant.call) != bool(hunt.call):
            changes["compare"] = ()
        if variant.call != hunt.call:
            changes["round_trip"] = None
    changes |= {key: value for key in ("build", "compare") if (value := getattr(variant, key))}
    return hunt.model_copy(update=changes)


def _request(case: HuntInput) -> dict[str, object]:
    files = files_to_json(case.files)
    return {"files": files, "is_folder": case.is_folder, "fresh": False, "trace": False}
