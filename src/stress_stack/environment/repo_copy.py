"""The repo stage: a copy of the repository that is linted, has the new tests, and
has a Dockerfile.
"""

from dataclasses import dataclass, replace

from stress_stack.backends.language import language
from stress_stack.backends.linter import LintContext
from stress_stack.domain.files import Digest
from stress_stack.domain.prose import listed
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.environment.container import (
    Containerise,
    ContainerResult,
    ImageFailedError,
    RepoCopy,
)
from stress_stack.environment.hygiene import HYGIENE_FILE, HygieneResult, shell_in
from stress_stack.environment.run_tests import RunTests, TestEnvironment
from stress_stack.store.trees import Tree
from stress_stack.store.values import put_value


@dataclass(frozen=True)
class GeneratedTests:
    files: Digest
    ids: tuple[str, ...]


@dataclass(frozen=True)
class AssembleRepo(Step[RepoCopy]):
    kind = "repo"

    environment: TestEnvironment
    tree: Digest
    lint_context: LintContext
    container: ContainerResult
    hygiene: HygieneResult | None
    new_tests: GeneratedTests | None

    def run(self, context: Context) -> RepoCopy:
        objects, baseline = context.objects, self.container.baseline
        tree = Tree(objects, self.hygiene.tree if self.hygiene else self.tree)
        environment, passing = self.environment, baseline.passing_tests(objects)
        notes: tuple[str, ...] = ()
        if new := self.new_tests:
            files = Tree(objects, new.files)
            extended = tree.edit(files.entries)
            if failing := self._failing(context, extended, new):
                notes = (
                    f"The generated tests are left out: after hygiene, {listed(failing)} failed.",
                )
            else:
                tree, passing = extended, tuple(sorted(passing + new.ids))
                if environment.layout.suite_paths:
                    paths = (*environment.layout.suite_paths, *files)
                    environment = replace(
                        environment, layout=replace(environment.layout, suite_paths=paths)
                    )
        tree = self._sealed(context, tree)
        context.say("building the image")
        try:
            image = context.get(Containerise(environment, tree.digest, put_value(objects, passing)))
        except ImageFailedError as error:
            note = f"The copy of the repository is the base tree, and unverified. {error.cause}"
            return RepoCopy(self.container.image, baseline.passed, (note,))
        return RepoCopy(image, len(passing), notes)

    def _failing(self, context: Context, tree: Tree, new: GeneratedTests) -> list[str]:
        """The new tests that fail on the linted code. They were confirmed only on the original."""
        if not self.hygiene or self.hygiene.tree == self.tree:
            return []
        context.say("running the generated tests on the tidied code")
        paths = tuple(Tree(context.objects, new.files))
        request = replace(self.environment.whole_suite(tree), paths=paths, tests=new.ids)
        report = context.get(RunTests(self.environment, tree.digest, request)).load(context.objects)
        return [test for test in new.ids if report.outcome(test) is not Outcome.PASSED]

    def _sealed(self, context: Context, tree: Tree) -> Tree:
        linter = language(self.environment.language).linter
        report = self.hygiene.load(tree.objects) if self.hygiene else None
        if linter is None or report is None:
            return tree
        sealed = linter.seal(tree, self.lint_context, shell_in(context, self.environment))
        report = replace(
            report,
            suppressed=sealed.suppressed,
            remaining=sealed.remaining,
            unformatted=sealed.unformatted,
        )
        kept = (
            {f"{HYGIENE_FILE}.original": tree.entries[HYGIENE_FILE]}
            if HYGIENE_FILE in tree.entries
            else {}
        )
        return tree.edit({**kept, **sealed.settings, HYGIENE_FILE: report.markdown()})
