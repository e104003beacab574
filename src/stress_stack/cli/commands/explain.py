"""`stress-stack explain`"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli import scoreboard
from stress_stack.cli.console import JsonFlag, Output, Repo, SpecFile, shortened, show, table
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.evaluation.attempt_records import AttemptRecord
from stress_stack.evaluation.explanation import AttemptExplanation, explain_attempts
from stress_stack.evaluation.task_choice import output_folders
from stress_stack.pipeline import explain as explaining
from stress_stack.pipeline.invocation import Invocation
from stress_stack.spec.targets import output_of
from stress_stack.store.values import plain

_MOST_IN_FULL = 5
_MOST_FAILED = 20


def explain(
    subject: Annotated[
        str | None,
        typer.Argument(
            help="A stage, a gate, a candidate's id, commit, symbol or file, a contender, "
            "or CONTENDER/TASK."
        ),
    ] = None,
    repo: Repo = None,
    output: Output = None,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:

    loaded = Invocation(repo, file).load()
    outputs = output_folders([output]) if output else {}
    with suppress(InputError):
        outputs = outputs or output_folders([output_of(loaded)])
    attempted = explain_attempts(outputs, subject) if subject else AttemptExplanation([], [])
    try:
        found = explaining.explain(loaded, subject)
    except InputError:
        if not attempted.attempts:
            raise
        found = explaining.Explanation((), (), {}, {})
    lines = table([(step.id, step.status.value, step.reason, step.summary) for step in found.steps])
    lines += [f"    {name} = {value}" for name, value in found.inputs.items()]
    for candidate in found.dispositions:
        by = f" by {candidate.gate}" if candidate.gate else ""
        lines.append(f"{candidate.id}: {candidate.status}{by}: {candidate.reason}")
        lines += [f"    {candidate.detail}"] if candidate.detail else []
        if folder := found.evidence.get(candidate.id):
            lines.append(f"    its last runs: {shortened(Path(folder))}")
    document = {
        "steps": plain(found.steps),
        "inputs": found.inputs,
        "candidates": plain(found.dispositions),
        "evidence": found.evidence,
        "contenders": plain(attempted.contenders),
        "attempts": plain(attempted.attempts),
    }
    show(as_json, document, "\n".join([*lines, *_on_attempts(attempted)]))


def _on_attempts(found: AttemptExplanation) -> Iterator[str]:
    for part in (scoreboard.overall, scoreboard.expense, scoreboard.breakdown):
        if lines := part(found.contenders):
            yield from (*lines, "")
    for attempt in found.attempts:
        yield f"{attempt.name}: {attempt.outcome.replace('_', ' ')}: {attempt.reason}"
        if len(found.attempts) <= _MOST_IN_FULL:
            yield from (f"    {line}" for line in _details(attempt))


def _details(attempt: AttemptRecord) -> Iterator[str]:
    harness = " ".join(filter(None, (attempt.harness, attempt.harness_version)))
    service = attempt.service_name and f"service {attempt.service_name}"
    yield ", ".join(filter(None, (harness, attempt.model, service, attempt.started)))
    score = "" if attempt.score is None else f"score {attempt.score:.3g}; "
    yield (
        f"{score}{counted(attempt.calls, 'call')}, {counted(attempt.usage.tokens, 'token')}, "
        f"cost {scoreboard.dollars(attempt.cost)}, {attempt.seconds:.0f}s"
    )
    for test, outcome in list(attempt.failed.items())[:_MOST_FAILED]:
        yield f"{outcome}: {test}"
    if attempt.failures > _MOST_FAILED:
        yield f"and {attempt.failures - _MOST_FAILED:,} more"
    for name, path in (("patch", attempt.patch), ("transcript", attempt.transcript)):
        if path:
            yield f"its {name}: {shortened(Path(path))}"
