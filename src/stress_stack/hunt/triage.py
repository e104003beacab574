"""Triage a queued failure: it is a known bug, a flaky one, or a new one whose input is reduced."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import zip_longest

from stress_stack.domain.prose import counted
from stress_stack.hunt.failure import HuntInput, InputFailure, InputFailureKind, short_hash
from stress_stack.hunt.fingerprints import cause_of, fingerprint, likely_bug, same_bug
from stress_stack.hunt.generation.outline import OutlineNode
from stress_stack.hunt.inputs import profiles_of
from stress_stack.hunt.reduction.reducer import reduce
from stress_stack.hunt.reduction.search import ReductionBudget
from stress_stack.hunt.session import HuntSession
from stress_stack.hunt.state import Bug, BugStatus, CauseEvidence, QueuedFailure
from stress_stack.hunt.target import HuntTarget
from stress_stack.tasks.statement.markdown import code

_KEPT_ALIKE = 10
_FRUITLESS_AUDITS = 3
_NOTED_DUPLICATES = 5
_MOST_CAUSES = 30
_TRIAGE_RANK = {
    InputFailureKind.DIFFERENCE: 1,
    InputFailureKind.REFUSED: 1,
    InputFailureKind.HANG: 2,
    InputFailureKind.LIMIT: 2,
}
_REPEATS = 4


@dataclass(frozen=True)
class ReducedFailure:
    case: HuntInput
    failure: InputFailure
    cause: CauseEvidence
    note: str
    others: tuple[tuple[InputFailure, HuntInput], ...] = ()
    """The smallest input for each other failure that was met on the way."""
    is_slow: bool = False


def enqueue(session: HuntSession, hits: Iterable[QueuedFailure]) -> None:
    """The smallest inputs go first, since they reduce quickest and seldom hold two bugs."""
    kept: dict[str, list[QueuedFailure]] = {}
    surplus: Counter[str] = Counter()
    for hit in sorted(hits, key=_size):
        alike = kept.setdefault(_group_of(hit), [])
        if len(alike) < _KEPT_ALIKE:
            alike.append(hit)
        else:
            surplus[_group_of(hit)] += 1
    for group, alike in kept.items():
        alike[-1] = replace(alike[-1], alike=surplus[group])
    # Each group gets a turn before any gets a second. Crashes go before wrong or slow answers.
    turns = zip_longest(
        *sorted(kept.values(), key=lambda alike: _TRIAGE_RANK.get(alike[0].failure.kind, 0))
    )
    fresh = [hit for turn in turns for hit in turn if hit]
    session.folder.change(queue=(*session.state.queue, *fresh))


def requeue(session: HuntSession) -> None:
    """Run the queue again on a new commit. A failure that it has fixed must not count as flaky."""
    hits = []
    for hit in session.state.queue:
        target = session.target(hit.origin.variant)
        if hit.failure.kind is InputFailureKind.GENERATOR:
            hits.append(hit)
        elif failure := target.classifier.failure(target.run(hit.case), hit.case):
            hits.append(replace(hit, failure=failure))
    session.folder.change(queue=tuple(hits), commit=session.commit, audits={})


def triage_next(session: HuntSession) -> None:
    """The queue and the bugs are saved together: a kill neither loses nor doubles a hit."""
    hit, *rest = session.state.queue
    live = [bug for bug in session.state.bugs if bug.is_live]
    # An input that looks like a known bug may hold a new one, which only reducing it shows, and an
    # input like a flaky one may fail every time. So a group is reduced until that stops paying.
    is_audited = session.state.audits.get(_group_of(hit), 0) >= _FRUITLESS_AUDITS
    flaky = _flaky_like(session, hit) if is_audited and hit.failure.site else None
    bug = likely_bug(live, hit.failure, hit.case) or flaky
    if bug and (hit.failure.site or is_audited or _is_slow_to_repeat(hit)):
        _duplicate(session, bug, hit)
        session.folder.change(queue=tuple(rest))
        return
    if session.classifier.rule(hit.failure).fault == "generator":
        _open_bug(
            session,
            hit,
            ReducedFailure(hit.case, hit.failure, CauseEvidence(), "It is the generator's fault."),
        )
    else:
        met = _investigate(session, hit, live)
        crashes = [each for each in met if each.failure.kind not in _TRIAGE_RANK]
        rest = [*crashes, *rest, *(each for each in met if each not in crashes)]
    session.folder.change(queue=tuple(rest))
    session.folder.save()


def promote_unknown(session: HuntSession) -> bool:
    """Put a crash first that is like no known bug and was never looked into. False if none is."""
    state = session.state
    for hit in state.queue:
        is_known = any(bug.is_live and bug.has(hit.failure.signature) for bug in state.bugs)
        if not (is_known or _group_of(hit) in state.audits or _is_slow_to_repeat(hit)):
            session.folder.change(queue=(hit, *(each for each in state.queue if each is not hit)))
            return True
    return False


def reduce_failure(
    session: HuntSession,
    target: HuntTarget,
    case: HuntInput,
    failure: InputFailure,
    tree: OutlineNode | None = None,
) -> ReducedFailure | None:
    """Reduce an input while it fails in the same way. None if the failure is flaky."""
    whole = _confirmed(target, case, failure)
    grammar, is_refusal = session.inputs.grammar, failure.kind is InputFailureKind.REFUSED
    if whole is None:
        return None
    if is_refusal and session.hunt.expected and not (grammar or target.classifier.hunt.compare):
        note = "Not reduced: with no grammar and no `compare`, nothing says what is still valid."
        return replace(whole, note=note)
    if whole.is_slow and failure.what == "RecursionError":
        return replace(whole, note="Not reduced: it takes seconds to fill the stack.")
    others: dict[str, tuple[InputFailure, HuntInput]] = {}

    def fails_alike(files: Mapping[str, bytes]) -> bool:
        candidate = HuntInput(files, case.is_folder, is_refusal)
        found = target.classifier.failure(target.run(candidate), candidate) if files else None
        if found is None or found.signature == failure.signature:
            return found is not None
        if found.signature not in others or candidate.size < others[found.signature][1].size:
            others[found.signature] = (found, candidate)
        return False

    result = reduce(
        case.files,
        fails_alike,
        grammar=grammar,
        tree=tree,
        keep_valid=is_refusal and grammar is not None,
        jobs=session.jobs,
        budget=ReductionBudget(seconds=session.reduce_seconds),
        progress=lambda so_far: session.say(f"reducing {failure.kind}: {so_far.size:,} bytes"),
    )
    note = f"Reduced from {case.size:,} to {counted(result.size, 'byte')} in "
    note += counted(result.calls, "run")
    note += "." if result.finished else ", until its time was up."
    smallest = HuntInput(result.files, case.is_folder, is_refusal)
    reduced = _confirmed(target, smallest, failure)
    if reduced is None:
        # The reduction was misled by chance, or by state that one input left for the next.
        reduced = _confirmed(target, case, failure)
        note = "Not reduced: smaller inputs failed only now and then."
    return reduced and replace(reduced, note=note, others=tuple(others.values()))


def _confirmed(target: HuntTarget, case: HuntInput, failure: InputFailure) -> ReducedFailure | None:
    is_slow = failure.kind in (InputFailureKind.HANG, InputFailureKind.LIMIT)
    replays = target.replay(case, 1 if is_slow else _REPEATS, not (is_slow or failure.site))
    found = [replay.failure for replay in replays]
    if not (found[0] and all(each and each.signature == failure.signature for each in found)):
        return None
    cause = cause_of(found[0], case, replays[-1].trace)
    return ReducedFailure(case, found[0], cause, "", is_slow=replays[-1].is_slow)


def _investigate(session: HuntSession, hit: QueuedFailure, live: list[Bug]) -> list[QueuedFailure]:
    """Reduce the input and file it. Returns other failures, met on the way, that may be new."""
    session.say(f"reducing {hit.failure.kind}: {hit.failure.title}")
    target = session.target(hit.origin.variant)
    reduced = reduce_failure(session, target, hit.case, hit.failure, _derivation(session, hit))
    bug = same_bug(live, reduced.failure, reduced.cause) if reduced else None
    audits = session.state.audits
    fruitless = audits.get(_group_of(hit), 0) + 1 if bug or not reduced else 0
    session.folder.change(audits={**audits, _group_of(hit): fruitless})
    if reduced is None:
        _flaky(session, hit)
        return []
    # The input's own hint is kept too, so that others like it are known without being reduced.
    causes = (reduced.cause, CauseEvidence(reduced.cause.marks, "", hit.failure.hint))
    bug = _duplicate(session, bug, hit) if bug else _open_bug(session, hit, reduced)
    known = tuple(dict.fromkeys((*bug.causes, *causes)))[:_MOST_CAUSES]
    alias = () if bug.has(hit.failure.signature) else (hit.failure.signature,)
    session.folder.put_bug(replace(bug, causes=known, aliases=bug.aliases + alias))
    seen = {b.failure.signature for b in live} | {h.failure.signature for h in session.state.queue}
    # The generator did not make these, so none can be its fault.
    return [
        QueuedFailure.of(hit.origin, failure, case)
        for failure, case in reduced.others
        if failure.signature not in seen and session.classifier.rule(failure).fault == "target"
    ]


def _derivation(session: HuntSession, hit: QueuedFailure) -> OutlineNode | None:
    """The input is generated again: a mangled one can't be parsed, and a long one parses slowly."""
    profile = profiles_of(session.hunt, session.state).get(hit.origin.profile)
    if not (profile and session.inputs.grammar):
        return None
    drawn = session.inputs.draw(hit.origin.seed, profile)
    return drawn.sample.tree if drawn.sample and drawn.case.files == hit.case.files else None


