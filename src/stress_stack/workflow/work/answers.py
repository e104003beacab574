"""The JSON that each step's agent must answer with, and the checks on requirements and plans."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from stress_stack.agents.json_answers import AnswerRefusedError
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import listed

# Text must hold a word, which rules out the "..." of the brief's template. Some harnesses print
# that template back.
_Prose = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"\w")]
_Id = Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)]
_NUMBERED = re.compile(
    r"^[ \t>#*+\u2022-]*(?:\d+[.)] +)?(?:\[[ x]\] +)?"
    r"\**R(\d{1,4})\**[ \t]*[:.)\u2013\u2014-]\**[ \t]*"
    r"(\S.*(?:\n[ \t]+(?![ \t*+\u2022-]*(?:\d+[.)] +)?(?:\[[ x]\] +)?\**R\d)\S.*)*)",
    re.MULTILINE | re.IGNORECASE,
)


def _ids(value: object) -> object:
    return re.findall(r"\w+", value.upper()) if isinstance(value, str) else value


def _score(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return re.sub(r"\s*/\s*10$", "", value) if isinstance(value, str) else value


def _line(value: object) -> object:
    return next(iter(re.findall(r"\d+", value)), None) if isinstance(value, str) else value


_Ids = Annotated[tuple[_Id, ...], BeforeValidator(_ids)]


@dataclass(frozen=True)
class Requirement:
    id: _Id
    text: _Prose


@dataclass(frozen=True)
class Recon:
    requirements: tuple[Requirement, ...]
    title: str = ""
    findings: str = ""
    cause: str | None = None


@dataclass(frozen=True)
class PlanStep:
    do: _Prose
    covers: _Ids = ()
    files: tuple[str, ...] = ()
    phase: int = 1


@dataclass(frozen=True)
class PlanCheck:
    covers: _Ids
    command: str | None = None
    how: str | None = None
    """How the reviewer is to check it, where no command can."""
    phase: int = 1
    temporary: bool = False
    """Whether the check applies only in its own phase."""


@dataclass(frozen=True)
class WorkPlan:
    steps: tuple[PlanStep, ...]
    checks: tuple[PlanCheck, ...] = ()
    phases: tuple[_Prose, ...] = ()


@dataclass(frozen=True)
class ProofCommand:
    """A test or benchmark whose result shows what the change did."""

    command: _Prose
    files: tuple[str, ...] = ()
    higher_is_better: bool = False


@dataclass(frozen=True)
class QuotedRule:
    file: str
    quote: str


@dataclass(frozen=True)
class Finding:
    severity: Annotated[
        Literal["Important", "Nit"], BeforeValidator(lambda v: str(v).strip(" .").title())
    ]
    problem: _Prose
    file: str | None = None
    line: Annotated[int | None, BeforeValidator(_line)] = None
    rule: QuotedRule | None = None


@dataclass(frozen=True)
class ReviewAnswer:
    score: Annotated[float, BeforeValidator(_score), Field(ge=0, le=10)]
    findings: tuple[Finding, ...]
    summary: str = ""


@dataclass(frozen=True)
class Ruling:
    id: _Id
    confirmed: bool
    reason: str = ""


@dataclass(frozen=True)
class Rulings:
    rulings: tuple[Ruling, ...]


def stated_in(request: str) -> tuple[Requirement, ...]:
    """The requirements that the request itself numbers R1, R2 and so on."""
    found = _NUMBERED.findall("\n".join(request.replace("\xa0", " ").splitlines()))
    return tuple(Requirement(f"R{int(number)}", " ".join(text.split())) for number, text in found)


def as_requested(request: str) -> Recon:
    """The requirements and title to use until recon has run, or if there is no recon."""
    first = next(line for line in request.splitlines() if line.strip())
    ids = [requirement.id for requirement in stated_in(request)]
    if twice := [name for name, times in Counter(ids).items() if times > 1]:
        cause = f"The request has more than one {listed(twice)}, and only one would be kept."
        raise InputError(cause, "Give each requirement a number of its own.")
    return Recon(stated_in(request) or (Requirement("R1", request),), subject_line(first))


def subject_line(text: str) -> str:
    words = " ".join(text.lstrip("#*-> \t").split()) or text
    return words if len(words) <= 72 else textwrap.wrap(words, 69)[0] + "..."


def accepted_recon(recon: Recon, request: str, needs_cause: bool) -> Recon:
    """Requirements that the request states are kept word for word, whatever recon made of them."""
    ids = [requirement.id for requirement in recon.requirements]
    stated = {requirement.id: requirement for requirement in stated_in(request)}
    if not (ids or stated):
        raise AnswerRefusedError("It lists no requirement.")
    if len(set(ids)) < len(ids) or not all(re.fullmatch(r"R[1-9]\d{0,3}", name) for name in ids):
        raise AnswerRefusedError("Number the requirements R1, R2 and so on, each once.")
    if needs_cause and not (recon.cause or "").strip():
        raise AnswerRefusedError('It gives no "cause".')
    merged = {requirement.id: requirement for requirement in recon.requirements} | stated
    ordered = tuple(sorted(merged.values(), key=lambda requirement: int(requirement.id[1:])))
    title = subject_line(recon.title.strip()) or as_requested(request).title
    return replace(recon, requirements=ordered, title=title)


def accepted_plan(
    plan: WorkPlan, requirements: tuple[Requirement, ...], is_phased: bool
) -> WorkPlan:
    if not is_phased:
        steps = tuple(replace(step, phase=1) for step in plan.steps)
        plan = WorkPlan(steps, tuple(replace(check, phase=1) for check in plan.checks))
    faults = [*_gaps(plan, [r.id for r in requirements]), *(_phases(plan) if is_phased else ())]
    if faults:
        raise AnswerRefusedError("\n".join(faults))
    return plan


def _gaps(plan: WorkPlan, ids: list[str]) -> Iterator[str]:
    claims = {"step": [s.covers for s in plan.steps], "check": [c.covers for c in plan.checks]}
    for noun, parts in claims.items():
        covered = {name for part in parts for name in part}
        if missing := [name for name in ids if name not in covered]:
            yield f"No {noun} covers {', '.join(missing)}."
        if unknown := sorted(covered - set(ids)):
            yield f"A {noun} covers {', '.join(unknown)}, which is no requirement."
        for number, part in enumerate(parts, 1):
            if not part:
                yield f"The {noun} {number} serves no requirement. Name one, or drop it."
    for number, check in enumerate(plan.checks, 1):
        if not f"{check.command or ''}{check.how or ''}".strip():
            yield f'The check {number} has neither a "command" nor a "how".'


def _phases(plan: WorkPlan) -> Iterator[str]:
    numbers = set(range(1, len(plan.phases) + 1))
    if not plan.phases[1:]:
        yield 'A migration needs at least two "phases".'
    for noun, parts in (("step", plan.steps), ("check", plan.checks)):
        used = {part.phase for part in parts}
        yield from (f"Phase {number} has no {noun}." for number in sorted(numbers - used))
        yield from (f"A {noun} is in phase {n}, which is not listed." for n in used - numbers)
    last = len(plan.phases)
    lasting = {r for c in plan.checks if c.phase == last or not c.temporary for r in c.covers}
    if lapsed := sorted({name for check in plan.checks for name in check.covers} - lasting):
        yield f"Only temporary checks cover {', '.join(lapsed)}."
