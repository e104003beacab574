"""From a request to a stored run, with a branch and a place to work."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from stress_stack.agents.harnesses.catalogue import redactor_for
from stress_stack.domain.errors import InputError, StressStackError
from stress_stack.spec.loading import LoadedSpec
from stress_stack.spec.nearest import checkout_root
from stress_stack.spec.problems import quote, suggest
from stress_stack.spec.work_chain import Chain, chain_of
from stress_stack.spec.work_keys import Work
from stress_stack.store.atomic import remove
from stress_stack.store.git import GitError, git, git_line
from stress_stack.store.store import claim_workspace
from stress_stack.workflow.deciding import require_person
from stress_stack.workflow.gate.rules import (
    VERIFY,
    base_spec,
    lacks_verify,
    require_rules,
    require_trusted,
    require_work_trusted,
    verify_cure,
)
from stress_stack.workflow.progress import Say
from stress_stack.workflow.pull.hub import locate
from stress_stack.workflow.trees import (
    Base,
    NoBaseError,
    checkout_for,
    find_base,
    remote_base,
)
from stress_stack.workflow.work.ledger import Ledger
from stress_stack.workflow.work.places import (
    existing_tip,
    make_place,
    require_free,
    tip_of,
    unmake_place,
)
from stress_stack.workflow.work.rules import freeze, governing
from stress_stack.workflow.work.state import Run, now
from stress_stack.workflow.work.tracing import as_requested

MOST_REQUEST = 64 * 1024
_MOST_SLUG = 40


@dataclass(frozen=True)
class Request:
    text: str
    playbook: str | None = None
    name: str | None = None
    base: str | None = None
    branch: str | None = None
    """It may exist already, and then its changes are part of the run's."""
    worktree: bool = False
    yes: tuple[str, ...] = ()


