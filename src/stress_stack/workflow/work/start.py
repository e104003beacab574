"""`work start`: checking a request, and creating its run, its branch and its checkout."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from stress_stack.agents.checkout import checkout_for
from stress_stack.agents.harnesses.lookup import redactor_for
from stress_stack.domain.errors import InputError, StressStackError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.domain.text import decode
from stress_stack.spec.loader import LoadedSpec, checkout_root
from stress_stack.spec.work_chain import Chain, chain_of
from stress_stack.spec.workflow_keys import WorkKeys
from stress_stack.store.atomic import remove
from stress_stack.store.git import GitError, git, git_line
from stress_stack.store.records import now
from stress_stack.store.store import claim_workspace
from stress_stack.workflow.base_branch import BaseBranch, NoBaseError, find_base, remote_base
from stress_stack.workflow.caller import Say, require_person
from stress_stack.workflow.merge_gate.rules import (
    VERIFY,
    base_spec,
    lacks_verify,
    require_rules,
    require_trusted,
    require_work_trusted,
    verify_hint,
)
from stress_stack.workflow.pull_requests.github import locate_repository
from stress_stack.workflow.work.answers import as_requested
from stress_stack.workflow.work.branch import (
    existing_tip,
    prepare_checkout,
    require_free,
    tip_of,
    undo_checkout,
)
from stress_stack.workflow.work.run_spec import governing_spec, save_run_spec
from stress_stack.workflow.work.runs import WorkRun, WorkRunStore

MOST_REQUEST = 64 * 1024
_MOST_SLUG = 40


@dataclass(frozen=True)
class WorkRequest:
    text: str
    playbook: str | None = None
    name: str | None = None
    base: str | None = None
    branch: str | None = None
    """The run's branch. If it exists, its commits are judged as part of the change."""
    worktree: bool = False
    yes: tuple[str, ...] = ()


def start_run(loaded: LoadedSpec, request: WorkRequest, say: Say) -> WorkRun:
    """Creates a run. It first checks what would otherwise fail after agents had been paid for."""
    text = redactor_for(loaded.spec).text(request.text.strip())
    if not 0 < len(text) <= MOST_REQUEST:
        raise InputError(f"A request has from 1 to {MOST_REQUEST:,} characters.", "Say what to do.")
    if request.yes:
        require_person()
    checkout = checkout_for(loaded)
    root, store = checkout.root, WorkRunStore.of(checkout.root)
    base = base_named(root, request.base)
    loaded, chain = governing_chain(loaded, root, base, request.playbook, say)
    require_ready(loaded, root, base, chain)
    if chain.of_kind("pr"):
        try:
            locate_repository(loaded, root, loaded.spec.work.remote)
        except StressStackError as error:  # there is time to mend it while the run goes on
            say(f"Warning: the pr step can't run yet. {error}")
    prefix = loaded.spec.work.branch_prefix
    name = request.name or _free_name(store, root, prefix, run_name_for(text))
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}", name):
        raise InputError(f"{quote(name)} can't name a run.", "Use letters, digits, - and _.")
    branch = request.branch or prefix + name
    if (
        branch in (base.name, "HEAD")
        or git_line(root, "check-ref-format", "--branch", branch) != branch
    ):
        raise InputError(f"{quote(branch)} can't be a run's branch.", "Name another with --branch.")
    tip = existing_tip(root, loaded.spec.work.remote, branch)
    with store.lock(name):
        if name in store.ids():
            raise InputError(f"There is a run {name} already.", "Resume it, or pass --name.")
        if tip and not request.branch:
            raise InputError(f"{branch} exists.", f"To work on it, pass --branch {branch}.")
        folder = root
        if request.worktree or loaded.spec.work.worktree:
            claim_workspace(checkout.workspace)
            if (folder := checkout.workspace / "worktrees" / name).exists():
                raise InputError(f"{folder} exists.", "Give the run another --name.")
        else:
            require_free(store, root, base, branch, say)
        run = WorkRun(
            name,
            text,
            chain.playbook,
            base.label,
            branch,
            str(folder),
            tip or base.commit,
            chain.steps[0].name,
            now(),
            as_requested(text),
            yes=_stops(chain, request.yes),
        )
        save_run_spec(loaded, store.folder / name)
        store.save(run)
        return _prepare_branch(run, store, root, say)


