"""The loop that takes a run from step to step, with retries and stops, until it ends or waits."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from stress_stack.agents.json_answers import AnswerRefusedError
from stress_stack.domain.errors import StressStackError
from stress_stack.domain.prose import counted
from stress_stack.spec.work_chain import JUDGES, ChainStep
from stress_stack.store.records import now
from stress_stack.workflow.work import pr_step, proofs, review_step, steps
from stress_stack.workflow.work.branch import require_branch, tip_of
from stress_stack.workflow.work.rejection import enforce_rejection
from stress_stack.workflow.work.runs import StepEvent, WorkState
from stress_stack.workflow.work.session import HaltError, StepResult, WorkSession

_ACTIONS: Mapping[str, Callable[[WorkSession, ChainStep], StepResult]] = {
    "recon": steps.recon,
    "plan": steps.plan,
    "prepare": proofs.prepare,
    "implement": steps.implement,
    "gate": steps.gate,
    "review": review_step.review,
    "pr": pr_step.pr,
    "role": steps.role,
    "command": steps.command,
}


def advance(session: WorkSession) -> None:
    """Each turn ends in one write, so after a kill at most one step is done again."""
    while session.run.state is WorkState.RUNNING:
        require_branch(session.run)
        turn(session, _move_on if session.run.is_past else attempt)


def turn(session: WorkSession, move: Callable[[WorkSession, ChainStep], object]) -> None:
    step = session.chain.named(session.run.step)
    if (tip := tip_of(session.root, session.run.branch)) != session.run.tip:
        session.set(tip=tip, kept=tip)
    try:
        move(session, step)
    except HaltError as halt:
        session.set(state=halt.state, message=session.clean(halt.message))
    # A commit that appears while a step only reads is the user's, as the next turn will find.
    if move is not attempt or step.kind not in ("recon", "plan", *JUDGES):
        session.set(tip=tip_of(session.root, session.run.branch))
    session.save()


def attempt(session: WorkSession, step: ChainStep) -> None:
    run = session.run
    events = [
        replace(e, outcome="interrupted") if e.outcome == "running" else e for e in run.events
    ]
    session.set(
        events=(*events, StepEvent(step.name, "running", now(), phase=run.phase)), message=""
    )
    session.save()
    session.caller.say(f"{step.name}{f', phase {run.phase}' if run.phases else ''}")
    began = time.monotonic()

    def end(outcome: str, summary: str) -> None:
        took, summary = round(time.monotonic() - began, 3), session.clean(summary)
        session.amend_event(outcome=outcome, summary=summary, seconds=took)
        if outcome in ("passed", "failed", "refused"):
            session.caller.say(f"{step.name} {outcome}: {summary}")

    try:
        outcome = enforce_rejection(session, step, _ACTIONS[step.kind](session, step))
    except AnswerRefusedError as refusal:
        end("refused", str(refusal).partition("\n")[0])
        session.set(refusal=str(refusal))
        _count(session, step, f"{step.name}.answer", str(refusal))
    except HaltError as halt:
        end(
            "error" if halt.state is WorkState.BLOCKED else "waiting",
            halt.message.partition("\n")[0],
        )
        raise
    except (StressStackError, OSError) as error:
        # A submitted report is kept, so that it can be used once the error is mended.
        session.set(handoff=run.handoff, message=session.clean(str(error)))
        end("error", str(error).partition("\n")[0])
        session.save()
        raise
    else:
        end("passed" if outcome.passed else "failed", outcome.summary)
        _conclude(session, step, outcome)


def go_to(session: WorkSession, name: str) -> None:
    session.set(step=name, is_past=False, refusal="", stop=None)


def _conclude(session: WorkSession, step: ChainStep, outcome: StepResult) -> None:
    run = session.run
    if not outcome.passed:
        go_to(session, outcome.to or step.on_fail)
        feedback = outcome.feedback and f"The step {step.name} failed.\n\n{outcome.feedback}"
        session.set(feedback=session.clean(feedback))
        _count(session, step, step.name, outcome.feedback or outcome.summary)
        return
    failures = {name: n for name, n in run.failures.items() if name != f"{step.name}.answer"}
    session.set(is_past=True, refusal="", failures=failures)
    if step.kind not in JUDGES:
        session.set(approvals={n: on for n, on in run.approvals.items() if n != step.name})
    # Feedback is kept until the implementer has seen it, even if the chain fell back further.
    if step.kind in ("implement", *JUDGES):
        session.set(feedback="")


def _count(session: WorkSession, step: ChainStep, name: str, why: str) -> None:
    times = session.run.failures.get(name, 0) + 1
    session.set(failures={**session.run.failures, name: times})
    if times > step.retries:
        raise HaltError(WorkState.BLOCKED, f"{step.name} failed {counted(times, 'time')}.\n{why}")


def _move_on(session: WorkSession, step: ChainStep) -> None:
    run, chain = session.run, session.chain
    seen = run.reviews[step.name].subject if step.kind == "review" else ""
    session.require_approval(step.name, (run.gated or "") if step.kind == "gate" else seen)
    rest = chain.steps[chain.names.index(step.name) + 1 :]
    writers = chain.of_kind("implement")
    has_next_phase = bool(writers) and run.phase < len(run.phases)
    if rest and not (rest[0].kind == "pr" and has_next_phase):
        go_to(session, rest[0].name)
        return
    if writers and step.kind != "pr":
        head = pr_step.commit_judged(session)
        if isinstance(head, StepResult):
            _conclude(session, step, head)
            return
        session.set(anchor=head, rejection=None)
    if has_next_phase:
        session.set(phase=run.phase + 1, failures={})
        go_to(session, writers[0].name)
    else:
        message = run.pull_url or f"The work is on {run.branch}."
        session.set(state=WorkState.DONE, message=message, rejection=None)
