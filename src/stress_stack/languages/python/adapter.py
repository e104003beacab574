"""Python, as the stages see it."""

from stress_stack.languages.deferred import deferred
from stress_stack.languages.protocol import Language, Syntax
from stress_stack.languages.python.ecosystem.facade import PythonEcosystem
from stress_stack.languages.python.hygiene.facade import RuffLinter
from stress_stack.languages.python.testgen.facade import PythonTestWriter


def _syntax() -> Syntax:
    from stress_stack.languages.python.syntax.facade import PythonSyntax

    return PythonSyntax()


PYTHON = Language(
    "python",
    (".py",),
    deferred(_syntax),
    PythonEcosystem(),
    linter=RuffLinter(),
    test_writer=PythonTestWriter(),
    manifests=("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "tox.ini"),
    pinned_tools=("uv",),
)
