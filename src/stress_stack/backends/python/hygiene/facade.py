"""The `Linter` protocol for Python. Every `plan` imports this, so the parts are loaded late."""

from collections.abc import Collection
from importlib.metadata import version

from stress_stack.backends.linter import LintContext, LintProposal, LintSettings, Shell
from stress_stack.store.trees import Tree


class RuffLinter:
    def tool(self) -> str:
        return f"ruff {version('ruff')}"

    def propose(
        self, tree: Tree, subject: LintContext, shell: Shell, only: Collection[str] | None = None
    ) -> LintProposal:
        from stress_stack.backends.python.hygiene.fixing import propose

        return propose(tree, subject, only)

    def seal(self, tree: Tree, subject: LintContext, shell: Shell) -> LintSettings:
        from stress_stack.backends.python.hygiene.sealing import seal

        return seal(tree, subject)
