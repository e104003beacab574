"""One attempt: start the model proxy, run the harness, grade its patch, and keep the files."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.agents.harnesses.lookup import redactor_for
from stress_stack.agents.models.budget import Budget, Usage
from stress_stack.agents.models.client import ModelClient
from stress_stack.agents.models.errors import (
    DeclinedError,
    ModelError,
    UnavailableError,
    indicates_outage,
)
from stress_stack.agents.models.keys import all_keys
from stress_stack.agents.models.proxy import Proxy
from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import CancelledError, SandboxError
from stress_stack.evaluation.attempt_records import (
    GRADE_LOG,
    HARNESS_LOG,
    NOOP,
    PATCH,
    TRANSCRIPT,
    AttemptKey,
    AttemptRecord,
    AttemptStatus,
    folder_of,
    own_path,
)
from stress_stack.evaluation.contenders import Contender
from stress_stack.evaluation.eval_task import EvalTask
from stress_stack.evaluation.harness_mounts import files_in
from stress_stack.evaluation.recording import blank_record, with_files, with_usage, with_verdict
from stress_stack.evaluation.sandbox_run import HarnessRun, HarnessRunner, ProxySocket, brief_of
from stress_stack.evaluation.transcripts import Transcript
from stress_stack.runners.verdict import left_out_lines
from stress_stack.spec.top_level_keys import Spec
from stress_stack.tasks.grade import Grade, Grader

_MOST_LOST = 0.1
"""The share of its time that the service may take from an attempt which then runs out of it."""


@dataclass(frozen=True)
class PlannedAttempt:
    task: EvalTask
    contender: Contender
    number: int
    output: Path

    @property
    def key(self) -> AttemptKey:
        task, contender = self.task, self.contender
        return contender.name, contender.setup, task.id, task.digest, self.number

    @property
    def folder(self) -> str:
        return folder_of(self.contender.name, self.contender.setup, self.task.id, self.number)


@dataclass(frozen=True)
class FinishedAttempt:
    attempt: AttemptRecord
    stop: ModelError | None = None
    """A failure of the model service, after which this contender makes no more attempts."""


class AttemptRunner:
    """Makes attempts. Safe to share between threads."""

    def __init__(
        self, grader: Grader, budget: Budget, clients: Mapping[str, ModelClient], spec: Spec
    ) -> None:
        """`clients` are by the names of the contenders that call the proxy."""
        keys = [key.secret for key in all_keys()] + [c.service.key for c in clients.values()]
        self._grader = grader
        self._harness_runner = HarnessRunner(grader, keys)
        self._budget = budget
        self._clients = clients
        self._redactor = Redactor.of(*keys, *map(os.fsdecode, redactor_for(spec).secrets))
        self._mounted: dict[str, list[Path]] = {}

    def run(self, planned: PlannedAttempt) -> FinishedAttempt:
        task, contender, redactor = planned.task, planned.contender, self._redactor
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
        outage = proxy.outage if proxy else _reported_outage(contender, run, redactor)
        # An outage outranks the grade. Keeping the successes among the attempts that were cut
        # short, and repeating only the others, would raise the solve rate.
        error_reason = outage.cause if outage else error_reason or _delay(contender, run, proxy)
        if error_reason or grade is None:
            attempt = replace(attempt, reason=error_reason)
        else:
            outcome, reason, limit = _ending(contender, run, grade, proxy)
            attempt = replace(with_verdict(attempt, grade, outcome, reason), limit=limit)
        attempt = with_usage(attempt, proxy.spent if proxy else self._reported_usage(run))
        texts = {
            TRANSCRIPT: transcript.content(run.report),
            HARNESS_LOG: run.log,
            GRADE_LOG: grade.log.encode(errors="replace") if grade else b"",
        }
        files = {PATCH: run.patch} | {name: redactor.clean(text) for name, text in texts.items()}
        attempt = replace(attempt, reason=redactor.text(attempt.reason))
        attempt = replace(attempt, seconds=round(run.seconds, 2))
        return FinishedAttempt(with_files(planned.output, attempt, files), outage)

    def regrade(self, task: EvalTask, output: Path, earlier: AttemptRecord) -> AttemptRecord:
        """Only the task's verifier has changed since `earlier`, so its patch still stands."""
        patch = own_path(output, f"{earlier.folder}/{PATCH}").read_bytes()
        grade = self._grader.grade(task.shipped, patch)
        is_plain = grade.resolved or earlier.outcome is AttemptStatus.RESOLVED
        outcome = AttemptStatus.UNRESOLVED if is_plain else earlier.outcome
        reason = earlier.reason if outcome is AttemptStatus.HARNESS_FAILED else grade.reason
        attempt = with_verdict(replace(earlier, task_digest=task.digest), grade, outcome, reason)
        log = self._redactor.clean(grade.log.encode(errors="replace"))
        return with_files(output, task.described(attempt), {GRADE_LOG: log})

    def _mounted_files(self, contender: Contender) -> list[Path]:
        if contender.name not in self._mounted:
            mounted = [file for path in contender.mounts.files for file in files_in(path)]
            self._mounted[contender.name] = mounted
        return self._mounted[contender.name]

    @contextmanager
    def _proxy(
        self, contender: Contender, transcript: Transcript
    ) -> Iterator[tuple[Proxy | None, ProxySocket | None]]:
        if not (contender.is_proxied and (model := contender.route.model)):
            yield None, None
            return
        with tempfile.TemporaryDirectory(prefix="proxy-") as folder:
            socket, client = Path(folder, "socket"), self._clients[contender.name]
            with Proxy(client, model, socket, transcript.add_call, contender.terms) as proxy:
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

    def _blank_record(self, planned: PlannedAttempt) -> AttemptRecord:
        contender, backend = planned.contender, self._harness_runner.prepare(planned.task)
        return replace(
            blank_record(planned.task, contender.name, contender.setup, planned.number, backend),
            harness=contender.route.harness,
            model=contender.route.model,
            network="open" if contender.is_online else "proxy",
            service=contender.service,
            service_name=contender.service_name,
            harness_version=contender.version,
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


def _ending(
    contender: Contender, run: HarnessRun, grade: Grade, proxy: Proxy | None
) -> tuple[AttemptStatus, str, str | None]:
    """The outcome unless the patch resolves the task, the reason, and the limit that ended it."""
    refusal = proxy.failure if proxy else None
    if proxy and (reached := proxy.limit_reached):
        return AttemptStatus.UNRESOLVED, f"{reached.cause}; {grade.reason}", reached.limit
    if isinstance(refusal, DeclinedError):
        return AttemptStatus.UNRESOLVED, f"{refusal.cause.rstrip('.')}; {grade.reason}", None
    if refusal:
        return AttemptStatus.HARNESS_FAILED, refusal.cause, None
    if run.timed_out:
        reason = f"its time ran out (eval.timeout); {grade.reason}"
        return AttemptStatus.TIMED_OUT, reason, "eval.timeout"
    if proxy and proxy.was_cut_short:
        most = f" ({contender.terms.max_tokens:,})" if contender.terms.max_tokens else ""
        reason = f"its last reply reached max_tokens{most}; {grade.reason}"
        return AttemptStatus.UNRESOLVED, reason, "max_tokens"
    if run.failure:
        return AttemptStatus.HARNESS_FAILED, run.failure, None
    return AttemptStatus.UNRESOLVED, grade.reason, None
