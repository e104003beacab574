"""The `Linter` protocol for Python. Every `plan` imports this, so the parts are loaded late."""

from collections.abc import Collection
from importlib.metadata import version

from stress_stack.backends.linting import Proposal, Sealed, Shell, Subject
from stress_stack.store.trees import Tree


class RuffLinter:
    def tool(self) -> str:
        return f"ruff {version('ruff')}"

    def propose(
        self, tree: Tree, subject: Subject, shell: Shell, only: Collection[str] | None = None
    ) -> Proposal:
        from stress_stack.backends.python.hygiene.fixing import propose

        return propose(tree, subject, only)

    def seal(self, tree: Tree, subject: Subject, shell: Shell) -> Sealed:
        from stress_stack.backends.python.hygiene.sealing import seal

        return seal(tree, subject)
