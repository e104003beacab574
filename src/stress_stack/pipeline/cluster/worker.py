"""What a worker does for a caller. All but `perform` run on the worker's event loop."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

from stress_stack.domain.errors import CancelledError, CorruptObjectError
from stress_stack.engine.context import Session
from stress_stack.engine.events import Watcher
from stress_stack.environment.sandboxes import sandbox_for
from stress_stack.pipeline.cluster.messages import (
    Done,
    LostError,
    Message,
    Terms,
    UnfitError,
    code_digest,
)
from stress_stack.pipeline.cluster.visiting import BUILT, Checked, Line, Visiting, agreed
from stress_stack.sandbox.process import Recipe
from stress_stack.spec.loading import load_spec
from stress_stack.store.store import Store
from stress_stack.store.transfer import LocalDepot
from stress_stack.store.trees import discard_damaged

LEASE_SECONDS = 60
"""A run whose caller has been silent for so long is ended."""
_LISTENING_SECONDS = 0.5
_STOPPING_SECONDS = 20
_INDEX = "stages.deps.index"


class _Visit:
    """One run's stay on this worker."""

    def __init__(self, terms: Terms, loop: asyncio.AbstractEventLoop) -> None:
        self.store = Store.of_user()
        overrides = {
            "sandbox.backend": terms.toolchain.backend,
            "sandbox.build_network": terms.build_network,
            _INDEX: terms.index,
        }
        own = load_spec(folder=self.store.root, overrides=overrides)
        # The worker's credentials go only to an index that its own user names.
        own = replace(own, origins={**own.origins, _INDEX: "project"})
        self.sandbox, toolchain = sandbox_for(
            own, self.store, terms.request, terms.owner, is_trusted=terms.is_trusted
        )
        agreed(toolchain, terms.toolchain)
        self.lines: dict[str, Line] = {}
        self.expiry: asyncio.TimerHandle | None = None
        self._loop = loop

    def line(self, errand: str) -> Line:
        return self.lines.setdefault(errand, Line(self._loop))


_VISITS: dict[str, _Visit] = {}


async def admit(run: str, code: str, terms: bytes) -> frozenset[Recipe]:
    if code != code_digest():
        raise UnfitError(f"It has another build of stress-stack: {code_digest()}, not {code}.")
    if run not in _VISITS:
        loop = asyncio.get_running_loop()
        _VISITS[run] = await asyncio.to_thread(_Visit, pickle.loads(terms), loop)
    await renew(run)
    return frozenset(BUILT)


async def renew(run: str) -> None:
    visit = _visit(run)
    if visit.expiry:
        visit.expiry.cancel()
    visit.expiry = asyncio.get_running_loop().call_later(LEASE_SECONDS, _end, run)


async def leave(run: str) -> None:
    _end(run)


async def depot(run: str, method: str, argument: Any) -> Any:
    objects = _visit(run).store.objects
    try:
        return await asyncio.to_thread(getattr(LocalDepot(objects), method), argument)
    except CorruptObjectError:
        await asyncio.to_thread(discard_damaged, objects)
        raise


async def listen(run: str, errand: str, answers: list[object]) -> Message | None:
    await renew(run)
    visit = _visit(run)
    line = visit.line(errand)
    for answer in answers:
        line.answers.put(answer)
    with suppress(TimeoutError):
        async with asyncio.timeout(_LISTENING_SECONDS):
            message = await line.messages.get()
        if isinstance(message, Done):
            del visit.lines[errand]
        return message
    return None


async def hang_up(run: str, errand: str) -> None:
    line = _visit(run).line(errand)
    line.cancel.set()
    async with asyncio.timeout(_STOPPING_SECONDS):
        while line.is_working:
            await asyncio.sleep(0.05)


def perform(run: str, errand: str, pickled: bytes) -> None:
    visit, step = _visit(run), pickle.loads(pickled)
    line = visit.line(errand)
    line.is_working = True
    result = None
    error: Exception | None = None
    try:
        with ThreadPoolExecutor(1) as pool:
            session = Session(visit.store, Checked(visit.sandbox, line), None, pool, 1, Watcher())
            result = Visiting(session, "", "", cancel=line.cancel, line=line).get(step)
    except CorruptObjectError:
        discard_damaged(visit.store.objects)
        error = LostError("Its store was damaged.")
    except CancelledError:
        error = LostError("It took the caller for dead.")
    except Exception as failure:
        error = failure
    finally:
        line.is_working = False
    line.tell(Done(result, error, frozenset(BUILT)))


def _visit(run: str) -> _Visit:
    if run not in _VISITS:
        raise LostError("It has forgotten this run.")
    return _VISITS[run]


def _end(run: str) -> None:
    if visit := _VISITS.pop(run, None):
        for line in visit.lines.copy().values():
            line.cancel.set()
        visit.store.close()