def base_named(root: Path, name: str | None) -> BaseBranch:
    return remote_base(root, "origin", name)


def governing_chain(
    loaded: LoadedSpec, root: Path, base: BaseBranch, playbook: str | None, say: Say
) -> tuple[LoadedSpec, Chain]:
    rules = governing_spec(loaded, root, base)
    if rules.spec.work != loaded.spec.work:
        say(f"`work` is taken from {base.name}'s spec, from which this branch's differs.")
    return rules, chain_of(rules.spec.work, playbook)


def preview_chain(loaded: LoadedSpec, playbook: str | None, say: Say) -> tuple[WorkKeys, Chain]:
    """The chain that a run would follow if it started now. Outside a repository, the spec's own."""
    if root := checkout_root(loaded.folder):
        with suppress(NoBaseError):
            loaded, _ = governing_chain(loaded, root, find_base(root), playbook, say)
    return loaded.spec.work, chain_of(loaded.spec.work, playbook)


def require_ready(loaded: LoadedSpec, root: Path, base: BaseBranch, chain: Chain) -> None:
    require_work_trusted(loaded, "work")
    if chain.of_kind("gate"):
        rules = base_spec(loaded, root, base)
        require_rules(rules, base)
        if lacks_verify(rules):
            cause = f"The spec on {base.label} sets no {VERIFY}, so nothing would test the change."
            raise InputError(cause, verify_hint(base))
        require_trusted(loaded, rules, root, base)
    if chain.of_kind("implement") and not git_line(root, "var", "GIT_COMMITTER_IDENT"):
        raise GitError("git does not know who commits.", "Set user.name and user.email.")
    remote = loaded.spec.work.remote
    if chain.of_kind("pr") and not git_line(root, "config", "--get", f"remote.{remote}.url"):
        hint = "Add it, or set work.steps.pr.enabled to false."
        raise InputError(f"The repository has no remote {quote(remote)} to push to.", hint)
    if chain.of_kind("pr") and not base.ref.startswith(("refs/heads/", "refs/remotes/")):
        cause = f"A pull request needs a branch for its base, and {quote(base.ref)} is none."
        raise InputError(cause, "Name one with --base.")


def run_name_for(text: str) -> str:
    """Queues find their earlier runs by this name, so the rule must not change."""
    first = unicodedata.normalize("NFKD", text.strip().partition("\n")[0])
    bare = "".join(letter for letter in first if not unicodedata.combining(letter))
    words = "-".join(re.findall(r"[a-z0-9]+", bare.lower()))
    return (words if len(words) <= _MOST_SLUG else words[:_MOST_SLUG].rsplit("-", 1)[0]) or "run"


def _prepare_branch(run: WorkRun, store: WorkRunStore, root: Path, say: Say) -> WorkRun:
    """If this fails, the run is removed, so that it does not block the next one."""
    has_branch = bool(tip_of(root, run.branch))
    try:
        prepare_checkout(run, root, say)
    except StressStackError as error:
        undo_checkout(run, root, with_branch=not has_branch)
        remove(store.folder / run.id)
        hint = error.cure or "Mend that, or name another branch with --branch."
        raise InputError(f"The run was not started: {error.cause}", hint) from None
    store.save(run := replace(run, tip=run.anchor))
    return run


def _free_name(store: WorkRunStore, root: Path, prefix: str, wanted: str) -> str:
    refs, runs = decode(git(root, "for-each-ref", "--format=%(refname)")), store.ids()
    names = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in names if name not in runs and f"/{prefix}{name}\n" not in refs)


def _stops(chain: Chain, given: Iterable[str]) -> tuple[str, ...]:
    names = [name.strip() for each in given for name in each.split(",")]
    known = (*chain.names, *chain.stops, "all")
    for name in names:
        if name not in known or name == "pr":
            raise InputError(
                f"There is no stop {quote(name)}.", did_you_mean(name, (*chain.stops, "all"))
            )
    return tuple(stop for stop in chain.stops if stop in names or "all" in names)
