"""What the CI jobs install, and how they run the tests."""

import re
from collections.abc import Sequence

from stress_stack.backends.ci import CiJob
from stress_stack.backends.config_files import string, strings
from stress_stack.backends.python.detection.called_scripts import ShellCommand, with_called
from stress_stack.backends.python.detection.commands import (
    read_command,
    read_extras,
    read_variable,
    runs_tests,
    take_usual_extras,
)
from stress_stack.backends.python.detection.facts import Declarations, Purpose, PythonFact

_PYTHON_TOOL = re.compile(r"\b(py\.?test|python[\d.]*|pip3?|uv|poetry|pdm|hatch|tox|nox)\b|\.py\b")
_USUAL_CALLS = (("make", "test"), ("just", "test"), ("scripts/test",), ("scripts/test.sh",))


def read_ci(declared: Declarations, jobs: Sequence[CiJob]) -> None:
    for job in jobs:
        _read_job(declared, job)
    if not any(runs_tests(words) for words, _ in declared.job_commands):
        for call in _USUAL_CALLS:
            called = with_called(declared.config, [ShellCommand(call, "")])[1:]
            _read_commands(declared, called, is_main=True)


def _read_job(declared: Declarations, job: CiJob) -> None:
    own = [ShellCommand(tuple(words), job.origin) for words in job.commands]
    own += [ShellCommand(tuple(words), job.origin, True) for words in job.conditional_commands]
    commands = with_called(declared.config, own)
    is_main = not job.is_side_job and any(
        runs_tests(command.words) or {"tox", "nox"} & set(command.words) for command in commands
    )
    lines = [" ".join(command.words) for command in commands]
    # The job that tests a front end may use Python too, but says nothing of it.
    is_main &= any(map(_PYTHON_TOOL.search, lines)) or not any("npm" in line for line in lines)
    _read_commands(declared, commands, is_main)
    if not is_main:
        return
    declared.python_tested(job.image.removeprefix("python:"), job.origin, PythonFact.PYTHON_USED)
    has_computed_extras = any(re.search(r"(\.\[|--extras?[ =]|-E )\S*\$", line) for line in lines)
    for setting in job.settings:
        for key in setting:
            for value in strings(setting, key):
                if key.startswith("py"):
                    declared.python_tested(value, job.origin, PythonFact.PYTHON_USED)
                elif has_computed_extras:
                    take_usual_extras(declared, re.findall(r"[\w.-]+", value), job.origin)
    for name in job.variables:
        read_variable(declared, name, string(job.variables, name), job.origin)


def _read_commands(declared: Declarations, commands: list[ShellCommand], is_main: bool) -> None:
    for command in commands:
        words = command.words
        is_needed = not command.is_conditional or {"apt", "apt-get"} & set(words)
        purpose = Purpose.TESTS if is_main and (is_needed or runs_tests(words)) else Purpose.OTHER
        read_command(declared, words, purpose, command.origin)
        if is_main and command.is_conditional:
            read_extras(declared, words, command.origin)
