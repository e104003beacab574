"""Have the `implement` role fix one bug on a branch of its own, and decide whether to accept that.

A fix must pass the bug's inputs, come with a regression test, and pass the merge gate.
"""

import time
from dataclasses import replace
from itertools import count
from pathlib import Path

from stress_stack.agents.dispatch.results import DispatchStatus
from stress_stack.backends.language_choice import layout_or_bare
from stress_stack.domain.errors import BuildError, InputError
from stress_stack.domain.prose import listed
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.domain.text import decode
from stress_stack.environment.job import open_job
from stress_stack.environment.plan import deps_step
from stress_stack.environment.run_tests import RunTests
from stress_stack.hunt import tickets
from stress_stack.hunt.failure import InputFailureKind
from stress_stack.hunt.recheck import why_not_fixed
from stress_stack.hunt.roles import IMPLEMENT, role_worktree, run_role
from stress_stack.hunt.session import HuntSession
from stress_stack.hunt.state import Bug, BugStatus, VerifiedFix
from stress_stack.hunt.target import with_variant
from stress_stack.store.git import git, git_line
from stress_stack.store.trees import Tree
from stress_stack.store.worktrees import commit_tree, rev_parse, snapshot, tree_of
from stress_stack.tasks.inline_tests import InlineSplit
from stress_stack.tasks.statement.markdown import block, code
from stress_stack.workflow.merge_gate.checks import run_gate
from stress_stack.workflow.merge_gate.new_tests import prove
from stress_stack.workflow.merge_gate.rules import VERIFY, find_rules, require_trusted
from stress_stack.workflow.merge_gate.verdict import FailureKind as GateKind

_TRIES = 2
_LONGEST_REPORT = 2000
_TASK = """\
A hunt has found the bug below. Fix its cause, for every input like it, and not just this one.
Add a regression test that fails without the fix. Change nothing else, and leave the hunt's spec
and generator alone. The reduced and the original input are replayed on your change, and then the
gate is run. You have {minutes} minutes. If you can't fix it, report what you have learnt."""


def fix_bug(session: HuntSession, bug: Bug) -> None:
    """The result is noted on the ticket. A refused attempt stays on its branch."""
    hunt_folder, root = session.folder, session.environment.source.repository.root
    branch, commit, why = _branch(session, bug), session.commit, None
    with role_worktree(session, branch) as folder:
        deadline = time.monotonic() + session.hunt.fix_timeout
        for _ in range(_TRIES):
            if (left := round(deadline - time.monotonic())) < 1:
                why = why or "No time was left."
                break
            session.say(f"fixing {bug.fingerprint}")
            run = run_role(session, IMPLEMENT, _brief(session, bug, left), folder, left)
            said = block((run.report or run.message)[-_LONGEST_REPORT:], "text")
            bug = hunt_folder.put_bug(bug, f"The role {IMPLEMENT}, on {code(branch)}:\n{said}")
            before, commit = commit, _commit(folder, branch, bug)
            if run.status is not DispatchStatus.REPORTED or commit == before:
                why = why or ("Nothing was changed." if run.report else "It gave no report.")
                break
            if not (why := _why_refused(session, bug, folder, commit)):
                break
            bug = hunt_folder.put_bug(bug, f"Refused. {why}")
            hunt_folder.save()
    bug = replace(bug, tried_in_run=session.state.run)
    if why:
        note = f"It stays open. {why.splitlines()[0]}"
        if commit == session.commit:
            git_line(root, "branch", "--quiet", "-D", branch)
    else:
        note = f"Fixed on {code(branch)}, with a regression test, and verified."
        bug = replace(bug, status=BugStatus.FIXED, fix=VerifiedFix(session.commit, commit, branch))
    hunt_folder.put_bug(bug, note)
    hunt_folder.add_to_journal(f"{bug.fingerprint}: {note}")
    session.announce(f"{bug.fingerprint}: {note}")
    hunt_folder.save()


def gate_obstacle(session: HuntSession) -> str | None:
    """Why no fix could be judged, if that is so. It is asked before an agent is paid for one."""
    if not (session.loaded.spec.gate.verify or session.environment.is_locked):
        return "set gate.verify to what runs the tests"
    if not _has_gate(session):
        return None
    loaded, root = session.loaded, session.environment.source.repository.root
    try:
        base, rules = find_rules(loaded, root, session.commit)
        require_trusted(loaded, rules, root, base)
    except InputError as error:
        return f"{error.cause} {error.cure}".rstrip(". ")
    return None


