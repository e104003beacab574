"""Run a hunt from wherever it last stopped: rounds of inputs, and triage and fixes between them.

`_step` chooses what to do next from the saved state alone, which is why a killed hunt can resume.
"""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.engine.events import Watcher
from stress_stack.engine.scheduler import default_jobs
from stress_stack.environment.target import open_commit
from stress_stack.hunt.environment import HuntEnvironment
from stress_stack.hunt.failure import InputFailure, InputFailureKind
from stress_stack.hunt.fix import fix_bug, gate_obstacle
from stress_stack.hunt.folder import HuntFolder, lock_folder
from stress_stack.hunt.fuzzing.campaign import Campaign
from stress_stack.hunt.generator_repair import repair_generator
from stress_stack.hunt.inputs import profiles_in_use
from stress_stack.hunt.recheck import recheck
from stress_stack.hunt.roles import IMPLEMENT, why_unavailable
from stress_stack.hunt.rounds import conclude_round, run_round
from stress_stack.hunt.session import HuntSession
from stress_stack.hunt.state import (
    Bug,
    BugStatus,
    HuntState,
)
from stress_stack.hunt.triage import promote_unknown, requeue, triage_next
from stress_stack.spec.loader import LoadedSpec
from stress_stack.tasks.sources.hunt import HUNTS


@dataclass(frozen=True)
class HuntResult:
    folder: Path
    state: HuntState

    @property
    def inputs(self) -> int:
        """How many inputs this run has tried, including those before an interruption."""
        return sum(each.inputs for each in self.state.rounds if each.run == self.state.run)

    @property
    def coverage(self) -> int | None:
        """The engine's last count."""
        return self.state.rounds[-1].coverage if self.state.rounds else None

    @property
    def bugs(self) -> tuple[Bug, ...]:
        return tuple(bug for bug in self.state.bugs if not bug.blames_generator)

    @property
    def faults(self) -> tuple[Bug, ...]:
        """The generator's faults, which stopped the hunt."""
        return tuple(bug for bug in self.state.bugs if bug.blames_generator and bug.is_live)

    @property
    def is_clean(self) -> bool:
        """The hunted commit has no known bug, and this run met no new flaky failure."""
        ours = {each.number for each in self.state.rounds if each.run == self.state.run}
        flaky = (bug for bug in self.bugs if bug.status is BugStatus.FLAKY)
        return not any(b.is_live for b in self.bugs) and ours.isdisjoint(
            b.origin.round for b in flaky
        )


def hunt_names(loaded: LoadedSpec, name: str | None) -> tuple[str, ...]:
    hunts = loaded.spec.hunts
    if not hunts:
        raise InputError("The spec has no hunts.", "`stress-stack hunt --propose` suggests some.")
    if name is not None and name not in hunts:
        raise InputError(f"The spec has no hunt {quote(name)}.", did_you_mean(name, hunts))
    return tuple(hunts) if name is None else (name,)


def hunt(
    loaded: LoadedSpec,
    name: str,
    watcher: Watcher,
    jobs: int | None = None,
    seconds: float | None = None,
) -> HuntResult:
    """With `seconds`, it pauses that long after its set-up, once the current step is done."""
    with _opened(loaded, name, watcher, jobs) as session:
        hunt_folder = session.folder
        _preflight(session)
        campaign = _campaign(session)
        if session.state.is_running:
            session.announce(f"resuming after {len(session.state.rounds)} rounds")
        else:
            hunt_folder.change(run=session.state.run + 1, is_running=True)
            hunt_folder.add_to_journal(f"Run {session.state.run} starts, at {session.commit[:12]}.")
        if session.state.commit != session.commit:
            requeue(session)
        for bug in session.state.bugs:
            recheck(session, bug)
        hunt_folder.save()
        may_edit, may_fix = _role_permissions(session)
        session.deadline = time.monotonic() + (seconds or math.inf)
        while session.seconds_left > 0 and _step(session, campaign, may_edit, may_fix):
            pass
        # A run that has met a crash must not pause as if it had found nothing.
        while promote_unknown(session):
            triage_next(session)
        hunt_folder.save()
        return HuntResult(hunt_folder.path, hunt_folder.state)


