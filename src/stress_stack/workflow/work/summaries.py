"""A run's requirements, plan and reviews as text, for agents and people alike."""

from stress_stack.workflow.work.answers import Finding, Recon, WorkPlan
from stress_stack.workflow.work.runs import Proof, WorkReview, WorkRun, WorkState


def requirements_text(recon: Recon) -> str:
    return "\n".join(f"- {item.id}: {item.text}" for item in recon.requirements)


def findings_text(recon: Recon) -> str:
    return "\n\n".join(filter(None, (recon.cause and f"Cause: {recon.cause}", recon.findings)))


def plan_text(plan: WorkPlan) -> str:
    lines = []
    for number, title in enumerate(plan.phases or ("",), 1):
        lines += [f"\nPhase {number}: {title}\n"] if title else []
        for step in (step for step in plan.steps if step.phase == number):
            files = f" In {', '.join(step.files)}." if step.files else ""
            lines.append(f"- Do ({', '.join(step.covers)}): {step.do.rstrip('.')}.{files}")
        for check in (check for check in plan.checks if check.phase == number):
            way = f"`{check.command}`" if check.command else f"by reading: {check.how}"
            lines.append(f"- Check ({', '.join(check.covers)}): {way}")
    return "\n".join(lines).strip()


def proof_text(proof: Proof) -> str:
    if proof.is_mended:
        return f"`{proof.probe.command}` was mended after the change, so did not run before it."
    figures = (("before", proof.before), ("after", proof.after))
    measured = ", ".join(f"{figure:g} {when}" for when, figure in figures if figure is not None)
    return f"`{proof.probe.command}`" + (f" gave {measured}." if measured else "")


def finding_text(finding: Finding) -> str:
    place = ":".join(str(part) for part in (finding.file, finding.line) if part)
    rule = f' It breaks {finding.rule.file}: "{finding.rule.quote}"' if finding.rule else ""
    return f"{place}{': ' if place else ''}{finding.problem}{rule}"


def review_text(review: WorkReview) -> str:
    lines = [f"Score {review.score:g}/10; it takes {review.min_score:g}. {review.summary}".strip()]
    reasons = {ruling.id: ruling.reason for ruling in review.rulings if ruling.reason}
    for name, finding in review.important.items():
        status = "confirmed" if name in review.blocking else "refuted"
        why = f" ({reasons[name]})" if name in reasons else ""
        lines.append(f"- Important, {status}: {finding_text(finding)}{why}")
    lines += [f"- Nit: {finding_text(f)}" for f in review.findings if f.severity == "Nit"]
    return "\n".join([*lines, *(f"- Warning: {warning}" for warning in review.warnings)])


def next_command(run: WorkRun) -> str | None:
    verbs = {WorkState.APPROVAL: "approve {}", WorkState.CALLER: "submit {} --report FILE"}
    verb = verbs.get(run.state, "resume {}").format(run.id)
    return f"stress-stack work {verb}" if run.is_open else None
