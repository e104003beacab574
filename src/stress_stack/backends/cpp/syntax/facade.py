"""The `Syntax` protocol for this language."""

from dataclasses import replace

from stress_stack.backends.cpp.syntax.dialect import CPP
from stress_stack.backends.cpp.syntax.graph.linker import CppLinker
from stress_stack.backends.cpp.syntax.habits import HABITS
from stress_stack.syntax.facade import TreeSyntax


class CppSyntax(TreeSyntax):
    dialect = replace(CPP, habits=HABITS, linker=CppLinker)
