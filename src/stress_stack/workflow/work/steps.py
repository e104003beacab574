"""The steps recon, plan, implement and gate, and a spec's own role and command steps."""

from dataclasses import replace

from stress_stack.agents.json_answers import AnswerRefusedError, read_answer
from stress_stack.domain.prose import counted, listed
from stress_stack.spec.work_chain import ChainStep
from stress_stack.workflow.merge_gate.checks import run_gate
from stress_stack.workflow.work.answers import Recon, WorkPlan, accepted_plan, accepted_recon
from stress_stack.workflow.work.briefs import brief
from stress_stack.workflow.work.playbooks import METHODS
from stress_stack.workflow.work.proofs import proof_failures, record_before
from stress_stack.workflow.work.rejection import UNCHANGED, is_rejected
from stress_stack.workflow.work.session import AgentReports, StepResult, WorkSession, ask

_MOST_KEPT = 100_000


def recon(session: WorkSession, step: ChainStep) -> StepResult:
    report = _save_reports(session, step, ask(session, step, brief(session, step)))
    needs_cause = METHODS[session.chain.method].needs_cause
    found = read_answer(Recon, "requirements", report)
    found = accepted_recon(found, session.run.request, needs_cause)
    # What was judged against other requirements no longer counts.
    session.set(recon=found, gated=None, reviews={})
    return StepResult(True, counted(len(found.requirements), "requirement"))


def plan(session: WorkSession, step: ChainStep) -> StepResult:
    report = _save_reports(session, step, ask(session, step, brief(session, step)))
    is_phased = METHODS[session.chain.method].is_phased
    made = read_answer(WorkPlan, "steps", report)
    made = accepted_plan(made, session.run.recon.requirements, is_phased)
    session.set(plan=made, phase=1, gated=None, reviews={})
    sizes = {"phase": made.phases, "step": made.steps, "check": made.checks}
    return StepResult(True, ", ".join(counted(len(n), noun) for noun, n in sizes.items() if n))


def implement(session: WorkSession, step: ChainStep) -> StepResult:
    run = session.run
    if not (run.proof or run.pushed or run.handoff or run.phase > 1):
        record_before(session, step)
    steps = run.plan.steps if run.plan else ()
    paths = [path for each in steps if each.phase == run.phase for path in each.files]
    _save_reports(session, step, ask(session, step, brief(session, step), paths))
    change = session.change()
    if not (changed := change.since(run.anchor)) and not change.paths:
        raise AnswerRefusedError("Nothing was changed.")
    if not changed and not (run.pushed or run.phase == 1):
        raise AnswerRefusedError("Nothing was changed in this phase.")
    return StepResult(True, counted(len(changed), "changed file"))


def gate(session: WorkSession, step: ChainStep) -> StepResult:
    run, change = session.run, session.change()
    session.set(gated=None)
    faults = list(proof_failures(session, step, change))
    # A formatter's step may have undone all that the implementer did.
    faults += [UNCHANGED] if is_rejected(run, change.tree) else []
    is_for_pull = bool(session.chain.of_kind("pr")) and run.phase >= len(run.phases)
    say = session.caller.say
    verdict = run_gate(session.loaded, session.root, base=run.base, pr=is_for_pull, say=say)
    if left := replace(change, tree=verdict.tree).since(change.tree):
        faults.append(f"The checks changed {listed(left, 10)}. Keep, undo or git-ignore them.")
    account = "\n\n".join([*faults, verdict.summary])
    session.write("gate.md", account)
    if faults or not verdict.passed:
        firsts = [*faults, *(f"{f.subject}: {f.detail}" for f in verdict.failures)]
        return StepResult(False, listed((text.partition("\n")[0] for text in firsts), 2), account)
    session.set(gated=change.judged)
    return StepResult(True, f"tree {change.tree[:12]}")


def role(session: WorkSession, step: ChainStep) -> StepResult:
    reply = ask(session, step, brief(session, step), session.change().paths)
    return StepResult(True, _save_reports(session, step, reply).strip().partition("\n")[0][:200])


def command(session: WorkSession, step: ChainStep) -> StepResult:
    ran = session.shell(step, step.command or "", brief(session, step))
    _save_reports(session, step, AgentReports((ran.tail,)))
    return StepResult(ran.status == 0, ran.account.partition("\n")[0], ran.account)


def _save_reports(session: WorkSession, step: ChainStep, reply: AgentReports) -> str:
    """Saves a step's reports, and returns them joined.

    So on a panel, the last answer is the one read.
    """
    report = "\n\n".join(reply.reports)
    session.write(f"{step.name}-report.md", report)
    if step.kind in ("role", "command"):
        session.set(reports={**session.run.reports, step.name: report[-_MOST_KEPT:]})
    return report
