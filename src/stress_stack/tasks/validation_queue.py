"""The validate stage: candidates in the order of their ranking, until the quotas are met."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from copy import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stress_stack.backends.language import language
from stress_stack.domain.files import Digest
from stress_stack.domain.prose import listed
from stress_stack.engine.context import Context, FanOut
from stress_stack.engine.step import NOT_KEYED, Step, named
from stress_stack.environment.old_commits import EraSettings
from stress_stack.environment.run_tests import TestEnvironment, TestRun, merged_caches
from stress_stack.store.objects import Objects
from stress_stack.tasks.candidate import Candidate, CandidateStatus, Disposition
from stress_stack.tasks.gates.step import EXCLUDED
from stress_stack.tasks.quotas import Quotas, Row, Selector
from stress_stack.tasks.validate import Validate
from stress_stack.tasks.validation_errors import require_a_verdict, set_aside
from stress_stack.tasks.validation_result import (
    Gate,
    GateRejection,
    Strictness,
    TaskProof,
    TaskVerdict,
)

_FAILURES_THAT_POSTPONE = 2


@dataclass(frozen=True)
class Validated:
    candidate: Candidate
    """With the reference and the size that validation ended with."""
    proof: TaskProof
    evidence: dict[str, TestRun]

    def row(self) -> Row:
        return self.candidate.row(self.proof.sample.strength)


@dataclass(frozen=True)
class Verdicts:
    validated: tuple[Validated, ...]
    dispositions: tuple[Disposition, ...]
    """Of the other candidates."""
    unsteady: tuple[str, ...]
    rejected_runs: dict[str, dict[str, TestRun]]
    """The last runs of each rejected candidate, by its id."""

    @property
    def errored(self) -> list[Disposition]:
        """The candidates that an error left with no verdict."""
        return [each for each in self.dispositions if each.status is CandidateStatus.ERRORED]


class _Turn(NamedTuple):
    candidate: Candidate
    may_wait: bool = True


class _Tally:
    """What the verdicts so far come to. It sees them in the ranking's order, whatever ran first."""

    def __init__(self, quotas: Quotas, excluded: Collection[str]) -> None:
        self._excluded = excluded
        self._selector = Selector(quotas)
        self._may_overlap = quotas.total == "all"
        self.validated: tuple[Validated, ...] = ()
        self.dispositions: tuple[Disposition, ...] = ()
        self.unsteady: frozenset[str] = frozenset()
        self._days_that_ran: tuple[str, ...] = ()
        self._days_that_failed: tuple[str, ...] = ()

    def postpones(self, candidate: Candidate) -> bool:
        """Whether the candidate seems too old to run, and so should wait for all the others.

        That is so once the tests of a few commits have failed on their references, and no commit
        as old as those has done better. Finding it out for each can take many minutes.
        """
        oldest = min(self._days_that_ran, default="9999")
        failed = [day for day in self._days_that_failed if day < oldest]
        is_old = len(failed) >= _FAILURES_THAT_POSTPONE and candidate.origin.date <= max(failed)
        return is_old and not candidate.change.policy.shares_base_tree

    def passes_over(self, candidate: Candidate) -> Disposition | None:
        """Why the candidate need not be tried, if it need not."""
        if candidate.id in self._excluded:
            return candidate.disposition(CandidateStatus.UNTRIED, EXCLUDED)
        if self._may_overlap:
            return None
        # Its strength is not known yet, so it might help at either extreme.
        rows = [candidate.row(strength) for strength in (1.0, 0.0)]
        if not self._selector.wants([task.row() for task in self.validated], rows):
            return candidate.disposition(CandidateStatus.UNTRIED, "the quotas did not need it")
        for task in self.validated:
            if task.candidate.overlaps(candidate):
                reason = "its fix overlaps that of a validated task"
                return candidate.disposition(CandidateStatus.UNTRIED, reason, task.candidate.id)
        return None

    def admit(self, candidate: Candidate, verdict: TaskVerdict) -> None:
        self.unsteady = self.unsteady.union(verdict.unsteady)
        self._note_age(candidate, verdict)
        if isinstance(verdict.outcome, GateRejection):
            self._reject(candidate, verdict.outcome)
        else:
            proof = verdict.outcome
            change = replace(candidate.change, solution=proof.solution)
            final = replace(candidate, change=change, size=proof.size)
            self.validated += (Validated(final, proof, verdict.evidence),)
        # A flaky test can agree with itself all through its own task's validation, and be caught
        # only in another's.
        for task in self.validated if self.unsteady else ():
            if varying := sorted(self.unsteady.intersection(task.proof.targets)):
                self.validated = tuple(other for other in self.validated if other is not task)
                reason = "a target test varied while another candidate was validated"
                self._reject(
                    task.candidate, GateRejection(Gate.DETERMINISTIC, reason, listed(varying))
                )

    def _note_age(self, candidate: Candidate, verdict: TaskVerdict) -> None:
        if candidate.change.policy.shares_base_tree:
            return
        if isinstance(why := verdict.outcome, GateRejection) and why.gate is Gate.PASS_AFTER:
            self._days_that_failed += (candidate.origin.date,)
        elif verdict.evidence:
            self._days_that_ran += (candidate.origin.date,)

    def _reject(self, candidate: Candidate, why: GateRejection) -> None:
        disposition = candidate.disposition(CandidateStatus.REJECTED, why.reason, why.detail)
        self.dispositions += (replace(disposition, gate=why.gate.value),)


