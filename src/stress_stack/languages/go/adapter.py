"""Go, as the stages see it."""

from stress_stack.languages.deferred import deferred
from stress_stack.languages.go.ecosystem.facade import GoEcosystem
from stress_stack.languages.linting import Linter
from stress_stack.languages.protocol import Language, Syntax


def _syntax() -> Syntax:
    from stress_stack.languages.go.syntax.facade import GoSyntax

    return GoSyntax()


def _linter() -> Linter:
    from stress_stack.languages.commands import CommandLinter
    from stress_stack.languages.go.hygiene import go_tools

    return CommandLinter("gofmt and go vet", go_tools)


GO = Language(
    "go",
    (".go",),
    deferred(_syntax),
    GoEcosystem(),
    private_name=r"[a-z_]\w*",
    linter=deferred(_linter),
    manifests=("go.mod", "go.work"),
    test_names=("*_test.go",),
)