def _branch(session: HuntSession, bug: Bug) -> str:
    """A branch name that is new, or still at the hunted commit, so that no work is overwritten."""
    root, name = (
        session.environment.source.repository.root,
        f"hunt/{session.name}/{bug.fingerprint}",
    )
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    tips = ((n, rev_parse(root, f"refs/heads/{n}")) for n in names)
    return next(name for name, tip in tips if tip in (None, session.commit))


def _brief(session: HuntSession, bug: Bug, seconds: int) -> str:
    hunt_folder = session.folder
    hunt_folder.save()
    parts = (
        _TASK.format(minutes=max(1, round(seconds / 60))),
        tickets.how_it_runs(session.hunt, bug),
        f"The reduced input is {hunt_folder.path / bug.repro}\n"
        f"The original input is {hunt_folder.path / bug.original}",
        decode((hunt_folder.path / bug.ticket).read_bytes()),
    )
    return "\n\n".join(parts)


def _commit(folder: Path, branch: str, bug: Bug) -> str:
    """Commit whatever the agent left uncommitted, on top of any commits that it made."""
    head, tree = git(folder, "rev-parse", "HEAD").decode().strip(), snapshot(folder)
    if tree != tree_of(folder, head):
        message = f"Fix hunted bug {bug.fingerprint}\n\n{bug.failure.title.replace('\0', '')}"
        head = commit_tree(folder, tree, message, head)
    git(folder, "symbolic-ref", "HEAD", f"refs/heads/{branch}")
    git(folder, "reset", "--quiet", head)
    return head


def _why_refused(session: HuntSession, bug: Bug, folder: Path, commit: str) -> str | None:
    """Why `commit`, which is checked out in `folder`, is not accepted."""
    environment = session.environment
    session.say(f"verifying the fix of {bug.fingerprint}")
    try:
        if why := why_not_fixed(session, bug, commit):
            return why
    except BuildError as error:
        return f"It does not build.\n{block(error.cause, 'text')}"
    finally:
        session.stop_sandboxes()
    with environment.source.repository.importer(environment.objects) as tree_at:
        after = tree_at(commit)
    if why := _missing_regression_test(session, bug, folder, commit, after):
        return why
    if not _has_gate(session):
        return _regressions(session, after)
    verdict = run_gate(session.loaded, folder, base=session.commit, say=session.say)
    # Where the gate has no command, the suite stands in for one.
    if any((each.kind, each.subject) != (GateKind.VERIFY, VERIFY) for each in verdict.failures):
        return f"The gate failed.\n{block(verdict.summary, 'text')}"
    if verdict.commands:
        return None
    return (
        _regressions(session, after) if environment.is_locked else "The gate has no verify command."
    )


def _has_gate(session: HuntSession) -> bool:
    return bool(session.loaded.spec.gate.verify or session.loaded.spec.gate.protected)


def _missing_regression_test(
    session: HuntSession, bug: Bug, folder: Path, commit: str, after: Tree
) -> str | None:
    environment, hunt = session.environment, with_variant(session.hunt, bug.origin.variant)
    for layout in (
        environment.layout,
        layout_or_bare(environment.language, after, environment.folder or None),
    ):
        tests = InlineSplit(layout, environment.language.inline).changed_tests(
            environment.source.tree, after
        )
        if any(path in after for path in tests):
            break
    else:
        return "It has no regression test."
    # The suite lacks the hunt's build and its sanitizer, and a test of a hang would only hang.
    if (
        not environment.is_locked
        or hunt.build
        or bug.failure.kind
        in (InputFailureKind.SANITIZER, InputFailureKind.HANG, InputFailureKind.LIMIT)
    ):
        return None
    proof = prove(session.loaded, folder, session.commit, tree_of(folder, commit), session.say)
    if proof.failing or not proof.applies:
        return None
    return f"It has no regression test that fails without it: {code(proof.reason)}"


def _regressions(session: HuntSession, after: Tree) -> str | None:
    """With no verify command, the project's own suite stands in for one."""
    context, before = session.environment.context, session.environment.source.tree
    environment = context.get(deps_step(open_job(session.loaded)[1])).environment
    runs = [
        RunTests(environment, tree.digest, environment.whole_suite(tree))
        for tree in (before, after)
    ]
    old, new = (context.get(run).load(context.objects).having(Outcome.PASSED) for run in runs)
    broken = sorted(old - new)
    return f"It breaks tests that passed: {listed(map(code, broken), 10)}" if broken else None
