"""Enforcing `work reject`: what a person sent back may not pass unchanged."""

import hashlib
from dataclasses import replace

from stress_stack.agents.dispatch.routing import role_named
from stress_stack.agents.json_answers import AnswerRefusedError
from stress_stack.spec.work_chain import JUDGES, ChainStep
from stress_stack.store.values import encode
from stress_stack.store.worktrees import snapshot
from stress_stack.workflow.work.runs import Rejection, WorkRun
from stress_stack.workflow.work.session import StepResult, WorkSession

UNCHANGED = "Nothing was changed since a person sent this back. Do what they said."


def rejection_of(session: WorkSession, target: str) -> Rejection | None:
    """None if `target` only judges or runs a command, since then no edit is asked for."""
    run, chain = session.run, session.chain
    step = chain.named(target)
    if step.kind in (*JUDGES, "pr", "command"):
        return None
    tree = snapshot(session.root)
    ahead = chain.steps[chain.names.index(target) :]
    passed = {event.step for event in run.events if event.outcome == "passed"}
    writers = [each for each in ahead if each.kind == "implement"]
    if step.kind == "role" and _edits_the_change(session, step):
        writers.append(step)
    is_made = any(each.name in passed for each in writers)
    answer = _answer(run, step, tree) if target in passed else None
    return Rejection(target, answer, tree if is_made else None, _commands(run))


def enforce_rejection(session: WorkSession, step: ChainStep, outcome: StepResult) -> StepResult:
    """Returns `outcome`, unless the step has produced the very thing that was rejected."""
    run, rejection = session.run, session.run.rejection
    if not (rejection and outcome.passed) or step.kind in (*JUDGES, "pr", "command"):
        return outcome
    tree = snapshot(session.root)
    if step.kind == "implement" or (step.kind == "role" and _edits_the_change(session, step)):
        if is_rejected(run, tree):
            accept = f"To have it judged as it is: work reject {run.id} --to gate"
            has_gate = session.chain.of_kind("gate")
            raise AnswerRefusedError(
                f"{UNCHANGED}\n(For that person. {accept})" if has_gate else UNCHANGED
            )
    elif step.name == rejection.step and _answer(run, step, tree) == rejection.answer:
        # A measured benchmark can't be redone, so it is the implementer who must answer the
        # rejection.
        if step.kind == "prepare" and run.proof and run.proof.before is not None and rejection.tree:
            return outcome
        if step.name not in session.chain.stops or step.name in run.yes:
            raise AnswerRefusedError(UNCHANGED)
        return replace(outcome, summary=f"{outcome.summary}, the same as was rejected")
    return outcome


def is_rejected(run: WorkRun, tree: str) -> bool:
    """Whether `tree` is the rejected one.

    If a check's command has changed, the fault may have been in the check, so the tree may pass.
    """
    rejection = run.rejection
    return bool(rejection and (rejection.tree, rejection.commands) == (tree, _commands(run)))


def _edits_the_change(session: WorkSession, step: ChainStep) -> bool:
    """Whether this custom step's role may write, and comes after the implementer."""
    chain, name = session.chain, step.role or ""
    before = chain.steps[: chain.names.index(step.name)]
    is_writer = not role_named(session.loaded.spec, name).is_read_only(name)
    return is_writer and any(each.kind == "implement" for each in before)


def _answer(run: WorkRun, step: ChainStep, tree: str) -> str:
    answers = {"recon": run.recon, "plan": run.plan, "prepare": run.proof and run.proof.probe}
    made = (tree, answers.get(step.kind, run.reports.get(step.name)))
    return hashlib.sha256(encode(made)).hexdigest()


def _commands(run: WorkRun) -> tuple[str, ...]:
    checks = [check.command for check in run.plan.checks if check.command] if run.plan else []
    return tuple(sorted({*checks, *([run.proof.probe.command] if run.proof else [])}))
