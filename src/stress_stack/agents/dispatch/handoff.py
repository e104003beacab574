"""Handing a run over to the caller's agent environment, and recording its reports afterwards."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from stress_stack.agents.checkout import Checkout
from stress_stack.agents.dispatch import agent_environments
from stress_stack.agents.dispatch.attempts import (
    SeatJob,
    WorkArea,
    folder_name,
    save_attempt,
    with_changes,
)
from stress_stack.agents.dispatch.briefs import compose_brief
from stress_stack.agents.dispatch.plan import DispatchPlan
from stress_stack.agents.dispatch.results import (
    AgentStart,
    AttemptVerdict,
    DispatchAttempt,
    DispatchRun,
    DispatchStatus,
)
from stress_stack.agents.dispatch.routing import DispatchOrder, RoutingDecision, Seat
from stress_stack.agents.dispatch.run_log import RunLog, finish_run
from stress_stack.agents.harnesses.lookup import harness_named, redactor_for
from stress_stack.agents.role_routes import Route
from stress_stack.agents.text_files import read_text
from stress_stack.domain.errors import InputError, StressStackError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.domain.runner_protocol import stored_as
from stress_stack.spec.loader import SPEC_NAME, LoadedSpec
from stress_stack.store.records import read_record, write_record


@dataclass(frozen=True)
class PendingAttempt:
    name: str
    """The attempt's folder inside the run's."""
    seat: Seat
    area: WorkArea = field(metadata=stored_as("site"))
    start: AgentStart
    escalated_from: Route | None


@dataclass(frozen=True)
class PendingRun:
    """A run that an agent environment was asked to start, and that is not recorded yet."""

    run: DispatchRun
    """The run so far, with the attempts that have ended."""
    decision: RoutingDecision
    environment: str
    attempts: tuple[PendingAttempt, ...] = field(metadata=stored_as("errands"))
    brief: str
    paths: tuple[str, ...]
    report_to: str | None
    issued: float
    """In seconds since 1970."""

    @property
    def expires(self) -> float:
        """The time after which this run no longer keeps other writers out of the checkout."""
        return self.issued + self.decision.timeout


def pending_runs(checkout: Checkout) -> list[PendingRun]:
    """Oldest first. A damaged record is an error, since its agent may be editing the checkout."""
    found = (read_record(path, PendingRun) for path in (checkout.private / "open").glob("*.json"))
    return sorted(filter(None, found), key=lambda pending: pending.issued)


def hand_over(
    loaded: LoadedSpec,
    plan: DispatchPlan,
    log: RunLog,
    run: DispatchRun,
    jobs: Sequence[SeatJob],
) -> DispatchRun:
    attempts: list[PendingAttempt] = []
    environment, report_to = plan.environment or "", plan.order.report_to
    facts = {"run": run.id, "role": run.role, "read_only": run.read_only}
    try:
        for job in jobs:
            attempts.append(attempt := _prepare_attempt(loaded, plan, log, job))
            told = facts | {"timeout": plan.decision.timeout}
            said = agent_environments.start_instructions(loaded, environment, attempt.start, told)
            attempts[-1] = replace(attempt, start=replace(attempt.start, instructions=said))
    except StressStackError as error:
        for attempt in attempts:
            attempt.area.close()
        return finish_run(log, replace(run, message=str(error)), plan.decision, None)
    starts = tuple(attempt.start for attempt in attempts)
    command = ["stress-stack", "dispatch", "record", log.id]
    if loaded.file and loaded.file != plan.checkout.root / SPEC_NAME:
        command += ["-f", str(loaded.file)]
    command += ["--trust"] if loaded.vouched else []
    lines = [
        *(start.instructions for start in starts),
        f"Then run: {shlex.join(command)}",
        "Add --failed if it gave no report. To have stress-stack start it instead, use --direct.",
    ]
    brief, paths = log.redactor.text(plan.order.brief), plan.order.paths
    destination = str(report_to.absolute()) if report_to else None
    pending = PendingRun(
        run, plan.decision, environment, tuple(attempts), brief, paths, destination, time.time()
    )
    write_record(_pending_path(plan.checkout, pending), pending)
    run = replace(run, status=DispatchStatus.HANDED_OVER, starts=starts, message="\n".join(lines))
    log.save(run)
    return run


def record_reports(
    loaded: LoadedSpec,
    run_id: str | None = None,
    reports: Sequence[str] = (),
    *,
    failed: bool = False,
    cost: float | None = None,
    escalate: bool = True,
    checkout: Path | None = None,
) -> DispatchRun:
    """Finishes a run that was handed over. If `run_id` is None, it is the only pending one.

    `reports` are in the order of the run's starts. Without them, each is read from its
    `report_file`. With `failed`, a start with no report has failed, and may be handed over again
    one tier up.
    """
    target = Checkout.of(loaded, checkout)
    pending = _find_pending(target, run_id)
    texts = _read_reports(pending, reports, failed)
    log = RunLog(target, pending.run.id or "", redactor_for(loaded.spec))
    done = []
    jobs: list[SeatJob] = []
    for attempt, text in zip(pending.attempts, texts, strict=True):
        result = DispatchAttempt(
            attempt.seat.route,
            AttemptVerdict.REPORTED if text else AttemptVerdict.FAILED,
            text,
            "" if text else f"{pending.environment} got no report from it.",
            cost=None if cost is None else cost / len(texts),
            escalated_from=attempt.escalated_from,
        )
        result = with_changes(log, attempt.name, result, attempt.area)
        done.append(result := save_attempt(log, attempt.name, result, time.time() - pending.issued))
        attempt.area.close()
        if not text and escalate and attempt.seat.fallback:
            jobs.append((int(attempt.name.partition("-")[0]), Seat(attempt.seat.fallback), result))
    run = replace(pending.run, attempts=(*pending.run.attempts, *done))
    report_to = Path(pending.report_to) if pending.report_to else None
    if jobs:
        order = DispatchOrder(run.role, pending.brief, pending.paths, report_to=report_to)
        rules = target.rules_for(pending.paths)
        plan = DispatchPlan(order, target, pending.decision, rules, pending.environment)
        run = hand_over(loaded, plan, log, run, jobs)
    if run.status is not DispatchStatus.HANDED_OVER:
        _pending_path(target, pending).unlink(missing_ok=True)
    return run if jobs else finish_run(log, run, pending.decision, report_to)


def _pending_path(checkout: Checkout, pending: PendingRun) -> Path:
    return checkout.private / "open" / f"{pending.run.id}.json"


def _prepare_attempt(
    loaded: LoadedSpec, plan: DispatchPlan, log: RunLog, job: SeatJob
) -> PendingAttempt:
    number, seat, after = job
    name = folder_name(number, seat.route, escalated=after is not None)
    brief = log.write(f"{name}/brief.md", compose_brief(loaded.spec, plan, seat.route, after))
    litter = harness_named(loaded.spec, seat.route.harness or "").litter
    area = WorkArea.open(plan.checkout, plan.decision.read_only, plan.rules, litter)
    report = str(brief.with_name("report.md"))
    start = AgentStart(seat.route.harness or "", seat.route.model, area.folder, str(brief), report)
    return PendingAttempt(name, seat, area, start, after.route if after else None)


def _find_pending(checkout: Checkout, run_id: str | None) -> PendingRun:
    waiting = {pending.run.id or "": pending for pending in pending_runs(checkout)}
    if not waiting:
        raise InputError("No run in this checkout is waiting to be recorded.")
    if run_id is None and len(waiting) > 1:
        raise InputError("Several runs are waiting.", f"Name one of: {', '.join(waiting)}.")
    name = Path(run_id).name if run_id else next(iter(waiting))
    if name not in waiting:
        raise InputError(f"The run {quote(name)} is not waiting.", did_you_mean(name, waiting))
    return waiting[name]


def _read_reports(pending: PendingRun, given: Sequence[str], failed: bool) -> list[str]:
    files = [Path(attempt.start.report_file) for attempt in pending.attempts]
    if given and len(given) != len(files):
        raise InputError(f"The run has {len(files)} starts, and {len(given)} reports were given.")
    if not files[1:]:
        if failed:
            return [""]
        # The caller may have saved the report straight to the file that --report named.
        wanted = Path(pending.report_to or files[0])
        if not files[0].is_file() and wanted.is_file() and wanted.stat().st_mtime > pending.issued:
            files = [wanted]
    saved = (read_text(file, strict=False) if file.is_file() else "" for file in files)
    texts = [text.strip() for text in given or saved]
    if not (all(texts) or failed):
        raise InputError(
            f"There is no report in {files[texts.index('')]}.",
            "Save it there, name it with --report, or say --failed.",
        )
    return texts
