"""The select stage: the tasks that ship, and what became of every other candidate."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from stress_stack.domain.files import Digest
from stress_stack.domain.runner_protocol import RunRequest, without_parameters
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step, named
from stress_stack.store.objects import Objects
from stress_stack.store.values import get_value, put_value
from stress_stack.tasks.candidate import CandidateStatus, Disposition
from stress_stack.tasks.quotas import Quotas, Selector, Shortfall
from stress_stack.tasks.validation_queue import Validated, Verdicts


@dataclass(frozen=True)
class Loss:
    """How many candidates did not ship for one reason."""

    status: CandidateStatus
    source: str
    gate: str | None
    reason: str
    count: int


@dataclass(frozen=True)
class Funnel:
    """How many got as far as each stage."""

    examined: int
    """Commits and functions."""
    candidates: int
    tried: int
    validated: int
    shipped: int
    losses: tuple[Loss, ...]

    @classmethod
    def of(cls, dispositions: Iterable[Disposition]) -> "Funnel":
        groups = Counter((d.status, d.source, d.gate, d.reason) for d in dispositions)
        order = list(CandidateStatus)

        def reaching(status: CandidateStatus) -> int:
            return sum(n for key, n in groups.items() if order.index(key[0]) >= order.index(status))

        losses = (
            Loss(*key, n)
            for key, n in groups.most_common()
            if key[0] is not CandidateStatus.SHIPPED
        )
        return cls(
            examined=reaching(CandidateStatus.DROPPED),
            candidates=reaching(CandidateStatus.UNTRIED),
            tried=reaching(CandidateStatus.ERRORED),
            validated=reaching(CandidateStatus.SPARE),
            shipped=reaching(CandidateStatus.SHIPPED),
            losses=tuple(losses),
        )


@dataclass(frozen=True)
class Selection:
    tasks: tuple[Validated, ...]
    """Final: none requires a test that varied in any candidate's validation."""
    shortfalls: tuple[Shortfall, ...]
    funnel: Funnel
    dispositions: Digest

    @property
    def meets_requirements(self) -> bool:
        return not any(shortfall.required for shortfall in self.shortfalls)

    def load_dispositions(self, objects: Objects) -> tuple[Disposition, ...]:
        return get_value(objects, self.dispositions, tuple[Disposition, ...])


@dataclass(frozen=True)
class Select(Step[Selection]):
    kind = "select"

    quotas: Quotas = field(metadata=named("quotas"))
    verdicts: Verdicts = field(metadata=named("verdicts"))
    dropped: Digest = field(metadata=named("mining"))

    def run(self, context: Context) -> Selection:
        selector = Selector(self.quotas)
        validated = self.verdicts.validated
        chosen = selector.choose([task.row() for task in validated])
        tasks = tuple(self._final(context.objects, validated[at]) for at in chosen)
        spare = [validated[at] for at in sorted(set(range(len(validated))) - set(chosen))]
        shipped = (CandidateStatus.SHIPPED, "it passed every gate")
        unneeded = (CandidateStatus.SPARE, "others met the quotas better")
        dispositions = [
            *(task.candidate.disposition(*shipped) for task in tasks),
            *(task.candidate.disposition(*unneeded) for task in spare),
            *self.verdicts.dispositions,
            *get_value(context.objects, self.dropped, tuple[Disposition, ...]),
        ]
        shortfalls = selector.shortfalls([task.row() for task in tasks])
        errored = len(self.verdicts.errored)
        if self.quotas.total == "all" and errored > len(tasks) > 0:
            found = f"{len(tasks)} validated, and errors left {errored} with no verdict"
            shortfalls = (Shortfall(True, "total: all", found), *shortfalls)
        return Selection(
            tasks,
            shortfalls,
            Funnel.of(dispositions),
            put_value(context.objects, dispositions),
        )

    def _final(self, objects: Objects, task: Validated) -> Validated:
        """Without the tests that were seen to vary only after this task had been validated."""
        if not self.verdicts.unsteady:
            return task
        request = get_value(objects, task.proof.request, RunRequest)
        # Another commit may give the rows of a flaky table other ids.
        flaky = {without_parameters(test) for test in self.verdicts.unsteady}
        kept = set(request.required).difference(request.targets)
        varying = sorted(test for test in kept if without_parameters(test) in flaky)
        aside = get_value(objects, task.proof.set_aside, dict[str, str])
        aside |= dict.fromkeys(varying, "its result varied while another candidate was validated")
        request = replace(request, required=tuple(t for t in request.required if t not in aside))
        proof = replace(
            task.proof, request=put_value(objects, request), set_aside=put_value(objects, aside)
        )
        return replace(task, proof=proof)
