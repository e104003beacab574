"""Replay a known bug on a commit, to learn whether it is fixed, by whom, or is back."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

from stress_stack.domain.errors import BuildError
from stress_stack.hunt.failure import HuntInput, InputFailure, InputFailureKind
from stress_stack.hunt.fingerprints import same_bug
from stress_stack.hunt.inputs import InputSource, profiles_of
from stress_stack.hunt.session import HuntSession
from stress_stack.hunt.state import Bug, BugStatus, VerifiedFix
from stress_stack.hunt.triage import reduce_failure
from stress_stack.store.git import git_line
from stress_stack.store.worktrees import is_ancestor
from stress_stack.tasks.statement.markdown import code


def why_not_fixed(session: HuntSession, bug: Bug, commit: str) -> str | None:
    """None if `commit` fixes the bug. Raises BuildError if that commit does not build."""
    target = session.target(bug.origin.variant, commit)
    for name, case in _inputs(session, bug):
        failure = target.failure(case)
        if failure and not _is_another_bug(session, bug, commit, case, failure):
            return f"The {name} input still fails: {code(failure.title)}"
    return None


def generator_fault(session: HuntSession, inputs: InputSource, bug: Bug) -> InputFailure | None:
    """What is wrong with the input that `inputs` now makes for that bug's seed and profile."""
    profile = profiles_of(session.hunt, session.state).get(bug.origin.profile)
    if profile is None:
        return None
    drawn = inputs.draw(bug.origin.seed, profile)
    failure = drawn.fault or session.target(bug.origin.variant).failure(drawn.case)
    return failure if failure and session.classifier.rule(failure).fault == "generator" else None


def recheck(session: HuntSession, bug: Bug) -> None:
    """Bring a bug up to date with the hunted commit, the spec and the generator."""
    hunt_folder = session.folder
    session.say(f"replaying {bug.fingerprint}")
    if not all((hunt_folder.path / place).exists() for place in (bug.repro, bug.original)):
        if bug.status is not BugStatus.CLOSED:
            _record(
                session, replace(bug, status=BugStatus.CLOSED, fix=None), "Its input is removed."
            )
        return
    if bug.blames_generator:
        if bug.is_live and not generator_fault(session, session.inputs, bug):
            _record(
                session, replace(bug, status=BugStatus.FIXED), "Its seed now gives a sound input."
            )
        return
    if not bug.is_live:
        failure = _quick_replay(session, bug) if bug.status is not BugStatus.FLAKY else None
        if failure and bug.has(failure.signature) and _fails_at(session, bug, session.commit):
            back = replace(bug, status=BugStatus.OPEN, commit=session.commit, fix=None)
            _record(session, back, f"It is back, at {session.commit[:12]}.")
        return
    is_untouched = (bug.commit, bug.origin.generator) == (session.commit, session.inputs.digest)
    if is_untouched and _quick_replay(session, bug):
        rule = session.classifier.rule(bug.failure)
        hunt_folder.put_bug(replace(bug, category=rule.category or bug.failure.kind.value))
    elif why := why_not_fixed(session, bug, session.commit):
        note = f"Replayed at {session.commit[:12]}. {why}" if bug.commit != session.commit else ""
        failure = _fails_at(session, bug, session.commit)
        hunt_folder.put_bug(_seen_again(session, bug, failure) if failure else bug, note)
    elif bug.fix and _is_merged(session, bug.fix.commit):
        _record(session, replace(bug, fix=replace(bug.fix, branch=None)), "Its fix is merged.")
    elif fix := _fix_since(session, bug):
        note = f"Fixed by {fix.commit[:12]}, and verified."
        _record(session, replace(bug, status=BugStatus.FIXED, fix=fix), note)
    else:
        note = "It no longer fails, though no commit is seen to have fixed it."
        _record(session, replace(bug, status=BugStatus.CLOSED, fix=None), note)


