"""The review step: asking for a score and findings, and having the findings confirmed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from stress_stack.agents.checkout import RULES_FILE
from stress_stack.agents.json_answers import AnswerRefusedError, read_answer
from stress_stack.agents.lessons import LessonProposal
from stress_stack.domain.errors import InputError, StressStackError
from stress_stack.domain.prose import counted, listed
from stress_stack.spec.work_chain import ChainStep
from stress_stack.workflow.lessons.store import LessonStore
from stress_stack.workflow.pull_requests.description import fenced
from stress_stack.workflow.work.answers import Finding, ReviewAnswer, Rulings
from stress_stack.workflow.work.branch import BranchChange
from stress_stack.workflow.work.briefs import brief
from stress_stack.workflow.work.run_spec import reviewer_files
from stress_stack.workflow.work.runs import WorkReview
from stress_stack.workflow.work.session import StepResult, WorkSession, ask
from stress_stack.workflow.work.summaries import finding_text, review_text

_MOST_DIFF = 2**20


def review(session: WorkSession, step: ChainStep) -> StepResult:
    """A diff is never reviewed twice, so that asking again can't turn a failure into a pass."""
    change = session.change()
    if own := sorted(reviewer_files(session.loaded, session.chain) & set(change.paths)):
        fault = f"The change edits {listed(own)}, which an agent's or a reviewer's command names."
        return StepResult(False, fault, f"{fault} Put it back.")
    seen = session.run.reviews.get(step.name)
    if not seen or seen.subject != change.subject:
        seen = _request_review(session, step, change, seen)
        session.set(reviews={**session.run.reviews, step.name: seen}, refusal="")
        session.save()
    if seen.important and not seen.rulings:
        seen = _confirm_findings(session, step, change, seen)
        session.set(reviews={**session.run.reviews, step.name: seen})
        for finding in seen.blocking.values():
            propose_lesson(session, finding.problem, finding.file)
    blocking = counted(len(seen.blocking), "confirmed Important finding")
    return StepResult(seen.passed, f"{seen.score:g}/10, {blocking}", review_text(seen))


def outdated_checks(session: WorkSession, change: BranchChange) -> Iterator[str]:
    """The names of the gate and review steps that have not passed exactly this change."""
    run = session.run
    if session.chain.of_kind("gate") and run.gated != change.judged:
        yield "gate"
    for step in session.chain.of_kind("review"):
        seen = run.reviews.get(step.name)
        if not (seen and seen.passed and seen.subject == change.subject):
            yield step.name


def propose_lesson(session: WorkSession, text: str, file: str | None = None) -> None:
    """Adds a pending lesson.

    A failure is ignored, since a lesson is not worth stopping a run for.
    """
    name = session.run.id
    pins = (file,) if file and (session.root / file).is_file() else ()
    with suppress(StressStackError, OSError):
        proposal = LessonProposal(text, paths=pins, evidence=f"work {name}", occasion=name)
        LessonStore.of(session.loaded, session.root).add(proposal)


def _request_review(
    session: WorkSession, step: ChainStep, change: BranchChange, last: WorkReview | None
) -> WorkReview:
    earlier = "\n".join(f"- {finding_text(f)}" for f in last.blocking.values()) if last else ""
    text = brief(session, step, ("Found in an earlier version", earlier), *_review_material(change))
    reply = ask(session, step, text, change.paths, change.subject)
    session.write(f"{step.name}-report.md", "\n\n".join(reply.reports))
    opinions = [read_answer(ReviewAnswer, "score", report) for report in reply.reports]
    found = dict.fromkeys(finding for opinion in opinions for finding in opinion.findings)
    invented = [finding for finding in found if not _is_cited_truly(change, finding)]
    warnings = [
        f"A finding quotes {f.rule.file}, which does not say that." for f in invented if f.rule
    ]
    return WorkReview(
        change.subject,
        min(opinion.score for opinion in opinions),
        session.loaded.spec.work.min_score,
        " ".join(opinion.summary for opinion in opinions).strip(),
        tuple(replace(f, rule=None) if f in invented else f for f in found),
        warnings=(*reply.warnings, *warnings),
    )


def _confirm_findings(
    session: WorkSession, step: ChainStep, change: BranchChange, seen: WorkReview
) -> WorkReview:
    """Asks for each Important finding to be refuted.

    On a panel, one member's confirmation is enough.
    """
    second = replace(step, name=f"{step.name}.confirm")
    if role := session.loaded.spec.work.confirm_role:
        second = replace(second, role=role, command=None)
    claims = "\n".join(f"- {name}: {finding_text(f)}" for name, f in seen.important.items())
    text = brief(session, step, *_review_material(change), ("Findings", claims), task="confirm")
    reply = ask(session, second, text, change.paths, change.subject)
    session.write(f"{second.name}-report.md", "\n\n".join(reply.reports))
    given = [r for report in reply.reports for r in read_answer(Rulings, "rulings", report).rulings]
    rulings = {ruling.id: ruling for ruling in sorted(given, key=lambda ruling: ruling.confirmed)}
    if missing := [name for name in seen.important if name not in rulings]:
        raise AnswerRefusedError(f"There is no ruling on {', '.join(missing)}.")
    return replace(seen, rulings=tuple(rulings[name] for name in seen.important))


def _review_material(change: BranchChange) -> Iterator[tuple[str, str]]:
    if len(diff := change.diff()) > _MOST_DIFF:
        raise InputError(
            f"The diff has {len(diff):,} characters, and a review takes {_MOST_DIFF:,}.",
            "Split the change, or git-ignore what is generated.",
        )
    for path in change.paths:
        if path.rpartition("/")[2] == RULES_FILE and (
            text := change.text(path, change.base.commit)
        ):
            yield f"{path} as on {change.base.name}, which is the rule here", fenced(text)
    yield f"The diff against {change.base.name}", fenced(diff, "diff")


def _is_cited_truly(change: BranchChange, finding: Finding) -> bool:
    if not (rule := finding.rule):
        return True

    def bare(text: str) -> str:
        return "".join(filter(str.isalnum, text.casefold()))

    path = rule.file.removeprefix("./").partition(":")[0]
    written = "" if ".." in path.split("/") else change.text(path, change.base.commit)
    return bool(bare(rule.quote)) and bare(rule.quote) in bare(written)
