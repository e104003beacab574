"""The `Syntax` protocol for this language."""

from dataclasses import replace

from stress_stack.backends.javascript.syntax.dialect import JAVASCRIPT
from stress_stack.backends.javascript.syntax.graph.linker import JavaScriptLinker
from stress_stack.backends.javascript.syntax.habits import HABITS
from stress_stack.syntax.facade import TreeSyntax


class JavaScriptSyntax(TreeSyntax):
    dialect = replace(JAVASCRIPT, habits=HABITS, linker=JavaScriptLinker)
