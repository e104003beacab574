"""Change the generator: repair its faults, and evolve it when it finds nothing new."""

import random
import tempfile
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from stress_stack.domain.errors import BuildError, InputError
from stress_stack.domain.prose import listed
from stress_stack.domain.text import decode
from stress_stack.hunt.environment import shell_line
from stress_stack.hunt.failure import InputFailureKind
from stress_stack.hunt.fingerprints import likely_bug
from stress_stack.hunt.generation.coverage import Evolution, evolve, share_covered
from stress_stack.hunt.inputs import InputSource, profiles_in_use
from stress_stack.hunt.recheck import generator_fault, recheck
from stress_stack.hunt.roles import role_worktree, run_role, why_unavailable
from stress_stack.hunt.session import GENERATOR, HuntSession
from stress_stack.hunt.state import Bug, BugStatus
from stress_stack.store.atomic import write_atomically
from stress_stack.store.trees import Mode, read_file
from stress_stack.tasks.statement.markdown import code

_TRIAL_SEEDS = 5
_RECENT_NOTES = 20


def repair_generator(session: HuntSession, role: str, bug: Bug) -> None:
    def remaining(inputs: InputSource) -> str | None:
        fault = generator_fault(session, inputs, bug)
        return f"the fault is still there: {code(fault.title)}" if fault else None

    ticket = decode((session.folder.path / bug.ticket).read_bytes())
    why = _edit(
        session, role, f"The fault below is the generator's. Mend it.\n\n{ticket}", remaining
    )
    note = f"The role {role} did not mend it: {why}." if why else f"Mended by the role {role}."
    session.folder.put_bug(replace(bug, tried_in_run=session.state.run), note)
    if not why:
        session.folder.add_to_journal(
            f"A mended generator is in {GENERATOR}/. Copy it over yours to keep it."
        )
        for each in session.state.bugs:
            if each.status is BugStatus.OPEN:
                recheck(session, each)
    session.folder.save()


def evolve_generator(session: HuntSession) -> str:
    """Add a profile, or have `evolve_role` edit the generator. Returns what was done, in words."""
    hunt, state, grammar = session.hunt, session.state, session.inputs.grammar
    die = random.Random(f"{hunt.seed} {len(state.rounds)}")
    kind = Evolution.of_roll(roll := die.randint(1, 10))
    done = f"rolled {roll}, for {kind}:"
    if role := hunt.evolve_role:
        recent = "\n".join(f"- {note.text}" for note in state.journal[-_RECENT_NOTES:])
        task = f"It finds nothing new. Extend it in one way, for more {kind}."
        why = why_unavailable(session, role)
        if why is None:
            why = _edit(session, role, f"{task}\n\nFrom the journal:\n\n{recent}", lambda _: None)
        if why is None:
            return f"{done} the role {role} edited the generator, which is now in {GENERATOR}/"
        done += f" no edit by the role {role} is kept, as {why or 'it is not routed'};"
    if grammar is None or hunt.only_profiles:
        return f"{done} there are no profiles to evolve, so it goes on with new seeds"
    name = f"evolved-{len(state.profiles) + 1}"
    profile = evolve(grammar, set(state.covered), kind, die.getrandbits(32), name)
    session.folder.change(profiles=(*state.profiles, asdict(profile)))
    shares = share_covered(grammar, set(state.covered)).items()
    met = ", ".join(f"{some:,} of {goals:,} {sort}" for sort, (some, goals) in shares)
    return f"{done} added the profile {name}, having produced {met}"


def _edit(
    session: HuntSession, role: str, task: str, check: Callable[[InputSource], str | None]
) -> str | None:
    """Have a role edit the generator's files. Returns why the edit is dropped, or None."""
    files, hunt = session.inputs.files, session.hunt
    if not files:
        return "the generator's command names no file of the repository"
    what = f"The command {code(shell_line(hunt.generator))}" if hunt.generator else "A Lark grammar"
    brief = (
        f"{what} generates a hunt's inputs. Edit only {listed(map(code, files), 20)}. Its inputs "
        f"must be valid, and the same each time for one seed and profile.\n\n{task}"
    )
    with role_worktree(session, None) as folder:
        for path, content in files.items():
            write_atomically(folder / path, content)
        run = run_role(session, role, brief, folder, hunt.fix_timeout)
        found = {path: read_file(folder / path) for path in files}
    edits = {path: file[1] for path, file in found.items() if file and file[0] is not Mode.LINK}
    if not run.report or edits == files:
        return "nothing was changed" if run.report else run.message.rstrip(".")
    with tempfile.TemporaryDirectory(prefix="stress-stack-") as home:
        inputs = None
        try:
            inputs = session.inputs_with(edits, Path(home))
            why = check(inputs) or _try_edited(session, inputs)
        except (InputError, BuildError) as error:
            why = f"it can't be used: {code(error.cause)}"
        finally:
            if inputs:
                inputs.stop_sandboxes()
    if not why:
        session.adopt_edits(edits)
    return why


def _try_edited(session: HuntSession, inputs: InputSource) -> str | None:
    """Why a few new seeds show that the edited generator is unfit, or None if they don't."""
    profiles = profiles_in_use(session.hunt, session.state)
    profiles = [profile for profile in profiles if not profile.mangle] or profiles
    target, failed = session.target(), 0
    live = [bug for bug in session.state.bugs if bug.is_live]
    for number in range(_TRIAL_SEEDS):
        seed = session.hunt.seed + session.state.drawn + number
        drawn = inputs.draw(seed, profiles[number % len(profiles)])
        if drawn.fault:
            return f"for seed {seed}, {code(drawn.fault.title)}"
        reply = target.run(drawn.case)
        failure = target.classifier.failure(reply, drawn.case)
        is_invalid = drawn.case.valid and target.classifier.both_refuse(reply)
        if failure and session.classifier.rule(failure).fault == "generator":
            is_invalid = True
        elif failure and not likely_bug(live, failure, drawn.case):
            is_invalid = failure.kind is InputFailureKind.REFUSED and reply.other is None
            failed += 1
        if is_invalid:
            return f"seed {seed} gives invalid input"
    return f"{failed} of {_TRIAL_SEEDS} seeds fail" if 2 * failed > _TRIAL_SEEDS else None