@dataclass(frozen=True)
class ValidateCandidates(Step[Verdicts]):
    kind = "validate"

    quotas: Quotas = field(metadata=named("quotas"))
    strictness: Strictness = field(metadata=named("stages.validate"))
    candidates: tuple[Candidate, ...] = field(metadata=named("candidates"))
    environment: TestEnvironment = field(metadata=named("environment"))
    eras: EraSettings = field(metadata=named("environments of old commits"))
    unsteady: tuple[str, ...] = field(metadata=named("unsteady tests"))
    excluded: tuple[str, ...] = field(metadata=named("stages.select.exclude"))
    build_cache: Digest | None = field(default=None, metadata=NOT_KEYED)

    @property
    def plugins(self) -> tuple[str, ...]:
        return language(self.environment.language).plugins

    def validation(self, objects: Objects, candidate: Candidate) -> Validate:
        layout, era, own = candidate.change.layout, candidate.era, f"{candidate.id}::"
        return Validate(
            candidate.change,
            self.environment
            if layout == self.environment.layout
            else self.environment.fitted(objects, layout),
            self.strictness,
            self.unsteady,
            (era, self.eras) if era else None,
            self.build_cache,
            tuple(sorted(e.removeprefix(own) for e in self.excluded if e.startswith(own))),
        )

    def run(self, context: Context) -> Verdicts:
        tally = _Tally(self.quotas, self.excluded)
        started: dict[str, Future[TaskVerdict]] = {}
        rejected_runs = {}
        current, judged = self, 0
        queue = [_Turn(candidate) for candidate in self.candidates]
        with context.fan_out() as fan:
            for position, (candidate, may_wait) in enumerate(queue):
                if disposition := tally.passes_over(candidate):
                    tally.dispositions += (disposition,)
                    continue
                if may_wait and tally.postpones(candidate):
                    queue.append(_Turn(candidate, may_wait=False))
                    continue
                context.say(f"{len(tally.validated)} of {self.quotas.total} tasks")
                pending = current._await(context, fan, started, queue[position:], tally)
                try:
                    verdict = fan.result(pending)
                except Exception as error:
                    tally.dispositions += (set_aside(context, self.environment, candidate, error),)
                    continue
                judged += 1
                current = current._with_build_cache_of(context.objects, candidate, verdict)
                tally.admit(candidate, verdict)
                if isinstance(verdict.outcome, GateRejection):
                    rejected_runs[candidate.id] = dict(list(verdict.evidence.items())[-2:])
        verdicts = Verdicts(
            tally.validated, tally.dispositions, tuple(sorted(tally.unsteady)), rejected_runs
        )
        require_a_verdict(verdicts.errored, judged)
        return verdicts

    def is_final(self, result: Verdicts) -> bool:
        return not result.errored

    def _with_build_cache_of(
        self, objects: Objects, candidate: Candidate, verdict: TaskVerdict
    ) -> "ValidateCandidates":
        """Where compiling is slow, it pays to carry one commit's build over to its neighbours."""
        run = verdict.evidence.get(Gate.PASS_AFTER)
        if (
            run
            and not candidate.change.policy.shares_base_tree
            and language(self.environment.language).is_slow_to_build
        ):
            return replace(
                self, build_cache=merged_caches(objects, self.build_cache, run.build_cache)
            )
        return self

    def _await(
        self,
        context: Context,
        fan: FanOut,
        started: dict[str, Future[TaskVerdict]],
        queue: Sequence[_Turn],
        tally: _Tally,
    ) -> Future[TaskVerdict]:
        """While the first verdict is pending, idle workers start on those likely to come next."""
        candidate = queue[0].candidate
        if candidate.id not in started:
            started[candidate.id] = self._start(context, fan, candidate, is_due=True)
        while not started[candidate.id].done():
            likely = _likely(queue, copy(tally), started)
            while len(fan.running()) < context.session.jobs and (later := next(likely, None)):
                started[later.id] = self._start(context, fan, later, is_due=False)
            wait(fan.running(), return_when=FIRST_COMPLETED)
        return started[candidate.id]

    def _start(
        self, context: Context, fan: FanOut, candidate: Candidate, *, is_due: bool
    ) -> Future[TaskVerdict]:
        """An error is kept in the future, so that it counts only if the candidate's turn comes."""
        settled: Future[TaskVerdict] = Future()
        try:
            step = self.validation(context.objects, candidate)
            # Waiting for a cached verdict would start work on candidates that may not be needed.
            if not is_due or context.peek(step) is None:
                return fan.submit(step)
            settled.set_result(context.get(step))
        except Exception as error:
            settled.set_exception(error)
        return settled


def _likely(
    queue: Sequence[_Turn], guess: _Tally, started: dict[str, Future[TaskVerdict]]
) -> Iterator[Candidate]:
    """The unstarted candidates that are still wanted, going by the verdicts that are in."""
    for candidate, may_wait in queue:
        future = started.get(candidate.id)
        if guess.passes_over(candidate) or (may_wait and guess.postpones(candidate)):
            continue
        if future is None:
            yield candidate
        elif future.done() and not future.exception():
            guess.admit(candidate, future.result())
