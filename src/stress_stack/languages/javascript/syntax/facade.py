"""The `Syntax` protocol for this language."""

from dataclasses import replace

from stress_stack.languages.javascript.syntax.dialect import JAVASCRIPT
from stress_stack.languages.javascript.syntax.graph.linker import JavaScriptLinker
from stress_stack.languages.javascript.syntax.habits import HABITS
from stress_stack.languages.parsing.facade import TreeSyntax


class JavaScriptSyntax(TreeSyntax):
    dialect = replace(JAVASCRIPT, habits=HABITS, linker=JavaScriptLinker)
