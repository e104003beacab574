"""The sessions of a noxfile, as far as their arguments are literal."""

import ast
import re

from stress_stack.backends.python.detection.commands import read_command, read_install
from stress_stack.backends.python.detection.findings import Findings, Use
from stress_stack.backends.python.documents import Table, strings, table
from stress_stack.backends.python.setup_script import (
    called_name,
    constants,
    evaluate,
    parse_quietly,
)


def read_nox(findings: Findings) -> None:
    origin = findings.documents.path("noxfile.py")
    for name, session in findings.documents.parse("noxfile.py", _sessions).items():
        use = Use.TESTS if re.fullmatch(r"(run_|py)?tests?|unit(_?tests?)?", name) else Use.OTHER
        for call, arguments in table(session).items():
            if call.startswith("install"):
                read_install(findings, strings(arguments), use, origin)
            elif words := strings(arguments):
                read_command(findings, words, use, origin)


def _sessions(source: str) -> Table:
    """For each function, the arguments of its calls of `install` and `run`."""
    module = parse_quietly(source)
    names = constants(module)
    sessions = {}
    for function in module.body:
        if not isinstance(function, ast.FunctionDef):
            continue
        calls = {}
        for at, node in enumerate(ast.walk(function)):
            if isinstance(node, ast.Call) and called_name(node) in (
                "install",
                "run",
                "run_install",
            ):
                words: list[object] = []
                for argument in node.args:
                    inner = argument.value if isinstance(argument, ast.Starred) else argument
                    value = evaluate(inner, names)
                    words += value if isinstance(value, list) else [value or "$COMPUTED"]
                calls[f"{called_name(node)} {at}"] = words
        sessions[function.name] = calls
    return sessions
