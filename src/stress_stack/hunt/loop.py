"""Run a hunt from wherever it last stopped: rounds of inputs, and triage and fixes between them.

`_step` chooses what to do next from the saved state alone, which is why a killed hunt can resume.
"""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted, did_you_mean, quote
from stress_stack.engine.events import Watcher
from stress_stack.engine.scheduler import default_jobs, in_parallel
from stress_stack.environment.target import open_commit
from stress_stack.hunt.environment import HuntEnvironment
from stress_stack.hunt.failure import InputFailure, InputFailureKind
from stress_stack.hunt.fix import fix_bug, gate_obstacle
from stress_stack.hunt.folder import HuntFolder, lock_folder
from stress_stack.hunt.generation.coverage import covered_by
from stress_stack.hunt.generation.generator import InputProfile
from stress_stack.hunt.generator_repair import evolve_generator, repair_generator
from stress_stack.hunt.inputs import profile_cycle, profiles_in_use
from stress_stack.hunt.recheck import recheck
from stress_stack.hunt.roles import IMPLEMENT, why_unavailable
from stress_stack.hunt.session import HuntSession
from stress_stack.hunt.state import (
    Bug,
    BugStatus,
    HuntRound,
    HuntState,
    InputOrigin,
    QueuedFailure,
)
from stress_stack.hunt.triage import enqueue, requeue, triage_next
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.records import now
from stress_stack.tasks.sources.hunt import HUNTS

_MAX_SEEDS_FACTOR = 8


@dataclass(frozen=True)
class HuntResult:
    folder: Path
    state: HuntState

    @property
    def inputs(self) -> int:
        """How many inputs this run has tried, including those before an interruption."""
        return sum(each.inputs for each in self.state.rounds if each.run == self.state.run)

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
        raise InputError(
            "The spec has no hunts.",
            "Add one under `hunts`, with a `grammar` or `generator`, and a `call` or `run`.",
        )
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
        deadline = time.monotonic() + (seconds or math.inf)
        while time.monotonic() < deadline and _step(session, may_edit, may_fix):
            pass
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
    profiles = profiles_in_use(session.hunt, session.state)
    drawn = [session.inputs.draw(session.hunt.seed, profile) for profile in profiles]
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


def _role_permissions(session: HuntSession) -> tuple[bool, bool]:
    """Whether a role may edit the generator, and whether it may fix the target."""
    why = why_unavailable(session, IMPLEMENT) if session.hunt.fix else ""
    may_edit = why is None
    if why := (gate_obstacle(session) if may_edit else why):
        session.announce(f"bugs are reported and not fixed: {why}.")
    return may_edit, may_edit and not why


def _step(session: HuntSession, may_edit: bool, may_fix: bool) -> bool:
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
        _conclude_round(session)
    elif not fault and sum(each.run == state.run for each in state.rounds) < session.hunt.rounds:
        _run_round(session)
    else:
        session.folder.change(is_running=False)
        return False
    return True


def _run_round(session: HuntSession) -> None:
    """Nothing is saved until the round ends, so after a kill the same seeds are drawn again."""
    hunt, state = session.hunt, session.state
    number, size, started, began = (
        len(state.rounds) + 1,
        _round_size(session),
        now("seconds"),
        time.monotonic(),
    )
    variants = tuple(name for name, each in hunt.variants.items() if number % each.every == 0)
    profiles, covered = profile_cycle(hunt, profiles_in_use(hunt, state)), set(state.covered)

    def attempt(index: int) -> list[QueuedFailure]:
        session.say(f"round {number}, input {index - state.drawn + 1:,} of {size:,}")
        profile = profiles[index % len(profiles)]
        origin = InputOrigin(number, hunt.seed + index, profile.name, session.inputs.digest)
        return _failures_of(session, origin, profile, variants, covered)

    found = in_parallel(attempt, range(state.drawn, state.drawn + size), session.jobs, Event())
    seconds = round(time.monotonic() - began, 3)
    record = HuntRound(number, state.run, started, seconds, size, sum(map(bool, found)), variants)
    session.folder.change(
        rounds=(*state.rounds, record),
        is_round_open=True,
        drawn=state.drawn + size,
        covered=tuple(sorted(covered)),
    )
    enqueue(session, (hit for hits in found for hit in hits))
    session.folder.save()


def _conclude_round(session: HuntSession) -> None:
    """After a round with no new bug, double the seeds. After a second, evolve the generator."""
    hunt_folder, (*earlier, last) = session.folder, session.state.rounds
    then, size = "", _round_size(session)
    if last.new_bugs:
        hunt_folder.change(clean=0)
    elif session.state.clean:
        then = evolve_generator(session)
        hunt_folder.change(clean=0, doublings=0)
    else:
        hunt_folder.change(clean=1, doublings=session.state.doublings + 1)
        next_size = _round_size(session)
        then = f"{'doubled to' if next_size > size else 'stays at'} {next_size:,} seeds"
    hunt_folder.change(rounds=(*earlier, replace(last, then=then)), is_round_open=False)
    text = f"round {last.number}: {counted(last.inputs, 'input')}, {last.failures:,} failing, "
    text += f"clean; {then}" if then else counted(last.new_bugs, "new bug")
    hunt_folder.add_to_journal(f"{text[0].upper()}{text[1:]}.")
    session.announce(text)
    hunt_folder.save()


def _failures_of(
    session: HuntSession,
    origin: InputOrigin,
    profile: InputProfile,
    variants: tuple[str, ...],
    covered: set[str],
) -> list[QueuedFailure]:
    drawn = session.inputs.draw(origin.seed, profile)
    if drawn.fault:
        return [QueuedFailure.of(origin, drawn.fault, drawn.case)]
    if drawn.sample:
        covered.update(covered_by(drawn.sample))
    hits: dict[str, QueuedFailure] = {}
    for variant in ("", *variants):
        target = session.target(variant)
        if failure := target.classifier.failure(target.run(drawn.case), drawn.case):
            hit = QueuedFailure.of(replace(origin, variant=variant), failure, drawn.case)
            hits.setdefault(failure.signature, hit)
    return list(hits.values())


def _round_size(session: HuntSession) -> int:
    hunt = session.hunt
    return min(
        hunt.seeds << session.state.doublings, hunt.max_seeds or _MAX_SEEDS_FACTOR * hunt.seeds
    )
