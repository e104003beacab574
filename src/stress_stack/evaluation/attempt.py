"""One attempt: start the model proxy, run the harness, grade its patch, and keep the files."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Any

from stress_stack.agents.models.budget import Budget, Usage
from stress_stack.agents.models.client import ModelClient
from stress_stack.agents.models.errors import (
    DeclinedError,
    ModelError,
    UnavailableError,
    indicates_outage,
)
from stress_stack.agents.models.proxy import Proxy
from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import CancelledError, SandboxError
from stress_stack.evaluation.attempt_records import (
    FORMAT_VERSION,
    NOOP,
    AttemptKey,
    AttemptRecord,
    AttemptStatus,
    folder_of,
    own_path,
)
from stress_stack.evaluation.contenders import Contender, files_in
from stress_stack.evaluation.eval_task import EvalTask
from stress_stack.evaluation.sandbox_run import HarnessRun, HarnessRunner, ProxySocket, brief_of
from stress_stack.runners.verdict import left_out_lines
from stress_stack.store.atomic import write_atomically
from stress_stack.store.records import now
from stress_stack.store.values import encode
from stress_stack.tasks.grade import Grade, Grader

_PATCH = "patch.diff"
_TRANSCRIPT = "transcript.jsonl"
_MOST_LOST = 0.1
"""The share of its time that the service may take from an attempt which then runs out of it."""


@dataclass(frozen=True)
class PlannedAttempt:
    task: EvalTask
    contender: Contender
    number: int

    @property
    def key(self) -> AttemptKey:
        task, contender = self.task, self.contender
        return contender.name, contender.setup, task.id, task.digest, self.number


@dataclass(frozen=True)
class FinishedAttempt:
    attempt: AttemptRecord
    stop: ModelError | None = None
    """A failure of the model service, after which this contender makes no more attempts."""


class Transcript:
    """What passed between a harness and its model. Safe to share between threads."""

    def __init__(self, brief: str) -> None:
        self._lines = [encode({"format_version": FORMAT_VERSION, "kind": "brief", "text": brief})]
        self._earlier: list[Any] = []
        self._lock = Lock()

    def add_call(self, request: Mapping[str, Any], response: Mapping[str, Any]) -> None:
        """Each request repeats the messages of the last, so only the new ones are kept."""
        sent = request.get("messages")
        messages = sent if isinstance(sent, list) else [sent]
        with self._lock:
            pairs = enumerate(zip(messages, self._earlier, strict=False))
            shortest = min(len(messages), len(self._earlier))
            repeated = next((at for at, (new, old) in pairs if new != old), shortest)
            self._earlier = messages
            call = {"kind": "call", "repeated": repeated, "messages": messages[repeated:]}
            reply = {"reply": response["choices"][0].get("message"), "usage": response.get("usage")}
            self._lines.append(encode(call | reply))

    def content(self, report: str) -> bytes:
        with self._lock:
            return b"\n".join([*self._lines, encode({"kind": "report", "text": report}), b""])


class AttemptRunner:
    """Makes attempts. Safe to share between threads."""

    def __init__(
        self, grader: Grader, output: Path, budget: Budget, client: ModelClient | None
    ) -> None:
        self._grader = grader
        self._harness_runner = HarnessRunner(grader)
        self._output = output
        self._budget = budget
        self._client = client
        self._mounted: dict[str, list[Path]] = {}

    def run(self, planned: PlannedAttempt) -> FinishedAttempt:
        task, contender = planned.task, planned.contender
        attempt = self._blank_record(planned)
        if leak := task.copy_of_answer(self._mounted_files(contender)):
            reason = f"its harness holds a copy of the answer, {'/'.join(leak.parts[-3:])}"
            return FinishedAttempt(
                replace(attempt, outcome=AttemptStatus.HARNESS_FAILED, reason=reason)
            )
        transcript = Transcript(brief_of(task, contender))
        run, grade, error_reason = HarnessRun(b"", b""), None, ""
        with self._proxy(contender, transcript) as (proxy, access):
            try:
                run = self._harness_runner.run(task, contender, access)
                if proxy:
                    proxy.close(cancel=self._grader.cancel)
                grade = self._grade(planned, run)
            except (CancelledError, SandboxError) as error:
                # The attempt is still recorded, or what it cost would be forgotten.
                error_reason = error.cause
        spent = proxy.spent if proxy else self._reported_usage(run)
        redactor = Redactor.of_user(contender.harness.secrets)
        outage = proxy.outage if proxy else _reported_outage(contender, run, redactor)
        # An outage outranks the grade. Keeping the successes among the attempts that were cut
        # short, and repeating only the others, would raise the solve rate.
        error_reason = outage.cause if outage else error_reason or _delay(contender, run, proxy)
        if error_reason or grade is None:
            outcome, reason, score = AttemptStatus.ERROR, error_reason, None
        else:
            outcome, reason = _status(run, grade, proxy.failure if proxy else None)
            score = grade.score
        folder = self._save_files(planned, run, grade, transcript, redactor)
        attempt = replace(
            attempt,
            outcome=outcome,
            resolved=None if outcome is AttemptStatus.ERROR else outcome is AttemptStatus.RESOLVED,
            score=score,
            reason=redactor.text(reason),
            seconds=round(run.seconds, 2),
            cost=None if spent.unpriced and not spent.cost else round(spent.cost, 9),
            calls=spent.calls,
            prompt_tokens=spent.prompt_tokens,
            completion_tokens=spent.completion_tokens,
            estimated_cost=round(spent.estimated, 9),
            patch=f"{folder}/{_PATCH}",
            transcript=f"{folder}/{_TRANSCRIPT}",
        )
        return FinishedAttempt(attempt, outage)

    def _mounted_files(self, contender: Contender) -> list[Path]:
        if contender.name not in self._mounted:
            mounted = [file for path in contender.mounts.files for file in files_in(path)]
            self._mounted[contender.name] = mounted
        return self._mounted[contender.name]

    @contextmanager
    def _proxy(
        self, contender: Contender, transcript: Transcript
    ) -> Iterator[tuple[Proxy | None, ProxySocket | None]]:
        if not (self._client and contender.is_proxied and contender.route.model):
            yield None, None
            return
        with tempfile.TemporaryDirectory(prefix="proxy-") as folder:
            socket = Path(folder, "socket")
            with Proxy(self._client, contender.route.model, socket, transcript.add_call) as proxy:
                yield proxy, ProxySocket(socket, proxy.token)

    def _reported_usage(self, run: HarnessRun) -> Usage:
        spent = Usage(cost=run.cost or 0, unpriced=run.cost is None)
        self._budget.add(spent)
        return spent

    def _grade(self, planned: PlannedAttempt, run: HarnessRun) -> Grade:
        task = planned.task
        if planned.contender.name != NOOP or run.patch:
            return self._grader.grade(task.shipped, left_out_lines(run.ignored) + run.patch)
        # `grade` refuses an empty patch without a run, which would prove nothing about the tests.
        return self._grader.judge(task.shipped, self._grader.run_verifier(task, task.input))

    def _save_files(
        self,
        planned: PlannedAttempt,
        run: HarnessRun,
        grade: Grade | None,
        transcript: Transcript,
        redactor: Redactor,
    ) -> str:
        contender = planned.contender
        folder = folder_of(contender.name, contender.setup, planned.task.id, planned.number)
        files = {
            _PATCH: run.patch,
            _TRANSCRIPT: redactor.clean(transcript.content(run.report)),
            "harness.log": redactor.clean(run.log),
            "grade.log": redactor.clean(grade.log.encode(errors="replace") if grade else b""),
        }
        place = own_path(self._output, folder)
        for name, content in files.items():
            write_atomically(place / name, content)
        return folder

    def _blank_record(self, planned: PlannedAttempt) -> AttemptRecord:
        contender, record = planned.contender, planned.task.record
        return AttemptRecord(
            format_version=FORMAT_VERSION,
            contender=contender.name,
            task=record.id,
            attempt=planned.number,
            outcome=AttemptStatus.ERROR,
            resolved=None,
            reason="",
            harness=contender.route.harness,
            model=contender.route.model,
            network="open" if contender.is_online else "proxy",
            setup=contender.setup,
            task_digest=planned.task.digest,
            source=record.source,
            difficulty=record.difficulty,
            module=record.module,
            language=record.language,
            backend=self._harness_runner.prepare(planned.task),
            started=now("seconds"),
            seconds=0,
            cost=0,
            calls=0,
            prompt_tokens=0,
            completion_tokens=0,
            patch=None,
            transcript=None,
            service=contender.service,
            limits=planned.task.limits,
        )


def _reported_outage(
    contender: Contender, run: HarnessRun, redactor: Redactor
) -> ModelError | None:
    if contender.is_online and indicates_outage(run.failure):
        said = redactor.text(run.failure).rstrip(".")
        return UnavailableError(f"The service of {contender.name} failed: {said}.")
    return None


def _delay(contender: Contender, run: HarnessRun, proxy: Proxy | None) -> str:
    """Why the attempt ended early, if a slow model service is to blame."""
    if proxy and run.timed_out and proxy.lost_seconds > _MOST_LOST * contender.seconds:
        return f"The time of {contender.name} ran out while the model service gave no answer."
    if proxy and not run.timed_out and proxy.kept_waiting:
        return f"The harness of {contender.name} gave up waiting for the model service."
    return ""


def _status(run: HarnessRun, grade: Grade, refusal: ModelError | None) -> tuple[AttemptStatus, str]:
    if grade.resolved:
        return AttemptStatus.RESOLVED, grade.reason
    if isinstance(refusal, DeclinedError):
        return AttemptStatus.UNRESOLVED, f"{refusal.cause.rstrip('.')}; {grade.reason}"
    if refusal:
        return AttemptStatus.HARNESS_FAILED, refusal.cause
    if run.timed_out:
        return AttemptStatus.TIMED_OUT, f"its time ran out; {grade.reason}"
    if run.failure:
        return AttemptStatus.HARNESS_FAILED, run.failure
    return AttemptStatus.UNRESOLVED, grade.reason
