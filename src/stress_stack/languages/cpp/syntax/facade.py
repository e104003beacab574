"""The `Syntax` protocol for this language."""

from dataclasses import replace

from stress_stack.languages.cpp.syntax.dialect import CPP
from stress_stack.languages.cpp.syntax.graph.linker import CppLinker
from stress_stack.languages.cpp.syntax.habits import HABITS
from stress_stack.languages.parsing.facade import TreeSyntax


class CppSyntax(TreeSyntax):
    dialect = replace(CPP, habits=HABITS, linker=CppLinker)
