"""The `Syntax` protocol for this language."""

from dataclasses import replace

from stress_stack.languages.go.syntax.dialect import GO
from stress_stack.languages.go.syntax.graph.linker import GoLinker
from stress_stack.languages.go.syntax.habits import HABITS
from stress_stack.languages.parsing.facade import TreeSyntax


class GoSyntax(TreeSyntax):
    dialect = replace(GO, habits=HABITS, linker=GoLinker)
