"""One attempt: the proxy, the sandbox, the grade, and the files that are kept of it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from stress_stack.agents.models.budget import Budget, Usage
from stress_stack.agents.models.client import ModelClient
from stress_stack.agents.models.errors import DeclinedError, ModelError, UnavailableError
from stress_stack.agents.models.faults import tells_of_outage
from stress_stack.agents.models.proxy import Proxy
from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import CancelledError, SandboxError
from stress_stack.evaluation.arena import Arena, Door, Work, brief_of
from stress_stack.evaluation.contenders import Contender, files_in
from stress_stack.evaluation.exam import Exam
from stress_stack.evaluation.results import (
    FORMAT_VERSION,
    NOOP,
    Attempt,
    Outcome,
    folder_of,
    own_path,
)
from stress_stack.evaluation.transcript import Transcript
from stress_stack.store.atomic import write_atomically
from stress_stack.tasks.grading import Grade, judge
from stress_stack.tasks.solution import left_out_lines

_PATCH = "patch.diff"
_TRANSCRIPT = "transcript.jsonl"
_MOST_LOST = 0.1
"""The share of its time that the service may take from an attempt which then runs out of it."""


@dataclass(frozen=True)
class Turn:
    exam: Exam
    contender: Contender
    number: int


@dataclass(frozen=True)
class Made:
    attempt: Attempt
    stop: ModelError | None = None
    """Why this contender's next attempt would fare no better."""


