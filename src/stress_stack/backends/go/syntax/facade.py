"""The `Syntax` protocol for this language."""

from dataclasses import replace

from stress_stack.backends.go.syntax.dialect import GO
from stress_stack.backends.go.syntax.graph.linker import GoLinker
from stress_stack.backends.go.syntax.habits import HABITS
from stress_stack.syntax.facade import TreeSyntax


class GoSyntax(TreeSyntax):
    dialect = replace(GO, habits=HABITS, linker=GoLinker)
