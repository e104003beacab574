"""Checking that the commands, flags and spec keys that a Markdown page names exist."""

import re
import shlex
from itertools import takewhile

import typer

from stress_stack.cli.main import app as program
from stress_stack.spec.edit import edit_spec
from stress_stack.spec.schema import find_key
from stress_stack.spec.top_level_keys import Spec

PROGRAM = typer.main.get_command(program)
ROLES = ("ROLE", "scout", "implement", "review")
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
KEY = re.compile(rf"({'|'.join(Spec.model_fields)})(\.(?!(md|json|yaml|py)$)\w+)+")


def code_in(page):
    """Each code span, and each line of a block."""
    blocks = FENCED.findall(page)
    prose = FENCED.sub("", page)
    lines = [line for _, block in blocks for line in block.replace("\\\n", " ").splitlines()]
    lines += re.findall(r"^ {4,}(stress-stack .*)", prose.replace("\\\n", " "), re.MULTILINE)
    return [" ".join(code.split()) for code in (*re.findall(r"`([^`]+)`", prose), *lines)]


def is_argument(word):
    return word not in ("&", "&&", "|", ">")


def resolve(words):
    """The command that the words name, and the rest of them."""
    command = PROGRAM
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        is_role = command.name == "dispatch" and words[0] in ROLES
        name = "ROLE" if is_role else words[0]
        assert name in command.commands, f"no command {name}"
        command, words = command.commands[name], words if is_role else words[1:]
    return command, words


def check(page, folder, loose_flags=True):
    """Raises for a command, flag, surplus argument, spec key or spec value that is not real.

    With `loose_flags`, a flag that stands alone must be one of a command on the page.
    """
    flags, loose = {"--help"}, []
    for code in code_in(page):
        if call := re.search(r"(?:^|[|&;$] )stress-stack (.*)", code):
            command, words = resolve(
                list(takewhile(is_argument, shlex.split(call[1], comments=True)))
            )
            flags |= {flag for param in command.params for flag in param.opts}
            context = typer.Context(command)
            _, surplus, _ = command.make_parser(context).parse_args(list(words))
            assert not surplus, f"{code}: too many arguments"
            if code.startswith(("stress-stack spec set", "stress-stack spec get")):
                check_key(*words[:2], folder=folder if "set" in code.split() else None)
        elif code.startswith("--") and loose_flags:
            loose.append(code.split()[0])
        elif KEY.fullmatch(code):
            check_key(code)
    assert set(loose) <= flags, f"no command here takes {set(loose) - flags}"


def check_key(key, value=None, folder=None):
    if key != "KEY":
        find_key(key)
        if folder and not value.startswith("--"):
            edit_spec(key, value, folder=folder)
