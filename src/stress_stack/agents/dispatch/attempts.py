"""One try at a brief, by one route: a plain model call, or a harness on this machine."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from stress_stack.agents.dispatch.journal import Journal
from stress_stack.agents.dispatch.planning import DEPTH, Preview, depth
from stress_stack.agents.dispatch.results import Attempt, Verdict
from stress_stack.agents.dispatch.worksite import Worksite
from stress_stack.agents.harnesses import launch as launching
from stress_stack.agents.harnesses.answers import read_outcome
from stress_stack.agents.harnesses.catalogue import find_program, harness_named, host_variables
from stress_stack.agents.models.budget import Budget, Usage
from stress_stack.agents.models.errors import BudgetError, LateError
from stress_stack.agents.models.keys import all_keys
from stress_stack.agents.models.service import Service
from stress_stack.agents.processes import HostCommand, run_on_host
from stress_stack.agents.routes import Route
from stress_stack.domain.errors import CancelledError, StressStackError
from stress_stack.sandbox.process import Ending
from stress_stack.spec.agent_keys import Harness
from stress_stack.spec.loading import LoadedSpec
from stress_stack.store.git import GitError
from stress_stack.store.store import Store

if TYPE_CHECKING:
    from stress_stack.agents.models.client import ModelClient

_HEARTBEAT_SECONDS = 30
_MOST_REPORT_BYTES = 64 * 2**20
_VERDICTS: dict[type, Verdict] = {BudgetError: Verdict.OVER_BUDGET, LateError: Verdict.OUT_OF_TIME}


@dataclass(frozen=True)
class Bench:
    """What the attempts of one run share."""

    loaded: LoadedSpec
    plan: Preview
    journal: Journal
    budget: Budget
    say: Callable[[str], None]
    locks: tuple[int, ...] = ()
    stop: threading.Event = field(default_factory=threading.Event)

    def client(self) -> "ModelClient":
        # httpx is slow to import, and most harnesses have no use for it.
        from stress_stack.agents.models.client import ModelClient

        cache = Store(self.plan.checkout.workspace / "store").results
        return ModelClient(Service.of(self.loaded), cache, self.budget)


def attempt(bench: Bench, name: str, route: Route, brief: str) -> Attempt:
    """`name` is its folder, in the run's. A failure is in the result, never raised."""
    began = time.monotonic()
    bench.journal.write(f"{name}/brief.md", brief)
    brief = bench.journal.redactor.text(brief)
    try:
        result = _act(bench, name, route, brief) if route.harness else _ask(bench, route, brief)
    except StressStackError as error:
        result = _failed(Attempt(route, Verdict.FAILED), error)
    except OSError as error:
        result = Attempt(route, Verdict.FAILED, failure=f"{error}.")
    return conclude(bench.journal, name, result, time.monotonic() - began)


def conclude(journal: Journal, name: str, result: Attempt, seconds: float) -> Attempt:
    if result.report:
        journal.write(f"{name}/report.md", result.report + "\n")
    clean = journal.redactor.text
    report, failure = clean(result.report), clean(result.failure)
    return replace(result, report=report, failure=failure, seconds=round(seconds, 3))


def with_changes(journal: Journal, name: str, result: Attempt, site: Worksite) -> Attempt:
    try:
        changes = site.changes()
    except GitError as error:
        return replace(result, notes=(f"What it changed can't be told: {error.cause}.",))
    if changes.paths:
        journal.write(f"{name}/changes.diff", changes.diff)
    return replace(result, changed=tuple(map(journal.redactor.text, changes.paths)))


def uses_proxy(harness: Harness, route: Route) -> bool:
    is_wanted = launching.needs_proxy(harness) or (launching.can_use_proxy(harness) and all_keys())
    return bool(route.model and is_wanted)


def _ask(bench: Bench, route: Route, brief: str) -> Attempt:
    from stress_stack.agents.models.messages import user

    with bench.client() as client:
        job = client.metered(bench.plan.decision.timeout)
        try:
            reply = job.complete(route.model or "", [user(brief)], fresh=bench.plan.order.fresh)
            result = Attempt(route, Verdict.REPORTED, reply.text.strip())
        except StressStackError as error:
            result = _failed(Attempt(route, Verdict.FAILED), error)
    if result.verdict is Verdict.REPORTED and not result.report:
        result = Attempt(route, Verdict.FAILED, failure="it gave no report.")
    return _charged(result, job.budget.spent)