def _open_bug(
    session: HuntSession,
    hit: QueuedFailure,
    reduced: ReducedFailure,
    status: BugStatus = BugStatus.OPEN,
) -> Bug:
    hunt_folder, rule = session.folder, session.classifier.rule(reduced.failure)
    name = fingerprint(reduced.failure, reduced.cause)
    name = short_hash(name, status) if status is BugStatus.FLAKY and not hit.failure.site else name
    old = hunt_folder.bug(name)
    bug = Bug(
        name,
        rule.category or reduced.failure.kind.value,
        status,
        reduced.failure,
        hit.origin,
        session.commit,
        hunt_folder.save_input(name, "repro", reduced.case),
        hunt_folder.save_input(name, "original", hit.case),
        reduced.case.size,
        hit.case.size,
        hit.valid,
        blames_generator=session.classifier.rule(hit.failure).fault == "generator",
        duplicates=hit.alike + (old.duplicates if old else 0),
        notes=old.notes if old else (),
    )
    is_back = old and old.status is not BugStatus.FLAKY
    word = "is flaky" if status is BugStatus.FLAKY else "is back" if is_back else "is new"
    hunt_folder.add_to_journal(f"{name} {word}: {code(bug.failure.title)}")
    session.announce(f"{name} {word}: {bug.failure.title} ({counted(bug.size, 'byte')})")
    if session.state.is_round_open and status is BugStatus.OPEN:
        *earlier, last = session.state.rounds
        hunt_folder.change(rounds=(*earlier, replace(last, new_bugs=last.new_bugs + 1)))
    return hunt_folder.put_bug(
        bug, f"Found {'again ' if old else ''}at {session.commit[:12]}. {reduced.note}"
    )