def _seen_again(session: HuntSession, bug: Bug, failure: InputFailure) -> Bug:
    """Code that was only renamed or moved fails at a new site, and that is no second bug."""
    is_known = any(each.is_live and each.has(failure.signature) for each in session.state.bugs)
    aliases = bug.aliases if is_known or not failure.site else (*bug.aliases, failure.signature)
    return replace(bug, commit=session.commit, aliases=aliases)


def _record(session: HuntSession, bug: Bug, note: str) -> None:
    session.folder.put_bug(bug, note)
    session.folder.add_to_journal(f"{bug.fingerprint}: {note}")
    session.announce(f"{bug.fingerprint}: {note}")


def _inputs(session: HuntSession, bug: Bug) -> Iterator[tuple[str, HuntInput]]:
    inputs, is_refusal = session.inputs, bug.failure.kind is InputFailureKind.REFUSED
    has_changed = inputs.digest != bug.origin.generator
    # If only the generator said that a refused input was valid, and the generator has changed
    # since, the saved inputs prove nothing.
    if not (has_changed and is_refusal and inputs.grammar is None):
        is_vouched_for = bool(session.hunt.compare or session.hunt.expected)
        yield "reduced", session.stored_input(bug.repro, is_refusal and is_vouched_for)
        yield "original", session.stored_input(bug.original, bug.valid)
    profile = profiles_of(session.hunt, session.state).get(bug.origin.profile)
    if has_changed and profile and not (drawn := inputs.draw(bug.origin.seed, profile)).fault:
        yield "regenerated", drawn.case


def _is_another_bug(
    session: HuntSession, bug: Bug, commit: str, case: HuntInput, failure: InputFailure
) -> bool:
    """One input can hold two bugs. The other must be a known one, or as old as this one."""
    if failure.site and bug.has(failure.signature):
        return False
    if failure.site and bug.valid and not case.valid:
        return True  # Reducing made the input invalid, so a sound fix need not cover it.
    others = [each for each in session.state.bugs if each.is_live and each != bug]
    if failure.site and any(each.failure.signature == failure.signature for each in others):
        return True
    reduced = reduce_failure(session, session.target(bug.origin.variant, commit), case, failure)
    if reduced is None or same_bug([bug], reduced.failure, reduced.cause):
        return False
    if not session.environment.source.repository.has(bug.commit):
        return False
    before = session.target(bug.origin.variant, bug.commit).failure(reduced.case)
    return before is not None and before.signature == failure.signature


def _quick_replay(session: HuntSession, bug: Bug) -> InputFailure | None:
    """Replay the reduced input in a sandbox that is already up, which is quicker than a new one."""
    is_refusal = bug.failure.kind is InputFailureKind.REFUSED
    case = session.stored_input(
        bug.repro, is_refusal and bug.origin.generator == session.inputs.digest
    )
    target = session.target(bug.origin.variant)
    return target.classifier.failure(target.run(case), case)


def _fails_at(session: HuntSession, bug: Bug, commit: str) -> InputFailure | None:
    case = session.stored_input(bug.repro, bug.failure.kind is InputFailureKind.REFUSED)
    return session.target(bug.origin.variant, commit).failure(case)


def _is_merged(session: HuntSession, commit: str) -> bool:
    return is_ancestor(session.environment.source.repository.root, commit, session.commit)


def _fix_since(session: HuntSession, bug: Bug) -> VerifiedFix | None:
    """Find the commit that fixed it by bisection, so that a task holds no other change."""
    repository = session.environment.source.repository
    span = f"{bug.commit}..{session.commit}"
    listed = git_line(repository.root, "rev-list", "--first-parent", "--reverse", span, "--")
    if not listed:
        return None
    commits = [bug.commit, *listed.split()]

    def is_mended(commit: str) -> bool:
        try:
            return why_not_fixed(session, bug, commit) is None
        except BuildError:
            return False

    try:
        if not _fails_at(session, bug, bug.commit):
            return None
    except BuildError:
        return None
    first = bisect_left(commits, True, 1, len(commits) - 1, key=is_mended)
    parent = git_line(repository.root, "rev-parse", f"{commits[first]}^")
    return VerifiedFix(parent or bug.commit, commits[first])
