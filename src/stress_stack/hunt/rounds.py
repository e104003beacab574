"""One round: draw inputs, run them, and decide what the next round is to be."""

import time
from dataclasses import replace
from threading import Event

from stress_stack.domain.prose import counted
from stress_stack.engine.scheduler import in_parallel
from stress_stack.hunt.generation import Profile, covered_by
from stress_stack.hunt.hunter import Hunter
from stress_stack.hunt.ledger import now
from stress_stack.hunt.state import Hit, Origin, Round
from stress_stack.hunt.supply import profiles_in_use, turns
from stress_stack.hunt.tending import evolve_generator
from stress_stack.hunt.triage import enqueue

_USUAL_CAP = 8


def play(hunter: Hunter) -> None:
    """Nothing is saved until it ends. The same seeds are drawn again after a kill."""
    hunt, state = hunter.hunt, hunter.state
    number, size, started, began = len(state.rounds) + 1, _size(hunter), now(), time.monotonic()
    variants = tuple(name for name, each in hunt.variants.items() if number % each.every == 0)
    profiles, covered = turns(hunt, profiles_in_use(hunt, state)), set(state.covered)

    def attempt(index: int) -> list[Hit]:
        hunter.say(f"round {number}, input {index - state.drawn + 1:,} of {size:,}")
        profile = profiles[index % len(profiles)]
        origin = Origin(number, hunt.seed + index, profile.name, hunter.supply.digest)
        return _hits(hunter, origin, profile, variants, covered)

    found = in_parallel(attempt, range(state.drawn, state.drawn + size), hunter.jobs, Event())
    seconds = round(time.monotonic() - began, 3)
    record = Round(number, state.run, started, seconds, size, sum(map(bool, found)), variants)
    hunter.ledger.change(
        rounds=(*state.rounds, record),
        is_round_open=True,
        drawn=state.drawn + size,
        covered=tuple(sorted(covered)),
    )
    enqueue(hunter, (hit for hits in found for hit in hits))
    hunter.ledger.save()


def conclude(hunter: Hunter) -> None:
    """A round is clean if it found no new bug."""
    ledger, (*earlier, last) = hunter.ledger, hunter.state.rounds
    then, size = "", _size(hunter)
    if last.new_bugs:
        ledger.change(clean=0)
    elif hunter.state.clean:
        then = evolve_generator(hunter)
        ledger.change(clean=0, doublings=0)
    else:
        ledger.change(clean=1, doublings=hunter.state.doublings + 1)
        then = f"{'doubled to' if _size(hunter) > size else 'stays at'} {_size(hunter):,} seeds"
    ledger.change(rounds=(*earlier, replace(last, then=then)), is_round_open=False)
    text = f"round {last.number}: {counted(last.inputs, 'input')}, {last.failures:,} failing, "
    text += f"clean; {then}" if then else counted(last.new_bugs, "new bug")
    ledger.learn(f"{text[0].upper()}{text[1:]}.")
    hunter.tell(text)
    ledger.save()


def _hits(
    hunter: Hunter, origin: Origin, profile: Profile, variants: tuple[str, ...], covered: set[str]
) -> list[Hit]:
    drawn = hunter.supply.draw(origin.seed, profile)
    if drawn.fault:
        return [Hit.of(origin, drawn.fault, drawn.case)]
    if drawn.sample:
        covered.update(covered_by(drawn.sample))
    hits: dict[str, Hit] = {}
    for variant in ("", *variants):
        subject = hunter.subject(variant)
        if failure := subject.judge.failure(subject.run(drawn.case), drawn.case):
            hit = Hit.of(replace(origin, variant=variant), failure, drawn.case)
            hits.setdefault(failure.signature, hit)
    return list(hits.values())


def _size(hunter: Hunter) -> int:
    hunt = hunter.hunt
    return min(hunt.seeds << hunter.state.doublings, hunt.max_seeds or _USUAL_CAP * hunt.seeds)
