"""`eval`: make the attempts that are still missing, then sum up all that count."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from stress_stack.agents.models.client import ModelClient
from stress_stack.agents.models.endpoint import ModelService
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.engine.events import Watcher
from stress_stack.engine.scheduler import in_parallel
from stress_stack.evaluation.attempt import AttemptRunner
from stress_stack.evaluation.attempt_queue import AttemptQueue
from stress_stack.evaluation.attempt_records import attempts_in, imported_names, open_results
from stress_stack.evaluation.contenders import Contender, PrivateFolders, contenders_of
from stress_stack.evaluation.eval_task import EvalTask
from stress_stack.evaluation.folders import EvalFolder, without_copies
from stress_stack.evaluation.forecast import Forecast
from stress_stack.evaluation.imports import import_attempts, read_imports, regrade_imports
from stress_stack.evaluation.run_summary import check_home, sum_up
from stress_stack.evaluation.summary import Evaluation
from stress_stack.evaluation.task_choice import chosen_tasks
from stress_stack.spec.loader import LoadedSpec, config_folder
from stress_stack.store.store import WORKSPACE, Store
from stress_stack.tasks.grade import Grader
from stress_stack.tasks.task import TASKS, TREES


@dataclass(frozen=True)
class EvalOptions:
    contenders: Sequence[str] = ()
    tasks: Sequence[str] = ()
    retry: bool = False
    """Whether to repeat the attempts whose harness failed, and the controls that went wrong."""
    jobs: int | None = None
    imports: Sequence[Path] = ()
    """Attempts that were made elsewhere. With any, no attempt is made here."""
    home: Path | None = None
    """Where to keep the comparison of several folders."""


@dataclass(frozen=True)
class _Run:
    grader: Grader
    folders: list[EvalFolder]
    queue: AttemptQueue
    imported: list[str]
    """The imported contenders that were chosen."""
    services: dict[str, ModelService]
    """By the names of the contenders that are yet to call one."""

    @property
    def forecast(self) -> Forecast:
        is_billed = {name: bool(service.key) for name, service in self.services.items()}
        return self.queue.forecast(is_billed, len(self.imported))


def forecast_of(
    loaded: LoadedSpec, outputs: Mapping[str, Path], options: EvalOptions, watcher: Watcher
) -> Forecast:
    with _opened(loaded, outputs, options, watcher) as run:
        return run.forecast


def evaluate(
    loaded: LoadedSpec, outputs: Mapping[str, Path], options: EvalOptions, watcher: Watcher
) -> Evaluation:
    """`outputs` are by their labels. Each folder keeps its own attempts, and its own summary."""
    if options.home:
        check_home(options.home)
    given = read_imports(options.imports)
    with _opened(loaded, outputs, options, watcher) as run, ExitStack() as stack:
        queue, grader = run.queue, run.grader
        if (forecast := run.forecast).contenders:
            watcher.note("\n".join(forecast.lines))
        clients = {
            name: stack.enter_context(ModelClient(service, budget=queue.budget))
            for name, service in run.services.items()
        }
        runner = AttemptRunner(grader, queue.budget, clients, loaded.spec)
        for folder in run.folders:
            regrade_imports(folder, runner, watcher)
        if options.imports:
            queue.errors |= import_attempts(
                loaded, given, run.folders, grader, options.jobs, watcher
            )
        # The controls go first, so that nothing is spent on a task that can't be solved here.
        for is_control in (True, False):
            plan = [each for each in queue.waiting if each.contender.is_control == is_control]
            in_parallel(lambda each: queue.attempt(each, runner), plan, options.jobs, grader.cancel)
        chosen = None if options.imports else run.imported
        return sum_up(loaded, run.folders, queue, chosen, options.home, grader.objects, watcher)


@contextmanager
def _opened(
    loaded: LoadedSpec, outputs: Mapping[str, Path], options: EvalOptions, watcher: Watcher
) -> Iterator[_Run]:
    """With each folder locked. All that is wrong with the set-up is found here."""
    if options.imports and (options.contenders or options.tasks or options.retry):
        raise InputError(
            "--import makes no attempt, so it takes no --contender, --task or --retry."
        )
    grader, where = Grader(loaded), None if options.imports else loaded.spec.eval.where
    chosen = chosen_tasks(outputs, where, options.tasks)
    every = {
        label: [EvalTask(task, grader.objects) for task in own] for label, own in chosen.items()
    }
    tasks = without_copies(every)
    if copies := sum(len(every[label]) - len(own) for label, own in tasks.items()):
        watcher.note(f"Left out, as another folder holds the same: {counted(copies, 'task')}.")
    known = imported_names(line for output in outputs.values() for line in attempts_in(output))
    imported = [name for name in known if name in options.contenders or not options.contenders]
    names = [name for name in options.contenders if name not in known]
    contenders: list[Contender] = []
    has_own = names if options.contenders else loaded.spec.eval.contenders or not known
    if has_own and not options.imports:
        contenders = contenders_of(loaded, names, _private(loaded, outputs.values()))
    with ExitStack() as stack:
        folders = [
            EvalFolder(label, output, stack.enter_context(open_results(output)), tasks[label])
            for label, output in outputs.items()
        ]
        for folder in folders:
            folder.enrol(loaded, contenders)
        queue = AttemptQueue(loaded, folders, contenders, options.retry, watcher)
        routes = {
            p.contender.name: p.contender.route for p in queue.to_run if p.contender.is_proxied
        }
        services = {n: ModelService.of(loaded, r.service, r.price) for n, r in routes.items()}
        yield _Run(grader, folders, queue, imported, services)


def _private(loaded: LoadedSpec, outputs: Iterable[Path]) -> PrivateFolders:
    spec = loaded.spec
    checkouts = [loaded.folder / target.repo for target in (spec.target, *spec.targets)]
    sealed = (
        *(output / part for output in outputs for part in (TASKS, TREES)),
        *(checkout / part for checkout in checkouts for part in (".git", WORKSPACE)),
        Store.of_user().root,
    )
    return PrivateFolders(
        tuple(folder.resolve() for folder in (*checkouts, config_folder())),
        tuple(folder.resolve() for folder in sealed),
    )