def _act(bench: Bench, name: str, route: Route, brief: str) -> Attempt:
    plan, decision = bench.plan, bench.plan.decision
    harness = harness_named(bench.loaded.spec, route.harness or "")
    program = find_program(route.harness or "", harness, bench.loaded.folder)
    with ExitStack() as stack:
        proxy = None
        if uses_proxy(harness, route):
            from stress_stack.agents.models.proxy import Proxy

            client = stack.enter_context(bench.client())
            client.budget.check()
            proxy = stack.enter_context(Proxy(client, route.model or ""))
        site = Worksite.open(plan.checkout, decision.read_only, plan.rules, harness.litter)
        stack.callback(site.close)
        access = launching.Access(proxy.base_url, proxy.token) if proxy else None
        job = launching.Assignment(
            brief, route.model, decision.read_only, site.folder, str(site.scratch), access
        )
        launch = launching.launch(harness, job)
        launch = replace(launch, argv=(str(program), *launch.argv[1:]))
        result = _supervise(bench, name, route, harness, launch, site)
        if proxy:
            proxy.close(cancel=bench.stop)
            result = _charged(result, proxy.spent)
            if proxy.failure and result.verdict is not Verdict.OUT_OF_TIME:
                result = _failed(result, proxy.failure)
        return with_changes(bench.journal, name, result, site)


def _supervise(
    bench: Bench,
    name: str,
    route: Route,
    harness: Harness,
    launch: launching.Launch,
    site: Worksite,
) -> Attempt:
    for file, text in launch.files.items():
        (site.scratch / file).write_bytes(text.encode(errors="replace"))
    own = {"PWD": site.folder, DEPTH: str(depth() + 1), "STRESS_STACK_ROLE": bench.plan.order.role}
    seconds = bench.plan.decision.timeout
    command = HostCommand(
        launch.argv,
        Path(site.folder),
        host_variables(harness.secrets) | own | dict(launch.variables),
        seconds,
        (site.scratch / launching.BRIEF_FILE).read_bytes() if launch.brief_on_stdin else b"",
        bench.journal.folder / name,
        bench.locks,
    )
    done = run_on_host(command, bench.journal.redactor, _pulse(bench, route))
    written = None
    if (file_path := site.scratch / launching.REPORT_FILE).is_file():
        with file_path.open("rb") as stream:
            written = bench.journal.redactor.clean(stream.read(_MOST_REPORT_BYTES))
        bench.journal.write(f"{name}/{launching.REPORT_FILE}", written)
    outcome = read_outcome(harness, done.status, done.stdout, done.stderr, written)
    result = Attempt(route, Verdict.FAILED, cost=outcome.cost)
    if done.ending is Ending.TIMED_OUT:
        return replace(result, verdict=Verdict.OUT_OF_TIME, failure=f"it had {seconds} s.")
    failure = outcome.failure if done.ending is Ending.EXITED else f"it {done.ending}"
    if failure or not outcome.report:
        return replace(result, failure=(failure or "it gave no report").rstrip(".") + ".")
    return replace(result, verdict=Verdict.REPORTED, report=outcome.report)


def _pulse(bench: Bench, route: Route) -> Callable[[], None]:
    began, beats = time.monotonic(), 0

    def tick() -> None:
        nonlocal beats
        if bench.stop.is_set():
            raise CancelledError("it was interrupted.")
        if (elapsed := time.monotonic() - began) > (beats + 1) * _HEARTBEAT_SECONDS:
            beats += 1
            bench.say(f"{route.label} is still at work, after {elapsed:.0f} s.")

    return tick


def _failed(result: Attempt, error: StressStackError) -> Attempt:
    verdict = _VERDICTS.get(type(error), Verdict.FAILED)
    return replace(
        result, verdict=verdict, report="", failure=f"{error.cause} {error.cure}".strip()
    )


def _charged(result: Attempt, usage: Usage) -> Attempt:
    cost = None if usage.unpriced and not usage.cost else round(usage.cost, 9)
    return replace(result, cost=cost, tokens=usage.prompt_tokens + usage.completion_tokens)
