"""One build of the target, ready to be given inputs from any thread."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from threading import Lock

from stress_stack.hunt.failure import Case, Failure
from stress_stack.hunt.ground import Ground
from stress_stack.hunt.judging import Judge
from stress_stack.hunt.outcome import Reply
from stress_stack.hunt.warm import Warm
from stress_stack.sandbox.process import Process
from stress_stack.spec.hunt_keys import HuntKeys

_LEAST_LIMIT = 0.2
_TIMES_USUAL = 20


@dataclass(frozen=True)
class Replay:
    failure: Failure | None
    trace: str


class Subject:
    def __init__(self, ground: Ground, hunt: HuntKeys, process: Process) -> None:
        self.judge = Judge(hunt)
        self._ground = ground
        self._process = process
        self._timeout = hunt.timeout
        self._idle: list[Warm] = []
        self._lock = Lock()
        self._seconds, self._ended = 0.0, 0
        self._hangs = False

    def run(self, case: Case) -> Reply:
        """Once it has hung, it gets far less time than `timeout`. So confirm with `replay`."""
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

    def ask(self, request: dict[str, object], limit: float) -> Reply:
        with self._borrowed() as warm:
            return warm.ask(request, limit)

    def replay(self, case: Case, times: int = 1, trace: bool = False) -> list[Replay]:
        """In a new sandbox, and in a new process each time. Only the last is traced."""
        replies: list[Reply] = []
        with closing(self._started()) as warm:
            while len(replies) < times and warm.is_alive:
                is_traced = trace and len(replies) == times - 1
                request = {**_request(case), "fresh": True, "trace": is_traced}
                replies.append(warm.ask(request, self._timeout))
        return [Replay(self.judge.failure(reply, case), reply.target.trace) for reply in replies]

    def failure(self, case: Case) -> Failure | None:
        return self.replay(case)[0].failure

    def rest(self) -> None:
        """Stop its sandboxes. It starts others when it needs them."""
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _borrowed(self) -> Iterator[Warm]:
        with self._lock:
            warm = self._idle.pop() if self._idle else None
        warm = warm or self._started()
        try:
            yield warm
        except BaseException:
            warm.close()
            raise
        if warm.is_alive:
            self._idle.append(warm)
        else:
            warm.close()

    def _started(self) -> Warm:
        return Warm(self._ground.sandbox, self._ground.objects, self._process)


def varied(hunt: HuntKeys, name: str) -> HuntKeys:
    """As that variant has it. The hunt itself stands in for "", and for one that is gone."""
    if name not in hunt.variants:
        return hunt
    variant = hunt.variants[name]
    changes: dict[str, object] = {"variables": {**hunt.variables, **variant.variables}}
    if variant.run or variant.call:
        changes |= {"run": variant.run, "call": variant.call}
        if bool(variant.call) != bool(hunt.call):
            changes["compare"] = ()
    changes |= {key: value for key in ("build", "compare") if (value := getattr(variant, key))}
    return hunt.model_copy(update=changes)


def _request(case: Case) -> dict[str, object]:
    files = {name: data.decode("latin-1") for name, data in case.files.items()}
    return {"files": files, "is_folder": case.is_folder, "fresh": False, "trace": False}
