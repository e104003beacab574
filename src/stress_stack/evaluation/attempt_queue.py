"""The attempts that one `eval` is to make, their budget, and what has come of them so far."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, zip_longest

from stress_stack.agents.models.budget import Budget, Usage
from stress_stack.agents.models.errors import BudgetError, ModelError
from stress_stack.engine.events import Watcher
from stress_stack.evaluation.attempt import AttemptRunner, FinishedAttempt, PlannedAttempt
from stress_stack.evaluation.attempt_records import AttemptKey, AttemptRecord, AttemptStatus
from stress_stack.evaluation.contenders import Contender
from stress_stack.evaluation.folders import EvalFolder, repository_names
from stress_stack.evaluation.forecast import Forecast, forecast
from stress_stack.evaluation.summary import control_failure
from stress_stack.evaluation.task_choice import qualified
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import spending_cap

_CAP = "eval.max_cost"


class AttemptQueue:
    def __init__(
        self,
        loaded: LoadedSpec,
        folders: Sequence[EvalFolder],
        contenders: Sequence[Contender],
        retry: bool,
        watcher: Watcher,
    ) -> None:
        self._folders = {folder.output: folder for folder in folders}
        self._contenders = contenders
        self._watcher = watcher
        self._planned = list(_plan(folders, contenders, loaded.spec.eval.attempts))
        self.waiting = [each for each in self._planned if self._is_due(each, retry)]
        self.budget = Budget(spending_cap(loaded, _CAP), _CAP)
        self.errors: dict[str, None] = {}
        self.stops: dict[str, ModelError] = {}
        self._progress = count(1)
        self._last_in_folder = {
            (folder.output, line.folder): line
            for folder in folders
            for line in folder.results.lines
        }
        prices = {contender.name: contender.route.price for contender in contenders}
        for folder in folders:
            keys = self.keys_in(folder)
            for line in (line for line in folder.results.lines if line.key in keys):
                self._charge(line.priced(prices[line.contender]))

    def keys_in(self, folder: EvalFolder) -> set[AttemptKey]:
        """Those of all that the run is about, made or not."""
        return {planned.key for planned in self._planned if planned.output == folder.output}

    @property
    def to_run(self) -> list[PlannedAttempt]:
        """Those of `waiting` for which a harness must be started."""
        return [planned for planned in self.waiting if not self._standing(planned)]

    def forecast(self, is_billed: Mapping[str, bool], others: int) -> Forecast:
        """`others` counts the imported contenders that will be compared too."""
        rivals = [contender for contender in self._contenders if not contender.is_control]
        left, folders = Counter(each.contender.name for each in self.to_run), self._folders.values()
        sizes, repositories = Counter[str](), repository_names(folders)
        for folder in folders:
            sizes[repositories[folder.label]] += len(folder.tasks)
        spent = self.budget.spent
        return forecast(
            [(contender, left[contender.name]) for contender in rivals if left[contender.name]],
            [line for folder in folders for line in folder.results.lines],
            is_billed,
            list((+sizes).values()),
            len(rivals) + others,
            (self.budget.cap or 0) - spent.cost - spent.assumed,
        )

    def attempt(self, planned: PlannedAttempt, runner: AttemptRunner) -> None:
        contender, folder = planned.contender, self._folders[planned.output]
        standing = self._standing(planned)
        if not contender.is_control and (
            folder.control_failure(planned.task) or (not standing and self._is_stopped(contender))
        ):
            return
        name = f"{contender.name} on {qualified(folder.label, planned.task.id)} #{planned.number}"
        self._watcher.working(f"eval:{name}", "")
        try:
            finished = (
                FinishedAttempt(runner.regrade(planned.task, planned.output, standing))
                if standing
                else runner.run(planned)
            )
        finally:
            self._watcher.stopped(f"eval:{name}")
        folder.add(attempt := finished.attempt)
        if standing:
            self._charge(attempt.priced(contender.route.price))
        if finished.stop:
            self.stops[contender.name] = finished.stop
        if attempt.outcome is AttemptStatus.ERROR and not isinstance(finished.stop, BudgetError):
            self.errors[str(finished.stop or attempt.reason)] = None
        has_failed = attempt.outcome in (AttemptStatus.ERROR, AttemptStatus.HARNESS_FAILED)
        why = f": {attempt.reason}" if has_failed else f" at {attempt.limit}" * bool(attempt.limit)
        how = "its earlier patch, graded anew" if standing else f"{attempt.seconds:.0f}s"
        self._watcher.note(
            f"[{next(self._progress)}/{len(self.waiting)}] {name}: "
            f"{attempt.outcome.replace('_', ' ')}{why} "
            f"({how}; ${self.budget.spent.cost:.2f} so far)"
        )

    def _charge(self, line: AttemptRecord) -> None:
        self.budget.add(Usage(cost=line.cost or 0, assumed=line.assumed_cost))

    def _is_due(self, planned: PlannedAttempt, retry: bool) -> bool:
        if (line := self._folders[planned.output].latest.get(planned.key)) is None:
            return True
        has_failed = line.outcome is AttemptStatus.HARNESS_FAILED or bool(control_failure(line))
        return line.outcome is AttemptStatus.ERROR or (retry and has_failed)

    def _standing(self, planned: PlannedAttempt) -> AttemptRecord | None:
        """An attempt at the task before its verifier changed, as when a check was set aside."""
        line = self._last_in_folder.get((planned.output, planned.folder))
        if line is None or planned.contender.is_control:
            return None
        return line if planned.task.can_regrade(line, planned.output) else None

    def _is_stopped(self, contender: Contender) -> bool:
        if contender.is_proxied or contender.is_online or contender.harness.report.cost_field:
            try:
                self.budget.check()
            except BudgetError as error:
                self.stops[contender.name] = error
        return contender.name in self.stops


def _plan(
    folders: Sequence[EvalFolder], contenders: Sequence[Contender], attempts: int
) -> Iterator[PlannedAttempt]:
    """Round by round, and task by task through all folders. An early stop then leaves pairs."""
    own = ([(folder.output, task) for task in folder.tasks] for folder in folders)
    tasks = [each for turn in zip_longest(*own) for each in turn if each]
    for number in range(1, attempts + 1):
        for output, task in tasks:
            due = (c for c in contenders if number == 1 or not c.is_control)
            yield from (PlannedAttempt(task, contender, number, output) for contender in due)