class Invigilator:
    """Safe to share between threads."""

    def __init__(
        self, arena: Arena, output: Path, budget: Budget, client: ModelClient | None
    ) -> None:
        self._arena = arena
        self._output = output
        self._budget = budget
        self._client = client
        self._lent: dict[str, list[Path]] = {}

    def conduct(self, turn: Turn) -> Made:
        exam, contender = turn.exam, turn.contender
        attempt = self._blank(turn)
        if leak := exam.copy_of_answer(self._files_of(contender)):
            reason = f"its harness holds a copy of the answer, {'/'.join(leak.parts[-3:])}"
            return Made(replace(attempt, outcome=Outcome.HARNESS_FAILED, reason=reason))
        transcript = Transcript(brief_of(exam, contender))
        work, grade, trouble = Work(b"", b""), None, ""
        with self._proxy(contender, transcript) as (proxy, door):
            try:
                work = self._arena.attempt(exam, contender, door)
                if proxy:
                    proxy.close(cancel=self._arena.cancel)
                grade = self._grade(turn, work)
            except (CancelledError, SandboxError) as error:
                # It is still recorded, or what it cost would be forgotten.
                trouble = error.cause
        spent = proxy.spent if proxy else self._own_account(work)
        redactor = Redactor.of_user(contender.harness.secrets)
        outage = proxy.outage if proxy else _own_outage(contender, work, redactor)
        # This comes before the grade. To keep the successes among the attempts that were cut
        # short, and make only the others again, would raise the rate.
        trouble = outage.cause if outage else trouble or _delay(contender, work, proxy)
        if trouble or grade is None:
            outcome, reason = Outcome.ERROR, trouble
        else:
            outcome, reason = _verdict(work, grade, proxy.failure if proxy else None)
        folder = self._keep(turn, work, grade, transcript, redactor)
        attempt = replace(
            attempt,
            outcome=outcome,
            resolved=outcome is Outcome.RESOLVED if outcome is not Outcome.ERROR else None,
            reason=redactor.text(reason),
            seconds=round(work.seconds, 2),
            cost=None if spent.unpriced and not spent.cost else round(spent.cost, 9),
            calls=spent.calls,
            prompt_tokens=spent.prompt_tokens,
            completion_tokens=spent.completion_tokens,
            estimated_cost=round(spent.estimated, 9),
            patch=f"{folder}/{_PATCH}",
            transcript=f"{folder}/{_TRANSCRIPT}",
        )
        return Made(attempt, outage)

    def _files_of(self, contender: Contender) -> list[Path]:
        if contender.name not in self._lent:
            lent = [file for path in contender.luggage.files for file in files_in(path)]
            self._lent[contender.name] = lent
        return self._lent[contender.name]

    @contextmanager
    def _proxy(
        self, contender: Contender, transcript: Transcript
    ) -> Iterator[tuple[Proxy | None, Door | None]]:
        if not (self._client and contender.is_proxied and contender.route.model):
            yield None, None
            return
        with tempfile.TemporaryDirectory(prefix="proxy-") as folder:
            socket = Path(folder, "socket")
            with Proxy(self._client, contender.route.model, socket, transcript.hear) as proxy:
                yield proxy, Door(socket, proxy.token)

    def _own_account(self, work: Work) -> Usage:
        spent = Usage(cost=work.cost or 0, unpriced=work.cost is None)
        self._budget.add(spent)
        return spent

    def _grade(self, turn: Turn, work: Work) -> Grade:
        task = turn.exam.task
        if turn.contender.name != NOOP or work.patch:
            return self._arena.grade(task, left_out_lines(work.ignored) + work.patch)
        # An empty patch is refused unseen, which would prove nothing of the task's tests.
        run = self._arena.verify(task, turn.exam.input)
        return judge(task, run.load(self._arena.objects), run.accepted)

    def _keep(
        self, turn: Turn, work: Work, grade: Grade | None, talk: Transcript, redactor: Redactor
    ) -> str:
        contender = turn.contender
        folder = folder_of(contender.name, contender.setup, turn.exam.id, turn.number)
        files = {
            _PATCH: work.patch,
            _TRANSCRIPT: redactor.clean(talk.content(work.report)),
            "harness.log": redactor.clean(work.log),
            "grade.log": redactor.clean(grade.log.encode(errors="replace") if grade else b""),
        }
        place = own_path(self._output, folder)
        for name, content in files.items():
            write_atomically(place / name, content)
        return folder

    def _blank(self, turn: Turn) -> Attempt:
        contender, record = turn.contender, turn.exam.task.record
        return Attempt(
            format_version=FORMAT_VERSION,
            contender=contender.name,
            task=record.id,
            attempt=turn.number,
            outcome=Outcome.ERROR,
            resolved=None,
            reason="",
            harness=contender.route.harness,
            model=contender.route.model,
            network="open" if contender.is_online else "proxy",
            setup=contender.setup,
            task_digest=turn.exam.digest,
            source=record.source,
            difficulty=record.difficulty,
            module=record.module,
            language=record.language,
            backend=self._arena.backend(turn.exam),
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=0,
            cost=0,
            calls=0,
            prompt_tokens=0,
            completion_tokens=0,
            patch=None,
            transcript=None,
            service=contender.service,
            limits=turn.exam.limits,
        )


def _own_outage(contender: Contender, work: Work, redactor: Redactor) -> ModelError | None:
    if contender.is_online and tells_of_outage(work.failure):
        said = redactor.text(work.failure).rstrip(".")
        return UnavailableError(f"The service of {contender.name} failed: {said}.")
    return None


def _delay(contender: Contender, work: Work, proxy: Proxy | None) -> str:
    """Why it ended early, if a slow service is to blame."""
    if proxy and work.timed_out and proxy.lost_seconds > _MOST_LOST * contender.seconds:
        return f"The time of {contender.name} ran out while the model service gave no answer."
    if proxy and not work.timed_out and proxy.kept_waiting:
        return f"The harness of {contender.name} gave up waiting for the model service."
    return ""


def _verdict(work: Work, grade: Grade, refusal: ModelError | None) -> tuple[Outcome, str]:
    if grade.resolved:
        return Outcome.RESOLVED, grade.reason
    if isinstance(refusal, DeclinedError):
        return Outcome.UNRESOLVED, f"{refusal.cause.rstrip('.')}; {grade.reason}"
    if refusal:
        return Outcome.HARNESS_FAILED, refusal.cause
    if work.timed_out:
        return Outcome.TIMED_OUT, f"its time ran out; {grade.reason}"
    if work.failure:
        return Outcome.HARNESS_FAILED, work.failure
    return Outcome.UNRESOLVED, grade.reason
