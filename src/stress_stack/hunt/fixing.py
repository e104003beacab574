"""Having the `implement` role fix one bug, on a branch of its own."""

import time
from dataclasses import replace
from itertools import count
from pathlib import Path

from stress_stack.agents.dispatch import Status as RunStatus
from stress_stack.hunt import tickets
from stress_stack.hunt.accepting import refusal
from stress_stack.hunt.hunter import Hunter
from stress_stack.hunt.roles import IMPLEMENT, send, worktree
from stress_stack.hunt.state import Bug, Fix, Status
from stress_stack.store.git import git, git_line
from stress_stack.store.worktrees import commit_tree, snapshot, tree_of
from stress_stack.tasks.statement.markdown import block, code

_TRIES = 2
_LONGEST_REPORT = 2000
_TASK = """\
A hunt has found the bug below. Fix its cause, for every input like it, and not just this one.
Add a regression test that fails without the fix. Change nothing else, and leave the hunt's spec
and generator alone. The reduced and the original input are replayed on your change, and then the
gate is run. You have {minutes} minutes. If you can't fix it, report what you have learnt."""


def fix(hunter: Hunter, bug: Bug) -> None:
    """Whatever comes of it is noted on the ticket. An attempt that fails stays on its branch."""
    ledger, root = hunter.ledger, hunter.ground.source.repository.root
    branch, commit, why = _branch(hunter, bug), hunter.commit, None
    with worktree(hunter, branch) as folder:
        deadline = time.monotonic() + hunter.hunt.fix_timeout
        for _ in range(_TRIES):
            if (left := round(deadline - time.monotonic())) < 1:
                why = why or "No time was left."
                break
            hunter.say(f"fixing {bug.fingerprint}")
            run = send(hunter, IMPLEMENT, _brief(hunter, bug, left), folder, left)
            said = block((run.report or run.message)[-_LONGEST_REPORT:], "text")
            bug = ledger.put(bug, f"The role {IMPLEMENT}, on {code(branch)}:\n{said}")
            before, commit = commit, _commit(folder, branch, bug)
            if run.status is not RunStatus.REPORTED or commit == before:
                why = why or ("Nothing was changed." if run.report else "It gave no report.")
                break
            if not (why := refusal(hunter, bug, folder, commit)):
                break
            bug = ledger.put(bug, f"Refused. {why}")
            ledger.save()
    bug = replace(bug, tried_in_run=hunter.state.run)
    if why:
        note = f"It stays open. {why.splitlines()[0]}"
        if commit == hunter.commit:
            git_line(root, "branch", "--quiet", "-D", branch)
    else:
        note = f"Fixed on {code(branch)}, with a regression test, and verified."
        bug = replace(bug, status=Status.FIXED, fix=Fix(hunter.commit, commit, branch))
    ledger.put(bug, note)
    ledger.learn(f"{bug.fingerprint}: {note}")
    hunter.tell(f"{bug.fingerprint}: {note}")
    ledger.save()


def _branch(hunter: Hunter, bug: Bug) -> str:
    """Never one that holds anybody's work."""
    root, name = hunter.ground.source.repository.root, f"hunt/{hunter.name}/{bug.fingerprint}"
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    tips = ((n, git_line(root, "rev-parse", "--verify", "-q", f"refs/heads/{n}")) for n in names)
    return next(name for name, tip in tips if tip in (None, hunter.commit))


def _brief(hunter: Hunter, bug: Bug, seconds: int) -> str:
    ledger = hunter.ledger
    ledger.save()
    parts = (
        _TASK.format(minutes=max(1, round(seconds / 60))),
        tickets.how_it_runs(hunter.hunt, bug),
        f"The reduced input is {ledger.folder / bug.repro}\n"
        f"The original input is {ledger.folder / bug.original}",
        (ledger.folder / bug.ticket).read_text(errors="replace"),
    )
    return "\n\n".join(parts)


def _commit(folder: Path, branch: str, bug: Bug) -> str:
    """Whatever the agent left, on top of any commits that it made."""
    head, tree = git(folder, "rev-parse", "HEAD").decode().strip(), snapshot(folder)
    if tree != tree_of(folder, head):
        message = f"Fix hunted bug {bug.fingerprint}\n\n{bug.failure.title.replace('\0', '')}"
        head = commit_tree(folder, tree, message, head)
    git(folder, "symbolic-ref", "HEAD", f"refs/heads/{branch}")
    git(folder, "reset", "--quiet", head)
    return head