def _flaky(session: HuntSession, hit: QueuedFailure) -> None:
    if bug := _flaky_like(session, hit):
        _duplicate(session, bug, hit)
    elif not _is_slow_to_repeat(hit):  # A lone hang may only mean that the machine was busy.
        note = "It did not fail alike each time it was repeated, so it is not reduced."
        _open_bug(
            session,
            hit,
            ReducedFailure(hit.case, hit.failure, CauseEvidence(), note),
            BugStatus.FLAKY,
        )


def _duplicate(session: HuntSession, bug: Bug, hit: QueuedFailure) -> Bug:
    origin, note = hit.origin, ""
    if bug.duplicates < _NOTED_DUPLICATES:
        note = f"Duplicate: round {origin.round}, seed {origin.seed}, profile {origin.profile}."
    return session.folder.put_bug(replace(bug, duplicates=bug.duplicates + 1 + hit.alike), note)


def _flaky_like(session: HuntSession, hit: QueuedFailure) -> Bug | None:
    flaky = (bug for bug in session.state.bugs if bug.status is BugStatus.FLAKY)
    return next((bug for bug in flaky if bug.has(hit.failure.signature)), None)


def _is_slow_to_repeat(hit: QueuedFailure) -> bool:
    return hit.failure.kind in (InputFailureKind.HANG, InputFailureKind.LIMIT)


def _group_of(hit: QueuedFailure) -> str:
    return short_hash(hit.failure.signature, hit.failure.hint)


def _size(hit: QueuedFailure) -> int:
    return sum(map(len, hit.files.values()))
