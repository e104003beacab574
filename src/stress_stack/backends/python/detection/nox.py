"""What a noxfile's sessions install and run, as far as their arguments are literal."""

import ast
import re

from stress_stack.backends.config_files import Table, strings, table
from stress_stack.backends.python.detection.commands import (
    UNUSUAL,
    read_command,
    read_install,
    runs_tests,
)
from stress_stack.backends.python.detection.facts import Declarations, Purpose
from stress_stack.backends.python.project_files import (
    called_name,
    constants,
    evaluate,
    parse_quietly,
)

_CALLS = ("install", "run", "run_install", "run_always")
_TEST_SESSION = re.compile(r"(run_|py)?tests?|unit(_?tests?)?")


def read_nox(declared: Declarations) -> None:
    origin = declared.config.path("noxfile.py")
    sessions = declared.config.parse("noxfile.py", _sessions)
    usual = [name for name in sessions if _TEST_SESSION.fullmatch(name)]
    usual = usual or [name for name in sessions if _is_usual(name, table(sessions, name))][:1]
    for name, session in sessions.items():
        purpose = Purpose.TESTS if name in usual else Purpose.OTHER
        for call, arguments in table(session).items():
            if call.startswith("install"):
                read_install(declared, strings(arguments), purpose, origin)
            elif words := strings(arguments):
                read_command(declared, words, purpose, origin)


def _is_usual(name: str, session: Table) -> bool:
    commands = (strings(words) for call, words in session.items() if call.startswith("run "))
    return not UNUSUAL.search(name) and any(map(runs_tests, filter(None, commands)))


def _sessions(source: str) -> Table:
    """For each function, the arguments of its calls, and of those of the helpers that it calls."""
    module = parse_quietly(source)
    names = constants(module)
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    sessions = {}
    for name, function in functions.items():
        helpers = [
            functions[node.id]
            for node in ast.walk(function)
            if isinstance(node, ast.Name) and node.id in functions and node.id != name
        ]
        nodes = (node for body in (function, *helpers) for node in ast.walk(body))
        sessions[name] = {
            f"{called_name(node)} {at}": [word for one in node.args for word in _words(one, names)]
            for at, node in enumerate(nodes)
            if isinstance(node, ast.Call) and called_name(node) in _CALLS
        }
    return sessions


def _words(argument: ast.expr, names: dict[str, object]) -> list[object]:
    inner = argument.value if isinstance(argument, ast.Starred) else argument
    if isinstance(inner, ast.Call) and called_name(inner) == "dependency_groups":
        return [f"--group={evaluate(group, names)}" for group in inner.args[1:]]
    value = evaluate(inner, names)
    return value if isinstance(value, list) else [value or "$COMPUTED"]
