"""Running a linter's commands in the project's environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stress_stack.backends.linter import Shell, UnsupportedError
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.environment.test_runs import TestEnvironment
from stress_stack.sandbox.process import PROJECT, Ending, Process, Result
from stress_stack.store.trees import Tree

_LAY = f"[ ! -d {PROJECT}/tree ] || {{ cp -RP {PROJECT}/tree/. . && chmod -R u+w .; }}\n"


@dataclass(frozen=True)
class RunScript(Step[Result]):
    kind = "script"
    portable = True

    environment: TestEnvironment
    tree: Digest
    argv: tuple[str, ...]
    variables: tuple[tuple[str, str], ...]

    def run(self, context: Context) -> Result:
        environment, mounts = self.environment, ((PROJECT, self.environment.project_layer),)
        variables = tuple(dict(environment.variables + self.variables).items())
        return context.run(
            Process(
                "lint",
                self.argv,
                environment.recipe,
                self.tree,
                mounts,
                variables,
                limits=environment.limits,
            )
        )


def shell_in(context: Context, environment: TestEnvironment) -> Shell:
    def shell(
        tree: Tree, script: str, arguments: Sequence[str], variables: Mapping[str, str]
    ) -> Tree:
        argv = ("sh", "-c", _LAY + script, "sh", *arguments)
        result = context.get(RunScript(environment, tree.digest, argv, tuple(variables.items())))
        if result.ending is not Ending.EXITED:
            raise UnsupportedError(f"the linter {result.ending}. The limits are under `sandbox`.")
        return Tree(context.objects, result.outputs)

    return shell
