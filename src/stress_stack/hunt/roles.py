"""Run one of the spec's roles for a hunt, in a worktree away from the user's checkout."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stress_stack.agents.dispatch.dispatcher import dispatch
from stress_stack.agents.dispatch.plan import plan_dispatch
from stress_stack.agents.dispatch.results import DispatchRun
from stress_stack.agents.dispatch.routing import DispatchOrder
from stress_stack.hunt.session import HuntSession
from stress_stack.spec.trust import UntrustedError, require_trust
from stress_stack.store.worktrees import temporary_worktree
from stress_stack.workflow.preflight import preflight

IMPLEMENT = "implement"
_PREFIX = "stress-stack-hunt-"


def why_unavailable(session: HuntSession, role: str) -> str | None:
    """None if the role can edit files here. Otherwise why not, or "" if it just has no route."""
    repository, loaded = session.environment.source.repository, session.loaded
    if repository.is_bare:
        return "a role needs a checkout" if role in loaded.spec.roles else ""
    plan = plan_dispatch(
        loaded, DispatchOrder(role, direct=True, escalate=False, checkout=repository.root)
    )
    routes = plan.decision.routes
    if not routes:
        return ""
    if plan.decision.read_only or not all(route.harness for route in routes):
        return f"the role {role} can't edit files"
    try:
        require_trust(loaded, *(key for r in routes for key in plan.guarded_keys(loaded, r)))
    except UntrustedError as error:
        return f"{error.cause} {error.cure}".rstrip(".")
    return None


def run_role(
    session: HuntSession, role: str, brief: str, folder: Path, seconds: int
) -> DispatchRun:
    """The agent is started directly, as a hunt is unattended. Escalating would double the time."""
    session.stop_sandboxes()
    order = DispatchOrder(
        role, brief, timeout=seconds, escalate=False, direct=True, checkout=folder
    )
    return dispatch(session.loaded, order, session.say, session.budget)


@contextmanager
def role_worktree(session: HuntSession, branch: str | None) -> Iterator[Path]:
    """A temporary worktree at the hunted commit, on `branch` or detached."""
    root, record = session.environment.source.repository.root, session.folder.path / "worktree"
    with temporary_worktree(
        root, session.commit, prefix=_PREFIX, branch=branch, record=record
    ) as folder:
        preflight(folder, copy=True)
        yield folder
