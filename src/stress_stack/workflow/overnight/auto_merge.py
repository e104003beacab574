"""Merging a finished run's pull request, if the spec on the remote's base branch allows it."""

from dataclasses import replace
from pathlib import Path
from time import monotonic, sleep

from stress_stack.agents.checkout import spec_path
from stress_stack.domain.prose import counted, listed
from stress_stack.spec.loader import LOCAL_NAMES, SPEC_NAMES, LoadedSpec
from stress_stack.spec.work_chain import chain_of, playbook_names
from stress_stack.spec.workflow_keys import WorkKeys
from stress_stack.store.git import git
from stress_stack.store.worktrees import tree_of
from stress_stack.workflow.base_branch import BaseBranch, find_base
from stress_stack.workflow.caller import Say
from stress_stack.workflow.merge_gate.protected_paths import covers
from stress_stack.workflow.merge_gate.rules import base_spec
from stress_stack.workflow.pull_requests.actions import merge_pull
from stress_stack.workflow.pull_requests.status import pull_state
from stress_stack.workflow.work.branch import BranchChange
from stress_stack.workflow.work.run_spec import load_run_spec
from stress_stack.workflow.work.runs import WorkRun, WorkRunStore

_PAUSE = 10


def fetch_base(root: Path, ref: str) -> bool:
    """Fetches a remote's branch. False for a branch that is only here."""
    if not ref.startswith("refs/remotes/"):
        return False
    remote, _, branch = ref.removeprefix("refs/remotes/").partition("/")
    git(root, "fetch", "--quiet", "--no-tags", "--", remote, f"+refs/heads/{branch}:{ref}")
    return True


def merge_if_allowed(loaded: LoadedSpec, root: Path, run: WorkRun, say: Say) -> str:
    """Returns why the run was not merged, or "" if it was. The run's worktree may be gone."""
    store, number, remote = WorkRunStore.of(root), run.pull_number, loaded.spec.work.remote
    if not fetch_base(root, ref := find_base(root, run.base).ref):
        return "its base is no remote's branch"
    base = find_base(root, run.base)
    policy = base_spec(loaded, root, base).spec.work
    if policy.overnight.merge == "never":
        return f"{base.name} allows no merge"
    deadline = monotonic() + policy.overnight.wait_for_checks
    state = pull_state(loaded, root, number, remote=remote)
    # It may be merged already, if we were killed between the merge and our record of it.
    while state.state != "merged":
        if objection := _objection(loaded, root, run, base, policy):
            return objection
        lacking = policy.overnight.min_checks - len(state.checks)
        pending = [*state.pending, *[f"it awaits {counted(lacking, 'check')}"] * (lacking > 0)]
        left = deadline - monotonic()
        if state.blockers or (pending and left <= 0):
            return "; ".join([*state.blockers, *pending])
        if not pending:
            method = policy.overnight.merge
            merge_pull(loaded, root, number, head=run.pushed, method=method, remote=remote)
            break
        say(f"waiting: {'; '.join(pending)}")
        sleep(min(_PAUSE, left))
        state = pull_state(loaded, root, number, remote=remote)
        fetch_base(root, ref)
        base = find_base(root, run.base)
    with store.lock(run.id):
        store.save(replace(store.load(run.id), merged=True))
    return ""


def _objection(
    loaded: LoadedSpec, root: Path, run: WorkRun, base: BaseBranch, policy: WorkKeys
) -> str:
    rules = policy.overnight
    change = BranchChange(
        root, replace(base, fork=base.commit), tree_of(root, run.pushed or run.anchor)
    )
    if run.playbook not in (rules.merge_playbooks or playbook_names(policy)):
        return f"{base.name} does not merge the playbook {run.playbook}"
    if run.gated != change.judged:
        return f"{base.name} has moved since the change was judged"
    for path in change.paths:
        if path == spec_path(loaded) or Path(path).name in (*SPEC_NAMES, *LOCAL_NAMES):
            return f"it edits {path}"
    if outside := [p for p in change.paths if not any(covers(g, p) for g in rules.merge_paths)]:
        return f"merge_paths does not list {listed(outside)}"
    if not as_strict(
        load_run_spec(WorkRunStore.of(root).folder / run.id, vouched=False).spec.work, policy, run
    ):
        return f"it ran under other rules than {base.name}'s"
    return ""


def as_strict(own: WorkKeys, policy: WorkKeys, run: WorkRun) -> bool:
    """Whether the run's rules were at least as strict as the base's.

    A personal layer can ease them, and the base did not agree to merge such a run.
    """
    taken, asked = (chain_of(work, run.playbook) for work in (own, policy))
    for_a_person = set(asked.stops) - set(policy.overnight.approve)
    return (
        (taken.method, own.confirm_role) == (asked.method, policy.confirm_role)
        and set(asked.steps) <= set(taken.steps)
        and for_a_person <= set(taken.stops) - set(run.yes)
        and own.min_score >= policy.min_score
        and own.min_gain >= policy.min_gain
    )
