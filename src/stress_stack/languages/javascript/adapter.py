"""JavaScript and TypeScript, as the stages see them."""

from stress_stack.languages.deferred import deferred
from stress_stack.languages.javascript.ecosystem.facade import NodeEcosystem
from stress_stack.languages.javascript.ecosystem.imports import SUFFIXES
from stress_stack.languages.linting import Linter
from stress_stack.languages.protocol import Language, Syntax


def _syntax() -> Syntax:
    from stress_stack.languages.javascript.syntax.facade import JavaScriptSyntax

    return JavaScriptSyntax()


def _linter() -> Linter:
    from stress_stack.languages.commands import CommandLinter
    from stress_stack.languages.javascript.hygiene import node_tools

    return CommandLinter("prettier and eslint", node_tools)


JAVASCRIPT = Language(
    "javascript",
    SUFFIXES,
    deferred(_syntax),
    NodeEcosystem(),
    private_name=r"[_#].*",
    linter=deferred(_linter),
    manifests=("package.json",),
    made_folders=("node_modules/*",),
)
