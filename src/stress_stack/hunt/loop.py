"""Running a hunt, from wherever it last stopped."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.suggestions import did_you_mean, quote
from stress_stack.engine.events import Watcher
from stress_stack.engine.scheduler import default_jobs
from stress_stack.environment.target import open_source
from stress_stack.hunt import rounds
from stress_stack.hunt.accepting import gate_obstacle
from stress_stack.hunt.failure import Failure, Kind
from stress_stack.hunt.fixing import fix
from stress_stack.hunt.ground import Ground
from stress_stack.hunt.hunter import Hunter
from stress_stack.hunt.ledger import Ledger, alone_in
from stress_stack.hunt.roles import IMPLEMENT, unavailable
from stress_stack.hunt.state import HUNTS, Bug, State, Status
from stress_stack.hunt.supply import profiles_in_use
from stress_stack.hunt.tending import mend
from stress_stack.hunt.triage import requeue, triage_next
from stress_stack.hunt.verifying import recheck
from stress_stack.spec.loader import LoadedSpec


@dataclass(frozen=True)
class Hunted:
    folder: Path
    state: State

    @property
    def inputs(self) -> int:
        """Of this run, those from before an interruption included."""
        return sum(each.inputs for each in self.state.rounds if each.run == self.state.run)

    @property
    def bugs(self) -> tuple[Bug, ...]:
        return tuple(bug for bug in self.state.bugs if not bug.blames_generator)

    @property
    def faults(self) -> tuple[Bug, ...]:
        """The generator's, which stopped the hunt."""
        return tuple(bug for bug in self.state.bugs if bug.blames_generator and bug.is_live)

    @property
    def is_clean(self) -> bool:
        """The hunted commit has no known bug, and this run met no new flaky failure."""
        ours = {each.number for each in self.state.rounds if each.run == self.state.run}
        flaky = (bug for bug in self.bugs if bug.status is Status.FLAKY)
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
) -> Hunted:
    """`seconds` after its set-up, it stops once the step at hand is done, and can be resumed."""
    with _opened(loaded, name, watcher, jobs) as hunter:
        ledger = hunter.ledger
        _preflight(hunter)
        if hunter.state.is_running:
            hunter.tell(f"resuming after {len(hunter.state.rounds)} rounds")
        else:
            ledger.change(run=hunter.state.run + 1, is_running=True)
            ledger.learn(f"Run {hunter.state.run} starts, at {hunter.commit[:12]}.")
        if hunter.state.commit != hunter.commit:
            requeue(hunter)
        for bug in hunter.state.bugs:
            recheck(hunter, bug)
        ledger.save()
        may_edit, may_fix = _allowed(hunter)
        deadline = time.monotonic() + (seconds or math.inf)
        while time.monotonic() < deadline and _step(hunter, may_edit, may_fix):
            pass
        ledger.save()
        return Hunted(ledger.folder, ledger.state)


def replay(loaded: LoadedSpec, name: str, what: str, watcher: Watcher) -> Failure | None:
    """`what` is a bug's fingerprint or its start, or the path of an input."""
    with _opened(loaded, name, watcher, 1) as hunter:
        bugs = [bug for bug in hunter.state.bugs if bug.fingerprint.startswith(what)]
        if len(bugs) == 1:
            case = hunter.kept(bugs[0].repro, bugs[0].failure.kind is Kind.REFUSED)
            return hunter.subject(bugs[0].origin.variant).failure(case)
        if not Path(what).exists():
            raise InputError(f"{quote(what)} is neither one bug of {name}, nor a file or folder.")
        case = hunter.kept(Path(what).absolute(), valid=False)
        failures = (hunter.subject(each).failure(case) for each in ("", *hunter.hunt.variants))
        return next(filter(None, failures), None)


@contextmanager
def _opened(loaded: LoadedSpec, name: str, watcher: Watcher, jobs: int | None) -> Iterator[Hunter]:
    source, wanted = open_source(loaded), loaded.spec.hunts[name]
    folder = source.workspace / HUNTS / name
    if source.repository.has_uncommitted_edits():
        watcher.note(f"{name}: uncommitted edits to the target are ignored; it hunts the commit.")
    with alone_in(folder), ThreadPoolExecutor(1) as pool:
        ledger = Ledger(folder, wanted)
        hunter = None
        try:
            ground = Ground(loaded, source, wanted, pool, watcher)
            yield (hunter := Hunter(loaded, ledger, ground, jobs or default_jobs(), watcher))
        finally:
            watcher.stopped("hunt")
            if hunter:
                hunter.rest()


def _preflight(hunter: Hunter) -> None:
    """All that can be wrong with the set-up shows now, and not in the round that first needs it."""
    for variant in ("", *hunter.hunt.variants):
        hunter.subject(variant)
    profiles = profiles_in_use(hunter.hunt, hunter.state)
    drawn = [hunter.supply.draw(hunter.hunt.seed, profile) for profile in profiles]
    if (
        not drawn[0].fault
        and hunter.supply.draw(hunter.hunt.seed, profiles[0]).case != drawn[0].case
    ):
        raise InputError(
            f"The generator gave two different inputs for seed {hunter.hunt.seed}.",
            "Draw all of its randomness from {seed}.",
        )
    for variant in () if drawn[0].fault else ("", *hunter.hunt.variants):
        reply = hunter.subject(variant).run(drawn[0].case)
        for outcome in filter(None, (reply.target, reply.other)):
            if outcome.name in ("126", "127") and outcome.errors.startswith("sh: "):
                raise InputError(
                    f"The hunt's command can't be started: {outcome.errors.strip()}",
                    "It sees the commit, and what `build` makes of that.",
                )


def _allowed(hunter: Hunter) -> tuple[bool, bool]:
    """Whether a role may edit the generator, and whether it may fix the target."""
    why = unavailable(hunter, IMPLEMENT) if hunter.hunt.fix else ""
    may_edit = why is None
    if why := (gate_obstacle(hunter) if may_edit else why):
        hunter.tell(f"bugs are reported and not fixed: {why}.")
    return may_edit, may_edit and not why


def _step(hunter: Hunter, may_edit: bool, may_fix: bool) -> bool:
    """Do the next thing that the state calls for. False if there is none."""
    state = hunter.state
    pending = [bug for bug in state.bugs if bug.status is Status.OPEN]
    fault = next((bug for bug in pending if bug.blames_generator), None)
    untried = next((bug for bug in pending if bug.tried_in_run < state.run), None)
    if state.queue:
        triage_next(hunter)
    elif fault and may_edit and fault.tried_in_run < state.run:
        mend(hunter, IMPLEMENT, fault)
    elif untried and may_fix and not fault:
        fix(hunter, untried)
    elif state.is_round_open:
        rounds.conclude(hunter)
    elif not fault and sum(each.run == state.run for each in state.rounds) < hunter.hunt.rounds:
        rounds.play(hunter)
    else:
        hunter.ledger.change(is_running=False)
        return False
    return True
