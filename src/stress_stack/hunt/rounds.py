"""One round of a hunt, of generated inputs and then the engine's; and what changes after it."""

import math
import time
from dataclasses import replace
from threading import Event

from stress_stack.domain.prose import counted
from stress_stack.engine.scheduler import in_parallel
from stress_stack.hunt.fuzzing.campaign import Campaign
from stress_stack.hunt.generation.coverage import covered_by
from stress_stack.hunt.generator_repair import evolve_generator
from stress_stack.hunt.inputs import DrawnInput, profile_cycle, profiles_in_use
from stress_stack.hunt.session import HuntSession
from stress_stack.hunt.state import HuntRound, InputOrigin, QueuedFailure
from stress_stack.hunt.triage import enqueue
from stress_stack.store.records import now

_MOST_GROWTH = 8
_FIRST_SECONDS = 5
"""A hunt's first round is short, so that what is easy to find is reported soon."""
_LONGEST_SEED = 4096
"""A longer generated input is not given to the engine, which it would slow down."""


def run_round(session: HuntSession, campaign: Campaign | None) -> None:
    """Nothing is saved until the round ends, so after a kill the same seeds are drawn again."""
    hunt, state, started, began = session.hunt, session.state, now("seconds"), time.monotonic()
    number, size = len(state.rounds) + 1, _round_size(session) if hunt.generates else 0
    variants = tuple(name for name, each in hunt.variants.items() if number % each.every == 0)
    profiles, covered = profile_cycle(hunt, profiles_in_use(hunt, state)), set(state.covered)
    sound: dict[int, bytes] = {}

    def attempt(index: int) -> list[QueuedFailure]:
        session.say(f"round {number}, input {index - state.drawn + 1:,} of {size:,}")
        profile = profiles[index // session.inputs.batch % len(profiles)]
        origin = InputOrigin(number, hunt.seed + index, profile.name, session.inputs.digest)
        drawn = session.inputs.draw(origin.seed, profile)
        if drawn.sample:
            covered.update(covered_by(drawn.sample))
        hits = _failures_of(session, origin, drawn, variants)
        if campaign and not (hits or drawn.case.is_folder) and drawn.case.size <= _LONGEST_SEED:
            (sound[index],) = drawn.case.files.values()
        return hits

    found = in_parallel(attempt, range(state.drawn, state.drawn + size), session.jobs, Event())
    hits = [hit for own in found for hit in own]
    record = HuntRound(number, state.run, started, 0, size, sum(map(bool, found)), variants)
    if campaign and not any(session.classifier.rule(h.failure).fault == "generator" for h in hits):
        seconds = math.ceil(max(1, min(_round_seconds(session), session.seconds_left)))
        fuzzed = campaign.run(number, seconds, (sound[at] for at in sorted(sound)), variants)
        hits += fuzzed.hits
        record = replace(
            record,
            inputs=size + fuzzed.inputs,
            failures=record.failures + len(fuzzed.hits),
            timeline=fuzzed.timeline,
            corpus=fuzzed.corpus,
        )
    session.folder.change(
        rounds=(*state.rounds, replace(record, seconds=round(time.monotonic() - began, 3))),
        is_round_open=True,
        drawn=state.drawn + size,
        covered=tuple(sorted(covered)),
    )
    enqueue(session, hits)
    session.folder.save()


def conclude_round(session: HuntSession) -> None:
    """After a round with no progress, the next is twice as long. After a second, the inputs evolve.

    Progress is more code coverage. Where there is no engine to measure that, it is a new bug.
    """
    hunt_folder, (*earlier, last) = session.folder, session.state.rounds
    before = next((each.coverage for each in reversed(earlier) if each.coverage), 0)
    then = ""
    if last.coverage > before if last.coverage else last.new_bugs:
        hunt_folder.change(clean=0)
    elif session.state.clean:
        then = _evolve(session, last)
        hunt_folder.change(clean=0, doublings=0)
    else:
        then = _double(session, last)
    hunt_folder.change(rounds=(*earlier, replace(last, then=then)), is_round_open=False)
    text = f"round {last.number}: {counted(last.inputs, 'input')}, {last.failures:,} failing, "
    text += f"coverage {last.coverage:,} ({last.coverage - before:+,}), " if last.coverage else ""
    text += counted(last.new_bugs, "new bug") if last.new_bugs else "clean"
    text += f"; {then}" if then else ""
    hunt_folder.add_to_journal(f"{text[0].upper()}{text[1:]}.")
    session.announce(text)
    hunt_folder.save()


def _double(session: HuntSession, last: HuntRound) -> str:
    size = _round_size(session)
    session.folder.change(clean=1, doublings=session.state.doublings + 1)
    word = "doubled to" if _round_size(session) > size else "stays at"
    changes = [f"{word} {_round_size(session):,} seeds"] if session.hunt.generates else []
    changes += [f"the engine gets {_round_seconds(session)} s"] if last.coverage else []
    return ", and ".join(changes)


def _evolve(session: HuntSession, last: HuntRound) -> str:
    changes = [evolve_generator(session)] if session.hunt.generates else []
    if last.coverage:
        session.folder.change(evolutions=(evolutions := session.state.evolutions + 1))
        aim = "nearer comparisons" if evolutions % 2 else "inputs of another length"
        changes.append(f"the engine turns to {aim}")
    return "; ".join(changes)


def _failures_of(
    session: HuntSession, origin: InputOrigin, drawn: DrawnInput, variants: tuple[str, ...]
) -> list[QueuedFailure]:
    if drawn.fault:
        return [QueuedFailure.of(origin, drawn.fault, drawn.case)]
    hits: dict[str, QueuedFailure] = {}
    for variant in ("", *variants):
        target = session.target(variant)
        if failure := target.classifier.failure(target.run(drawn.case), drawn.case):
            hit = QueuedFailure.of(replace(origin, variant=variant), failure, drawn.case)
            hits.setdefault(failure.signature, hit)
    return list(hits.values())


def _round_size(session: HuntSession) -> int:
    hunt = session.hunt
    return min(hunt.seeds << session.state.doublings, hunt.max_seeds or _MOST_GROWTH * hunt.seeds)


def _round_seconds(session: HuntSession) -> int:
    if not session.state.rounds:
        return min(session.hunt.fuzz_time, _FIRST_SECONDS)
    return session.hunt.fuzz_time * min(1 << session.state.doublings, _MOST_GROWTH)