def begin(loaded: LoadedSpec, request: Request, say: Say) -> Run:
    """Refuses here what would otherwise fail after agents were paid."""
    text = redactor_for(loaded.spec).text(request.text.strip())
    if not 0 < len(text) <= MOST_REQUEST:
        raise InputError(f"A request has from 1 to {MOST_REQUEST:,} characters.", "Say what to do.")
    if request.yes:
        require_person()
    checkout = checkout_for(loaded)
    root, ledger = checkout.root, Ledger.of(checkout.root)
    base = base_named(root, request.base)
    loaded, chain = ruling(loaded, root, base, request.playbook, say)
    require_ready(loaded, root, base, chain)
    if chain.of_kind("pr"):
        try:
            locate(loaded, root, loaded.spec.work.remote)
        except StressStackError as error:  # there is time to mend it while the run goes on
            say(f"Warning: the pr step can't run yet. {error}")
    prefix = loaded.spec.work.branch_prefix
    name = request.name or _free_name(ledger, root, prefix, slug(text))
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}", name):
        raise InputError(f"{quote(name)} can't name a run.", "Use letters, digits, - and _.")
    branch = request.branch or prefix + name
    if (
        branch in (base.name, "HEAD")
        or git_line(root, "check-ref-format", "--branch", branch) != branch
    ):
        raise InputError(f"{quote(branch)} can't be a run's branch.", "Name another with --branch.")
    tip = existing_tip(root, loaded.spec.work.remote, branch)
    with ledger.holding(name):
        if name in ledger.ids():
            raise InputError(f"There is a run {name} already.", "Resume it, or pass --name.")
        if tip and not request.branch:
            raise InputError(f"{branch} exists.", f"To work on it, pass --branch {branch}.")
        folder = root
        if request.worktree or loaded.spec.work.worktree:
            claim_workspace(checkout.workspace)
            if (folder := checkout.workspace / "worktrees" / name).exists():
                raise InputError(f"{folder} exists.", "Give the run another --name.")
        else:
            require_free(ledger, root, base, branch, say)
        run = Run(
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
        freeze(loaded, ledger.folder / name)
        ledger.save(run)
        return _placed(run, ledger, root, say)


def _placed(run: Run, ledger: Ledger, root: Path, say: Say) -> Run:
    """A run that can't get its place is not left behind, open, to block the next."""
    has_branch = bool(tip_of(root, run.branch))
    try:
        make_place(run, root, say)
    except StressStackError as error:
        unmake_place(run, root, with_branch=not has_branch)
        remove(ledger.folder / run.id)
        cure = error.cure or "Mend that, or name another branch with --branch."
        raise InputError(f"The run was not started: {error.cause}", cure) from None
    ledger.save(run := replace(run, tip=run.anchor))
    return run


def base_named(root: Path, name: str | None) -> Base:
    return remote_base(root, "origin", name)


def ruling(
    loaded: LoadedSpec, root: Path, base: Base, playbook: str | None, say: Say
) -> tuple[LoadedSpec, Chain]:
    rules = governing(loaded, root, base)
    if rules.spec.work != loaded.spec.work:
        say(f"`work` is taken from {base.name}'s spec, from which this branch's differs.")
    return rules, chain_of(rules.spec.work, playbook)


def prospect(loaded: LoadedSpec, playbook: str | None, say: Say) -> tuple[Work, Chain]:
    """What a run started now would follow. Outside a repository, the spec as it is."""
    if root := checkout_root(loaded.folder):
        with suppress(NoBaseError):
            loaded, _ = ruling(loaded, root, find_base(root), playbook, say)
    return loaded.spec.work, chain_of(loaded.spec.work, playbook)


def require_ready(loaded: LoadedSpec, root: Path, base: Base, chain: Chain) -> None:
    require_work_trusted(loaded, "work")
    if chain.of_kind("gate"):
        rules = base_spec(loaded, root, base)
        require_rules(rules, base)
        if lacks_verify(rules):
            cause = f"The spec on {base.label} sets no {VERIFY}, so nothing would test the change."
            raise InputError(cause, verify_cure(base))
        require_trusted(loaded, rules, root, base)
    if chain.of_kind("implement") and not git_line(root, "var", "GIT_COMMITTER_IDENT"):
        raise GitError("git does not know who commits.", "Set user.name and user.email.")
    remote = loaded.spec.work.remote
    if chain.of_kind("pr") and not git_line(root, "config", "--get", f"remote.{remote}.url"):
        cure = "Add it, or set work.steps.pr.enabled to false."
        raise InputError(f"The repository has no remote {quote(remote)} to push to.", cure)
    if chain.of_kind("pr") and not base.ref.startswith(("refs/heads/", "refs/remotes/")):
        cause = f"A pull request needs a branch for its base, and {quote(base.ref)} is none."
        raise InputError(cause, "Name one with --base.")


def slug(text: str) -> str:
    first = unicodedata.normalize("NFKD", text.strip().partition("\n")[0])
    bare = "".join(letter for letter in first if not unicodedata.combining(letter))
    words = "-".join(re.findall(r"[a-z0-9]+", bare.lower()))
    return (words if len(words) <= _MOST_SLUG else words[:_MOST_SLUG].rsplit("-", 1)[0]) or "run"


def _free_name(ledger: Ledger, root: Path, prefix: str, wanted: str) -> str:
    refs, runs = (
        git(root, "for-each-ref", "--format=%(refname)").decode(errors="replace"),
        ledger.ids(),
    )
    names = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in names if name not in runs and f"/{prefix}{name}\n" not in refs)


def _stops(chain: Chain, given: Iterable[str]) -> tuple[str, ...]:
    names = [name.strip() for each in given for name in each.split(",")]
    known = (*chain.names, *chain.stops, "all")
    for name in names:
        if name not in known or name == "pr":
            raise InputError(
                f"There is no stop {quote(name)}.", suggest(name, (*chain.stops, "all"))
            )
    return tuple(stop for stop in chain.stops if stop in names or "all" in names)