def replay(loaded: LoadedSpec, name: str, what: str, watcher: Watcher) -> InputFailure | None:
    """`what` is a bug's fingerprint or its start, or the path of an input."""
    with _opened(loaded, name, watcher, 1) as session:
        bugs = [bug for bug in session.state.bugs if bug.fingerprint.startswith(what)]
        if len(bugs) == 1:
            case = session.stored_input(
                bugs[0].repro, bugs[0].failure.kind is InputFailureKind.REFUSED
            )
            return session.target(bugs[0].origin.variant).failure(case)
        if not Path(what).exists():
            raise InputError(f"{quote(what)} is neither one bug of {name}, nor a file or folder.")
        case = session.stored_input(Path(what).absolute(), valid=False)
        failures = (session.target(each).failure(case) for each in ("", *session.hunt.variants))
        return next(filter(None, failures), None)


@contextmanager
def _opened(
    loaded: LoadedSpec, name: str, watcher: Watcher, jobs: int | None
) -> Iterator[HuntSession]:
    source, wanted = open_commit(loaded), loaded.spec.hunts[name]
    folder = source.workspace / HUNTS / name
    if source.repository.has_uncommitted_edits():
        watcher.note(f"{name}: uncommitted edits to the target are ignored; it hunts the commit.")
    with lock_folder(folder), ThreadPoolExecutor(1) as pool:
        hunt_folder = HuntFolder(folder, wanted)
        session = None
        try:
            environment = HuntEnvironment(loaded, source, wanted, pool, watcher)
            yield (
                session := HuntSession(
                    loaded, hunt_folder, environment, jobs or default_jobs(), watcher
                )
            )
        finally:
            watcher.stopped("hunt")
            if session:
                session.stop_sandboxes()


def _preflight(session: HuntSession) -> None:
    """Check the whole set-up now, so that no mistake waits for the round that first meets it."""
    for variant in ("", *session.hunt.variants):
        session.target(variant)
    if not (profiles := profiles_in_use(session.hunt, session.state)):
        return
    drawn = [session.inputs.draw(session.hunt.seed, profile) for profile in profiles]
    if session.inputs.batch > 1:
        session.inputs.stop_sandboxes()  # It then forgets the batch.
    if (
        not drawn[0].fault
        and session.inputs.draw(session.hunt.seed, profiles[0]).case != drawn[0].case
    ):
        raise InputError(
            f"The generator gave two different inputs for seed {session.hunt.seed}.",
            "Draw all of its randomness from {seed}.",
        )
    for variant in () if drawn[0].fault else ("", *session.hunt.variants):
        reply = session.target(variant).run(drawn[0].case)
        for outcome in filter(None, (reply.target, reply.other)):
            if outcome.name in ("126", "127") and outcome.errors.startswith("sh: "):
                raise InputError(
                    f"The hunt's command can't be started: {outcome.errors.strip()}",
                    "It sees the commit, and what `build` makes of that.",
                )


def _campaign(session: HuntSession) -> Campaign | None:
    call = session.environment.call
    if not (call and session.hunt.rounds and call.is_fuzzed):
        return None
    if (refusals := call.guessed_refusals(session.hunt)) is not None:
        names = ", ".join(("the package's own exceptions", *refusals))
        session.announce(f"`expected` is unset, so these count as refusals: {names}.")
    return Campaign(session, call)


def _role_permissions(session: HuntSession) -> tuple[bool, bool]:
    """Whether a role may edit the generator, and whether it may fix the target."""
    why = why_unavailable(session, IMPLEMENT) if session.hunt.fix else ""
    may_edit = why is None
    if why := (gate_obstacle(session) if may_edit else why):
        session.announce(f"bugs are reported and not fixed: {why}.")
    return may_edit, may_edit and not why


def _step(session: HuntSession, campaign: Campaign | None, may_edit: bool, may_fix: bool) -> bool:
    """Do the next thing that the state calls for. False if there is none."""
    state = session.state
    pending = [bug for bug in state.bugs if bug.status is BugStatus.OPEN]
    fault = next((bug for bug in pending if bug.blames_generator), None)
    untried = next((bug for bug in pending if bug.tried_in_run < state.run), None)
    if state.queue:
        triage_next(session)
    elif fault and may_edit and fault.tried_in_run < state.run:
        repair_generator(session, IMPLEMENT, fault)
    elif untried and may_fix and not fault:
        fix_bug(session, untried)
    elif state.is_round_open:
        conclude_round(session)
    elif not fault and sum(each.run == state.run for each in state.rounds) < session.hunt.rounds:
        run_round(session, campaign)
    else:
        session.folder.change(is_running=False)
        return False
    return True
