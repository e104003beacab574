"""The merge gate's check of new tests: they must fail without the change, as a task's must."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.backends.language import languages
from stress_stack.domain.errors import BuildError, DownloadError, InputError
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.engine.context import Context, Session
from stress_stack.engine.events import Watcher
from stress_stack.environment.job import open_job
from stress_stack.environment.plan import deps_step
from stress_stack.environment.target import Target, open_target
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.git import git_line
from stress_stack.store.trees import Tree
from stress_stack.store.worktrees import commit_tree, differences
from stress_stack.tasks.candidate import SourcePolicy, TargetTests, TaskChange
from stress_stack.tasks.code_change import Fix
from stress_stack.tasks.gates.fail_before import ScreenResult, TreeNames, screen
from stress_stack.tasks.gates.results import Rejected
from stress_stack.tasks.gates.sandbox_runs import Runs, SandboxRuns
from stress_stack.tasks.inline_tests import InlineSplit
from stress_stack.tasks.observe import request_for_files
from stress_stack.tasks.prepare import prepare
from stress_stack.workflow.caller import Say
from stress_stack.workflow.merge_gate.verdict import NewTests

_STAGE = "new-tests"
_POLICY = SourcePolicy(TargetTests.QUOTED, needs_scaffold=True)


@dataclass
class _Progress(Watcher):
    say: Say

    def working(self, step_id: str, text: str) -> None:
        self.say(f"new tests: {text}")


def prove(loaded: LoadedSpec, folder: Path, fork: str, tree: str, say: Say) -> NewTests:
    """`folder` is the spec's in the checkout. The environment is the change's: it may need more."""
    paths = [each.path for each in differences(folder, fork, tree)]
    touched = [
        n for n, each in languages().items() if any(p.endswith(each.suffixes) for p in paths)
    ]
    if not touched:
        return NewTests(reason="the change has no code in a supported language", applies=False)
    commit = commit_tree(folder, tree, "The change", fork)
    # Worktrees share their objects, and so can share the environments in the spec's own store.
    home = loaded.folder if git_line(loaded.folder, "cat-file", "-t", commit) else folder
    retargeted = _with_target(loaded, repo=str(home), ref=commit)
    try:
        return _first_that_applies(retargeted, touched, fork, say)
    except DownloadError:
        raise
    except (BuildError, InputError) as error:
        return NewTests(reason=f"its tests can't be run in the sandbox. {error}")


def _first_that_applies(
    loaded: LoadedSpec, touched: Sequence[str], fork: str, say: Say
) -> NewTests:
    """The project's own language first. A stray script in another is no fault of the change's."""
    target = open_target(loaded)
    with target.repository.importer(target.store.objects) as tree_of:
        before = tree_of(fork)
    own = _obstacle(target, before)
    if own is None:
        return _screen(loaded, before, say)
    if not (own.applies or loaded.spec.target.language):
        for name in touched:
            other = _with_target(loaded, language=name)
            try:
                applies = name != target.language.name and not _obstacle(open_target(other), before)
            except InputError:
                continue
            if applies:
                return _screen(other, before, say)
    return own


def _obstacle(target: Target, before: Tree) -> NewTests | None:
    """Why the tests need not be run, if that can be told from the trees."""
    language = target.language
    if not Fix.between(language.syntax, before, target.tree, target.layout, language.inline).files:
        return NewTests(reason=f"it changes no {language.name} code outside tests", applies=False)
    if not InlineSplit(target.layout, language.inline).changed_tests(before, target.tree):
        return NewTests(reason="it changes code, and adds or changes no test")
    return None


def _screen(loaded: LoadedSpec, before: Tree, say: Say) -> NewTests:
    target, job, sandbox = open_job(loaded)
    with ThreadPoolExecutor(1) as executor:
        session = Session(target.store, sandbox, target.repository, executor, 1, _Progress(say))
        context = Context(session, _STAGE, _STAGE)
        environment = context.get(deps_step(job)).environment
        change = TaskChange(
            _STAGE, _STAGE, _POLICY, before.digest, target.tree.digest, target.layout
        )
        task = prepare(context.objects, change, target.language, environment)
        runs = SandboxRuns(context, environment)
        try:
            screening = screen(task, runs, TreeNames("the base", "the change"))
        except Rejected as rejected:
            why = rejected.rejection
            return NewTests(reason=f"{why.reason}. {why.detail}".strip(". "))
        passing = _new_tests_that_pass(screening, runs)
        return NewTests(tuple(sorted(screening.targets)), tuple(sorted(passing)))


def _new_tests_that_pass(screening: ScreenResult, runs: Runs) -> set[str]:
    """The tests that the change adds, and that pass on the base too."""
    task, on_base = screening.task, screening.seen.input
    files = set(task.split.changed_tests(task.parent, task.solution))
    in_files = {result.id: result.path for result in on_base.results if result.path in files}
    passing = on_base.having(Outcome.PASSED).intersection(in_files)
    if paths := sorted(set(in_files.values()).intersection(task.parent)):
        request = request_for_files(task, task.environment.whole_suite(task.parent), paths)
        old = runs.tests("the base's own tests", task.parent, request, wrong_code=True)
        passing -= old.by_id.keys()
    return passing


def _with_target(loaded: LoadedSpec, **target: str) -> LoadedSpec:
    spec = loaded.spec
    retargeted = spec.model_copy(update={"target": spec.target.model_copy(update=target)})
    # These values are the merge gate's own, and need no trust.
    origins = {**loaded.origins, **{f"target.{key}": "flag" for key in target}}
    return replace(loaded, spec=retargeted, origins=origins)
