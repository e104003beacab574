"""Showing in the sandbox that a change's tests fail without it, as a task's must."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.backends.language import languages
from stress_stack.domain.errors import BuildError, DownloadError, InputError
from stress_stack.domain.testing import Outcome
from stress_stack.engine.context import Context, Session
from stress_stack.engine.events import Watcher
from stress_stack.environment.opening import open_job
from stress_stack.environment.plan import resolving
from stress_stack.environment.target import Target, open_target
from stress_stack.spec.loading import LoadedSpec
from stress_stack.store.git import git_line
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import Change, Source
from stress_stack.tasks.fix import Fix
from stress_stack.tasks.inline import Split
from stress_stack.tasks.validation import transitions
from stress_stack.tasks.validation.trial import Trial
from stress_stack.tasks.validation.verdict import Rejected, Strictness
from stress_stack.workflow.gate.verdict import NewTests
from stress_stack.workflow.progress import Say
from stress_stack.workflow.trees import commit_tree, differences

_STAGE = "new-tests"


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
    aimed = _aimed(loaded, repo=str(home), ref=commit)
    try:
        return _first_that_applies(aimed, touched, fork, say)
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
        return _try(loaded, before, say)
    if not (own.applies or loaded.spec.target.language):
        for name in touched:
            other = _aimed(loaded, language=name)
            try:
                is_fit = name != target.language.name and not _obstacle(open_target(other), before)
            except InputError:
                continue
            if is_fit:
                return _try(other, before, say)
    return own


def _obstacle(target: Target, before: Tree) -> NewTests | None:
    """What can be told without a run."""
    language = target.language
    if not Fix.between(language.syntax, before, target.tree, target.layout, language.inline).files:
        return NewTests(reason=f"it changes no {language.name} code outside tests", applies=False)
    if not Split(target.layout, language.inline).changed_tests(before, target.tree):
        return NewTests(reason="it changes code, and adds or changes no test")
    return None


def _try(loaded: LoadedSpec, before: Tree, say: Say) -> NewTests:
    target, job, sandbox = open_job(loaded)
    with ThreadPoolExecutor(1) as executor:
        session = Session(target.store, sandbox, target.repository, executor, 1, _Progress(say))
        context = Context(session, _STAGE, _STAGE)
        environment = context.get(resolving(job)).environment
        change = Change(_STAGE, Source.HISTORY, before.digest, target.tree.digest, target.layout)
        trial = Trial(
            context, change, environment, Strictness(repeats=1, min_strength=0, mutants=0)
        )
        try:
            transitions.screen(trial)
        except Rejected as rejected:
            rejection = rejected.rejection
            words = rejection.reason.replace("the input", "the base")
            words = words.replace("the reference", "the change")
            return NewTests(reason=f"{words}. {rejection.detail}".strip(". "))
        return _sorted_out(trial, before)


def _sorted_out(trial: Trial, before: Tree) -> NewTests:
    """Of the tests that ran, only those in changed files are the change's."""
    assert trial.screened
    results = trial.screened.by_id
    files = set(trial.split.changed_tests(before, trial.solution))
    own = {test for test, result in results.items() if result.path in files}
    old = set[str]()
    if paths := sorted({results[test].path for test in own} & set(before)):
        request = replace(trial.environment.whole_suite(before), paths=tuple(paths))
        old.update(trial.run("the base's own tests", before, request).by_id)
    idle = (own & trial.screened.having(Outcome.PASSED)) - old
    return NewTests(tuple(sorted(trial.targets)), tuple(sorted(idle)))


def _aimed(loaded: LoadedSpec, **target: str) -> LoadedSpec:
    spec = loaded.spec
    aimed = spec.model_copy(update={"target": spec.target.model_copy(update=target)})
    # These values are the gate's own, and need no trust.
    origins = {**loaded.origins, **{f"target.{key}": "flag" for key in target}}
    return replace(loaded, spec=aimed, origins=origins)
