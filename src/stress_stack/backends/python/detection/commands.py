"""What the shell commands in tox, nox and CI files install and run."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from posixpath import basename

from stress_stack.backends.python.detection.findings import Findings, Use
from stress_stack.backends.python.detection.requirement_files import (
    read_requirement_file,
    read_target,
)
from stress_stack.backends.python.facts import Kind
from stress_stack.backends.recipes import DEBIAN_PACKAGE

_PIP_VALUE_OPTIONS = frozenset(
    {"-c", "--constraint", "-i", "--index-url", "--extra-index-url", "-f", "--find-links", "-t"}
    | {"--target", "--no-binary", "--only-binary", "--upgrade-strategy", "--python", "-p", "-C"}
    | {"--config-settings", "--progress-bar", "--timeout", "--retries", "--cache-dir", "--prefix"}
    | {"--resolution", "--trusted-host", "--use-feature", "--use-deprecated", "--index", "--root"}
    | {"-r", "--requirement", "--group", "--extra", "--exists-action", "--prerelease", "--src"}
)
# These choose or load tests. Others report, reorder, or run the doctests that a solver can edit.
_SAFE_OPTIONS = ("-m", "--ignore", "--ignore-glob", "--import-mode", "--asyncio-mode", "--ds")
_SAFE_VARIABLES = frozenset(
    {"DJANGO_SETTINGS_MODULE", "DJANGO_CONFIGURATION", "FLASK_APP", "MPLBACKEND"}
    | {"QT_QPA_PLATFORM", "SDL_VIDEODRIVER", "SDL_AUDIODRIVER"}
)
_COMPUTED = re.compile(r"[${}`]")


def split_commands(script: str) -> list[list[str]]:
    commands: list[list[str]] = []
    script = re.sub(r"\$\{\{.*?\}\}", "$X", script.replace("\\\n", " "))
    for line in script.splitlines():
        for command in re.split(r"&&|\|\||\s\|\s|;\s+(?!python_|sys_|platform_)", line):
            try:
                commands.append(shlex.split(command, comments=True))
            except ValueError:
                continue
    return [command for command in commands if command]


def runs_tests(words: Sequence[str]) -> bool:
    if "install" in words or words[0] == "echo":
        return False
    return any(
        re.fullmatch(
            r"pytest|py\.test|unittest|nosetests|tests?|run_?tests(\.\w+)?", basename(word)
        )
        for word in words[words[0] == "test" :]
    )


def read_command(findings: Findings, words: Sequence[str], use: Use, origin: str) -> None:
    programs = [re.sub(r"[\d.]+$", "", basename(word)) for word in words]
    if "install" in words and {"pip", "apt", "apt-get"} & set(programs[: words.index("install")]):
        arguments = words[words.index("install") + 1 :]
        if "pip" in programs:
            read_install(findings, arguments, use, origin)
        elif use is Use.TESTS:
            for name in filter(DEBIAN_PACKAGE.fullmatch, arguments):
                if not re.match(r"python|pypy", name):
                    findings.add(Kind.SYSTEM_PACKAGE, name, origin)
    elif {"uv", "poetry", "pdm"} & set(programs):
        _read_selection(findings, words, use, origin)
    for name in ("pytest", "py.test"):
        if name in programs and use is Use.TESTS and runs_tests(words):
            at = len(programs) - programs[::-1].index(name)
            findings.test_commands.append((tuple(words[at:]), origin))
            for word in words[:at]:
                read_variable(findings, *word.partition("=")[::2], origin)


def read_install(findings: Findings, arguments: Sequence[str], use: Use, origin: str) -> None:
    """The arguments of `pip install`."""
    _read_selection(findings, arguments, use, origin)
    for previous, word in pairwise(["", *_spaced(arguments)]):
        if _COMPUTED.search(word):
            continue
        if previous in ("-r", "--requirement"):
            read_requirement_file(findings, findings.documents.path(word), use)
        elif previous not in _PIP_VALUE_OPTIONS and re.match(r"\.|[A-Za-z][^*]*$", word):
            read_target(findings, word, use, origin)


def read_variable(findings: Findings, name: str, value: str, origin: str) -> None:
    known = (fact.value for fact in findings.facts if fact.name == Kind.TEST_VARIABLE)
    is_new = not any(setting.startswith(f"{name}=") for setting in known)
    if name in _SAFE_VARIABLES and is_new and re.fullmatch(r"[\w.:-]+", value):
        findings.add(Kind.TEST_VARIABLE, f"{name}={value}", origin)


def read_test_options(findings: Findings) -> None:
    """Only an option that every call of pytest has can be meant for the whole suite."""
    calls = [(_safe_options(words), origin) for words, origin in findings.test_commands]
    for options, origin in calls[:1]:
        for option in options:
            if all(option in others for others, _ in calls):
                findings.add(Kind.TEST_OPTION, option, origin)


def _safe_options(words: Sequence[str]) -> list[str]:
    return [
        f"{flag}={value}" if flag.startswith("--") else flag + value
        for flag, value in pairwise(_spaced(words))
        if flag in _SAFE_OPTIONS
        and not _COMPUTED.search(value)
        and (flag != "-m" or value.startswith("not "))
    ]


def _read_selection(findings: Findings, words: Sequence[str], use: Use, origin: str) -> None:
    for flag, value in pairwise(_spaced(words)):
        names = [] if _COMPUTED.search(value) else re.findall(r"[\w.-]+", value)
        if flag in ("--extra", "--extras", "-E"):
            findings.take_extras(names, use, origin)
        elif flag in ("--group", "--only-group", "-G", "--with"):
            findings.take_groups(names, use)
    if "--all-extras" in words:
        wanted = [name for name in findings.extras if not re.search(r"doc|lint|typ", name)]
        findings.take_extras(wanted, use, origin)


def _spaced(words: Sequence[str]) -> list[str]:
    """With each option apart from its value."""
    spaced: list[str] = []
    for word in words:
        joined = re.fullmatch(r"(--[\w-]+)=(.*)", word) or re.fullmatch(r"(-[rcem])(.+)", word)
        spaced += joined.groups() if joined else [word]
    return spaced
